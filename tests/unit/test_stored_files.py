"""Stored snapshots, policies, waivers, tables and outputs open whole, and the same commands still give the same.

A folder's commands.txt says how its outputs were made. tests/integration/test_stored.py has the other stored reports.
"""

import csv
import json

import pytest
import yaml

import gpupolicy
from gpupolicy.knowledge import advisories
from gpupolicy.model.snapshot import REVISION
from gpupolicy.report import FORMATS
from tests.support import interface
from tests.support.helpers import invoke, validator
from tests.support.stored import RELEASE, STORED, lost, read_json, released_interface, short_name, stored_files

LOADED = read_json(RELEASE / "loaded.json.gz")  # what the release made of each policy, and of the waivers


def stored_documents(name):
    """Return the gzipped files that have this format."""
    paths = []
    for path in stored_files("**/*.json.gz"):
        if read_json(path).get("format") == f"gpupolicy.{name}/1":
            paths.append(path)
    return paths


def stored_runs(*commands):
    """Return the folder, the words and the stored output of each command line that starts with one of these."""
    runs = []
    for path in stored_files("*/commands.txt"):
        for line, words in interface.command_lines(path.parent).items():
            name = line.partition(" -o ")[2]
            if name and words[0] in commands:
                (output,) = path.parent.glob(f"{name}*")
                runs.append(pytest.param(path.parent, words, output, id=short_name(output)))
    return runs


SNAPSHOTS = stored_documents("snapshot")


@pytest.mark.parametrize("path", SNAPSHOTS, ids=short_name)
def test_a_snapshot_opens_whole(path):
    written_again = json.dumps(gpupolicy.load_snapshot(path).to_json())
    assert lost(read_json(path), json.loads(written_again)) == []


def test_each_revision_of_snapshots_has_a_sample():
    assert {read_json(path).get("revision", 1) for path in SNAPSHOTS} == set(range(1, REVISION + 1))


@pytest.mark.parametrize(
    "path", [path for path in stored_documents("report") if path.parent.name == "outputs"], ids=short_name
)
def test_a_report_opens_whole_and_has_every_format(path):
    report = gpupolicy.load_report(path)
    assert lost(read_json(path), json.loads(gpupolicy.render(report, "json"))) == []
    assert [name for name in FORMATS if not gpupolicy.render(report, name)] == []


def findings(report):
    """Return all that counts against a report's hosts, or would without its waiver."""
    found = {}
    for host in [*report["hosts"], {"host": "the fleet", "results": report["results"]}]:
        for result in host["results"]:
            if result["status"] in ("fail", "unknown", "waived"):
                fields = ("status", "severity", "reason", "cause", "waiver")
                found[host["host"], result["rule"], result["subject"]] = {name: result[name] for name in fields}
    return found


def rules_with(report, status):
    found = set()
    for host in report["hosts"]:
        found |= {(host["host"], result["rule"]) for result in host["results"] if result["status"] == status}
    return found


@pytest.mark.parametrize(("folder", "words", "output"), stored_runs("audit"))
def test_snapshots_keep_their_verdicts(folder, words, output):
    stored = read_json(output)
    now = json.loads(invoke(*words, cwd=folder).stdout)
    for before, host in zip(stored["hosts"], now["hosts"], strict=True):
        names = ("host", "policy", "verdict", "error", "privileged", "kind", "collected_at", "inventory")
        assert lost({name: before[name] for name in names}, host) == []
    assert findings(now).keys() == findings(stored).keys()
    assert lost(findings(stored), findings(now)) == []
    assert rules_with(stored, "warn") <= rules_with(now, "warn")
    # A later release knows more bulletins, and may warn of one.
    assert {rule for _, rule in rules_with(stored, "pass") - rules_with(now, "pass")} <= {"security.advisories"}
    for name in ("verdict", "scope", "waivers", "site_tables", "versions"):
        assert lost(stored[name], now[name], name) == []


