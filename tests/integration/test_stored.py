"""Saving reports, reading them back, their schemas, and the files of earlier releases in tests/data/stored."""

import json

import pytest
import yaml

import gpupolicy
from gpupolicy import audit, demo, render
from gpupolicy.collector.source import Source, each_host, named_hosts
from gpupolicy.model.rollout import Inputs
from gpupolicy.report import FORMATS, json_format
from gpupolicy.rollout import files, inputs
from tests.support.cases import CASES
from tests.support.helpers import TODAY, invoke, validator
from tests.support.nodes import Nvidia
from tests.support.reports import hostile, mixed
from tests.support.servers import inside
from tests.support.stored import RELEASE, lost, read_json, stored_files

NODE = demo.FOLDER / "fleet/gpu02.json.gz"


def assert_valid(snapshot, policies=()):
    validator("snapshot").validate(json.loads(json.dumps(snapshot.to_json())))
    validator("report").validate(json.loads(render(gpupolicy.evaluate([snapshot], policies, as_of=TODAY), "json")))
    _, entry, error = audit.with_facts(lambda _, facts: json_format.facts_entry("n", facts, None), snapshot)
    validator("facts").validate(
        json.loads("".join(json_format.render_facts([entry or json_format.facts_entry("n", None, error)])))
    )


def cases_to_validate():
    """Return every case. The usual run has the first for each rule and status, since jsonschema is slow."""
    seen = set()
    cases = []
    for case in CASES:
        marks = []
        if (case.rule, case.status) in seen:
            marks.append(pytest.mark.exhaustive)
        seen.add((case.rule, case.status))
        cases.append(pytest.param(case, marks=marks, id=str(case)))
    return cases


@pytest.mark.parametrize("case", cases_to_validate())
def test_the_outputs_of_every_case_fit_their_schemas(case, probed):
    snapshot, policy = probed.evidence(case)
    assert_valid(snapshot, [policy])


def test_so_do_an_image_a_capture_a_silent_host_and_a_fleet(tmp_path):
    node = Nvidia()
    node.write(tmp_path / "image")
    (tmp_path / "smi.xml").write_text(node.xml())
    assert_valid(next(each_host(Source(image=str(tmp_path / "image")), (), lambda snapshot: snapshot)))
    assert_valid(gpupolicy.load_snapshot(tmp_path / "smi.xml"))
    assert_valid(gpupolicy.Snapshot("down", error="unreachable"))
    for report in (hostile(), audit.since(mixed(), demo.run())):
        validator("report").validate(json.loads(render(report, "json")))
    assert json.loads(invoke("schema", "report").stdout)["title"] == "gpupolicy.report/1"


@pytest.mark.parametrize("report", [mixed, hostile, lambda: audit.since(mixed(), demo.run())])
def test_a_stored_report_gives_the_same_in_every_format(report, tmp_path):
    original = report()
    (tmp_path / "report.json").write_text(render(original, "json"), encoding="utf-16")
    loaded = gpupolicy.load_report(tmp_path / "report.json")
    assert [name for name in FORMATS if render(loaded, name) != render(original, name)] == []


def stored_with(name):
    folders = [path.parent for path in stored_files(f"*/{name}")]
    return pytest.mark.parametrize("folder", folders, ids=lambda folder: folder.name)


@stored_with("report.json.gz")
def test_the_files_of_an_earlier_release_open_whole(folder):
    """They are never rewritten. A new format version gets a new folder."""
    stored = read_json(folder / "report.json.gz")
    validator("report", closed=False).validate(stored)
    report = gpupolicy.load_report(folder / "report.json.gz")
    assert lost(stored, json.loads(render(report, "json"))) == []
    assert all(render(report, name) for name in FORMATS)
    snapshot = gpupolicy.load_snapshot(folder / "gpu05.json.gz")
    validator("snapshot", closed=False).validate(read_json(folder / "gpu05.json.gz"))
    waivers = [waiver for path in folder.glob("waivers.yaml") for waiver in gpupolicy.load_waivers(path)]
    again = gpupolicy.evaluate(
        [snapshot], [gpupolicy.load_policy(folder / "policy.yaml")], as_of=TODAY, waivers=waivers
    )
    before, now = (
        {(r.rule, r.subject, r.status) for r in one.hosts[0].results if r.status in ("fail", "waived")}
        for one in (report, again)
    )
    assert before
    assert before <= now