@pytest.mark.parametrize(("folder", "words", "output"), stored_runs("facts", "diff", "outliers", "waivers", "energy"))
def test_the_other_documents_keep_their_values(folder, words, output):
    stored = read_json(output)
    for name in ("tool_version", "started_at", "notes"):
        stored.pop(name, None)
    assert lost(stored, json.loads(invoke(*words, cwd=folder).stdout)) == []


@pytest.mark.parametrize(("folder", "words", "output"), stored_runs("vars"))
def test_a_policy_gives_the_same_role_variables(folder, words, output):
    assert yaml.safe_load(invoke(*words, cwd=folder).stdout) == yaml.safe_load(output.read_text())


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("changes", RELEASE / "outputs/changes.json.gz"),
        ("energy", RELEASE / "outputs/energy-counters.json.gz"),
        ("energy", RELEASE / "outputs/energy-log.json.gz"),
        ("facts", RELEASE / "outputs/facts.json.gz"),
        ("report", RELEASE / "outputs/previous.json.gz"),
        ("snapshot", RELEASE / "fleet/gpu04.json.gz"),
        ("snapshot", RELEASE / "image.json.gz"),
    ],
)
def test_a_document_of_the_release_fits_the_published_schema(name, path):
    validator(name, closed=False).validate(read_json(path))


@pytest.mark.parametrize("name", sorted(LOADED.keys() - {"waivers.yaml"}))
def test_a_policy_has_the_values_that_it_had(name, monkeypatch):
    monkeypatch.chdir(RELEASE)
    assert lost(LOADED[name], interface.values_of(gpupolicy.load_policy(name))) == []


def test_the_waivers_have_the_values_that_they_had(monkeypatch):
    monkeypatch.chdir(RELEASE)
    assert lost(LOADED["waivers.yaml"], interface.values_of(gpupolicy.load_waivers("waivers.yaml"))) == []


@pytest.mark.parametrize(("schema", "pattern"), [("policy", "policies/**/*.yaml"), ("waivers", "waivers.yaml")])
def test_the_stored_files_use_every_key_of_the_release(schema, pattern):
    """A list's items, a map's values and the names of the runtimes are no keys."""
    used = set()
    for path in RELEASE.glob(pattern):
        used.update(interface.fields_in(yaml.load(path.read_text(), yaml.CBaseLoader)))
    keys = set()
    for field in released_interface()["schemas"][schema]:
        if field[-1].isalpha() and ".runtime." not in field:
            keys.add(field)
    used |= {field.replace("[]", "") for field in used}  # a list of one item needs no brackets
    assert keys - used == set()


def test_an_imported_table_gives_each_of_its_rows():
    with gpupolicy.site_tables(STORED / "1-imported-advisories"):
        (bulletin,) = advisories.bulletins_with("CVE-2026-90001")
    assert (bulletin.id, bulletin.published, bulletin.revision) == ("NVIDIA 9001", "2026-11-10", "1.0.0")
    assert bulletin.newest_branch == 580
    rows = [(flaw.cve, flaw.component, flaw.score, flaw.fixed, flaw.branches, flaw.unread) for flaw in bulletin.flaws]
    assert rows == [
        ("CVE-2026-90001", "driver", 7.8, ("580.200.01",), (), None),
        ("CVE-2026-90002", "driver", 5.5, ("580.200.01",), (), None),
        ("CVE-2026-90001", "vgpu_guest", 7.8, ("580.200.01",), (), None),
        ("CVE-2026-90002", "vgpu_guest", 5.5, (), (580,), "the fixed version 508.200.01 is not in R580"),
    ]


def test_the_csv_of_a_sweep_is_read_back_and_written_the_same():
    stored = STORED / "1-sweep-files/sweep.csv"
    options = ("-p", STORED / "1-sweep/policy.yaml", "--max-slowdown=20%", "--format=csv")
    now = csv.DictReader(invoke("sweep", "--results", stored, *options).stdout.splitlines())
    assert lost(list(csv.DictReader(stored.read_text().splitlines())), list(now)) == []