@stored_with("plan.json")
def test_so_do_a_plan_and_its_journal(folder):
    """status.json is what that release made of them."""
    plan = files.load_plan(str(folder / "plan.json")).plan
    assert lost(read_json(folder / "plan.json"), json.loads(files.plan_text(plan))) == []
    assert [one.name for one in inputs.policies_of(plan)] == [one.name for one in plan.policies]
    now = json.loads(invoke("rollout", "status", folder / "plan.json", "--format=json").stdout)
    assert lost(read_json(folder / "status.json"), now) == []


@pytest.mark.parametrize("name", ["plain.ini", "site/hosts.yml"])
def test_an_inventory_has_the_digests_that_the_release_put_into_its_plans(name, monkeypatch):
    """Otherwise `rollout apply` would refuse such a plan, and say that the inventory has changed."""
    monkeypatch.chdir(RELEASE / "inventories")
    given = Inputs(inventories=(name,))
    digests = inputs.digests(given, named_hosts(inputs.source_of(given)))
    assert digests == read_json(RELEASE / "inventories/digests.json")[name]


def test_the_waiver_schema():
    document = yaml.load((demo.FOLDER / "waivers.yaml").read_text().split("  - {<<")[0], yaml.BaseLoader)
    validator("waivers", closed=False).validate(document)
    del document["waivers"][0]["expires"]
    assert not validator("waivers", closed=False).is_valid(document)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda d: d.update(format="gpupolicy.report/2"), "this release reads gpupolicy.report/1"),
        (lambda d: d.update(format="gpupolicy.facts/1"), "is not a report"),
        (lambda d: d.update(verdict="compliant"), "its verdict says otherwise"),
        (lambda d: d.update(as_of="today"), "is damaged"),
        (lambda d: d["hosts"][0]["results"][1].update(status="fine"), "$.hosts[0].results[1].status"),
        (lambda d: d["rules"].pop("gpu.ecc"), "lacks gpu.ecc"),
        (lambda d: d["knowledge"].update(devices="20260101"), "is not a date"),
        (lambda d: d["hosts"][0]["inventory"]["gpus"][0]["power"].update(limit_w=float("nan")), "is damaged"),
        (lambda d: d.pop("hosts"), "missing required field `hosts`"),
    ],
)
def test_a_damaged_report_is_refused(tmp_path, change, says):
    document = json.loads(render(mixed(), "json"))
    change(document)
    (tmp_path / "report.json").write_text(json.dumps(document))
    run = invoke("report", tmp_path / "report.json", "--format", "html")
    assert run.returncode == 2
    assert run.stdout == ""
    assert says in run.stderr


def test_one_audit_saves_every_format_and_the_exit_code_is_the_verdicts(tmp_path):
    run = invoke("audit", "--snapshots", NODE, "--format", "line", "--save", ",".join(FORMATS), cwd=tmp_path)
    assert run.returncode == 1
    assert run.stdout == (tmp_path / "reports/audit.line").read_text()
    for name, format in FORMATS.items():
        again = invoke("report", "reports/audit.json", "--format", name, cwd=tmp_path)
        assert again.returncode == 1
        assert again.stdout == (tmp_path / f"reports/audit{format.suffix}").read_text()


def test_a_missing_folder_is_refused_before_any_host_is_read(tmp_path):
    run = invoke("audit", "--snapshots", "nowhere", "--format", "html", "-o", tmp_path / "missing/audit.html")
    assert run.returncode == 2
    assert f"the folder {tmp_path}/missing is missing" in run.stderr


def test_a_full_disk_leaves_the_earlier_report_whole_and_the_others_are_written(tmp_path):
    script = f"""
        mkdir small; mount -t tmpfs -o size=16k tmpfs small; echo earlier >small/audit.html
        gpupolicy audit --snapshots {NODE} --save html,line --report-dir small >out 2>err || echo $? >status
        cp -a small kept
    """
    inside("servers.sh", script, tmp_path, ())
    kept = {path.name: path.read_text() for path in (tmp_path / "kept").iterdir()}
    assert kept.keys() == {"audit.html", "audit.line"}
    assert kept["audit.html"] == "earlier\n"
    assert "small/audit.html: cannot write: no space left on device" in (tmp_path / "err").read_text()
    assert (tmp_path / "status").read_text() == "2\n"
    assert "NON-COMPLIANT" in (tmp_path / "out").read_text()


def test_a_report_is_not_overwritten_by_its_own_page(tmp_path):
    (tmp_path / "q3.json").write_text(text := render(mixed(), "json"))
    run = invoke("report", "q3.json", "--format", "html", "-o", "./q3.json", cwd=tmp_path)
    assert run.returncode == 2
    assert (tmp_path / "q3.json").read_text() == text
