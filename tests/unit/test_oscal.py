"""What the OSCAL format says about controls, hosts, waivers and CVEs."""

import base64
import hashlib
import json
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import gpupolicy
from gpupolicy.model.errors import InputError
from gpupolicy.model.reading import Reason
from gpupolicy.model.report import Evidence, NotRead, Result, RuleText
from gpupolicy.model.waiver import Waiver, WaiverUse
from gpupolicy.report import controls, pieces
from gpupolicy.report.oscal import catalog, values
from gpupolicy.rules.controls import TITLES
from tests.support import nodes, oscal
from tests.support.helpers import ROOT, TODAY, invoke
from tests.support.oscal import checked, clean, props, result_of, with_result
from tests.support.reports import EVIL, healthy, mixed, saved

SATISFIED = {"state": "satisfied", "reason": "pass"}
WAIVER = Waiver("security.jupyter", ("*",), "ops", "A course.", "2027-01-31")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def findings(result):
    return {finding["target"]["target-id"]: finding for finding in result.get("findings", ())}


def statuses(report):
    return {target: finding["target"]["status"] for target, finding in findings(result_of(report)).items()}


def observations(result, rule):
    return [entry for entry in result["observations"] if props(entry).get("rule") == rule]


def hosts_of(observation, result):
    names = {item["uuid"]: props(item)["asset-id"] for item in result["local-definitions"]["inventory-items"]}
    return [names[subject["subject-uuid"]] for subject in observation["subjects"]]


def jupyter(status, **fields):
    return Result("security.jupyter", status, "critical", "a message", **fields)


def with_host(report, **changes):
    return replace(report, hosts=(replace(report.hosts[0], **changes),))


def test_a_healthy_node_satisfies_each_control_that_has_a_finding():
    found = statuses(clean())
    assert {"cm-6_smt", "cm-7.1_smt", "ra-5_smt"} <= set(found)
    assert [target for target, status in found.items() if status != SATISFIED] == []
    assert "risks" not in result_of(clean())


def test_each_finding_says_that_it_is_about_a_part_of_its_control():
    for finding in result_of(clean())["findings"]:
        assert "a part of a control only" in finding["target"]["description"]


@pytest.mark.parametrize(
    ("result", "reason", "says"),
    [
        (jupyter("fail"), "fail", "A rule failed"),
        (jupyter("fail", waiver=replace(WAIVER, expires="2026-01-01")), "fail", "A rule failed"),
        (jupyter("waived", waiver=WAIVER), "other", "is waived"),
        (jupyter("warn"), "other", "A rule warns"),
        (jupyter("unknown", reason=Reason.DENIED), "other", "Gap: unknown: security.jupyter"),
        (jupyter("unknown", reason=Reason.DENIED, warning_only=True), "other", "Gap: unknown"),
        (jupyter("pass", predicted=True), "other", "predicted from an image"),
        (jupyter("skipped", reason=Reason.NOT_IN_SOURCE), "other", "not checked (not_in_source): security.jupyter"),
        (jupyter("skipped", reason=Reason.NEEDS_NODE), "other", "needs_node"),
        (jupyter("skipped", reason=Reason.NOT_COVERED), "other", "not_covered"),
        (jupyter("skipped", reason=Reason.OLDER_SNAPSHOT), "other", "older_snapshot"),
        (jupyter("skipped", reason=Reason.DISABLED), "other", "disabled"),
        (jupyter("skipped", reason=Reason.NO_DEVICE, cause="gpu.count"), "other", "as gpu.count failed"),
    ],
)
def test_one_result_keeps_only_its_own_controls_from_being_satisfied(result, reason, says):
    found = statuses(with_result(clean(), result))
    assert (found["ac-14_smt"]["state"], found["ac-14_smt"]["reason"]) == ("not-satisfied", reason)
    assert says in found["ac-14_smt"]["remarks"]
    assert found["cm-8_smt"] == SATISFIED


@pytest.mark.parametrize("reason", [Reason.NOT_INSTALLED, Reason.NEEDS_IMAGE])
def test_a_rule_that_has_nothing_to_check_is_no_gap(reason):
    assert statuses(with_result(clean(), jupyter("skipped", reason=reason)))["ac-14_smt"] == SATISFIED


@pytest.mark.parametrize("node", [nodes.amd, nodes.Nvidia])
def test_a_second_vendor_that_the_bulletins_do_not_cover_is_a_gap(node):
    host = node()
    host.slot(9, "8086:e211", "030000", "xe")
    host.module("xe")
    report = gpupolicy.evaluate([host.snapshot(measure=0)], as_of=TODAY)
    *checked_vendor, skipped = [result for result in report.hosts[0].results if result.rule == "security.advisories"]
    assert checked_vendor
    assert (skipped.status, skipped.message) == ("skipped", "the advisory table does not cover intel")
    assert "not checked (not_covered): security.advisories" in statuses(report)["ra-5_smt"]["remarks"]


@pytest.mark.parametrize(
    ("label", "node"),
    [
        ("AMD", nodes.amd),
        ("Intel", nodes.intel),
        ("Gaudi", nodes.Gaudi),
        ("Trainium", nodes.neuron),
        ("TPU", nodes.tpu),
    ],
)
def test_the_manual_names_the_controls_that_always_have_a_gap(label, node):
    result = result_of(gpupolicy.evaluate([node().snapshot(measure=0)], as_of=TODAY))
    names = [props(entry)["control"] for entry in result["findings"] if "not_covered" in str(entry["target"])]
    assert f"| {label} | {', '.join(names)} |" in (ROOT / "docs/oscal.md").read_text()


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda report: replace(report, hosts=report.hosts + oscal.unreachable().hosts), "1 host not assessed"),
        (lambda report: replace(report, scope=replace(report.scope, only=("gpu",))), "--only"),
        (lambda report: replace(report, scope=replace(report.scope, limit="rack1")), "--limit"),
        (lambda report: replace(report, not_read=(NotRead("a.tar", "is damaged"),)), "1 file not read"),
    ],
)
def test_a_partial_audit_satisfies_no_control(change, says):
    found = statuses(change(clean()))
    assert set(found) == set(statuses(clean()))
    for status in found.values():
        assert (status["state"], status["reason"]) == ("not-satisfied", "other")
        assert says in status["remarks"]


@pytest.mark.parametrize("collected_at", ["2020-01-01T00:00:00Z", None])
def test_evidence_that_misses_max_age_satisfies_no_control(collected_at):
    report = gpupolicy.evaluate([replace(healthy(), collected_at=collected_at)], as_of=TODAY, max_age="7d")
    result = result_of(report)
    assert result["findings"]
    for finding in result["findings"]:
        assert "does not meet --max-age" in finding["target"]["status"]["remarks"]
    assert observations(result, "evidence.age")
    assert "name no control, and have only observations and risks: evidence.age" in str(result["reviewed-controls"])


def test_an_image_satisfies_only_what_its_files_show(tmp_path):
    report = oscal.of_an_image(tmp_path)
    satisfied = {target for target, status in statuses(report).items() if status == SATISFIED}
    assert satisfied == {f"{catalog.control_id(name)}_smt" for name in report.rules["security.credentials"].controls}


def test_a_control_whose_rules_are_all_skipped_is_named_and_has_no_finding():
    result = result_of(clean())
    assert "ia-5_smt" not in findings(result)
    assert "all their rules are skipped: IA-5" in result["reviewed-controls"]["remarks"]


def test_the_findings_agree_with_the_table_of_the_page():
    on_the_page = controls.control_summaries(mixed(), controls.rule_tallies(mixed()))
    result = result_of(mixed())
    found = {props(finding)["control"]: props(finding)["status"] for finding in result["findings"]}
    assert found == {control.id: control.status for control in on_the_page if control.status != "skipped"}
    (selection,) = result["reviewed-controls"]["control-selections"]
    assert [f"{entry['control-id']}_smt" for entry in selection["include-controls"]] == list(findings(result))


def test_a_host_that_was_not_assessed_shows_as_such():
    result = result_of(mixed())
    items = {props(item)["asset-id"]: props(item) for item in result["local-definitions"]["inventory-items"]}
    assert [name for name, item in items.items() if item["is-scanned"] == "no"] == ["down1"]
    assert items["down1"]["not-assessed"] == "unreachable: No route to host"
    (observation,) = [entry for entry in result["observations"] if "down1" in hosts_of(entry, result)]
    assert props(observation)["status"] == "not-assessed"
    for finding in result["findings"]:
        assert {"observation-uuid": observation["uuid"]} in finding["related-observations"]


@pytest.mark.parametrize("report", [oscal.unreachable, lambda: replace(clean(), hosts=())])
def test_an_audit_of_nothing_reviews_no_control(report):
    result = result_of(report())
    (selection,) = result["reviewed-controls"]["control-selections"]
    assert selection["include-controls"] == selection["exclude-controls"]
    assert "findings" not in result
    assert props(result)["verdict"] == "incomplete"


def test_every_result_of_every_host_is_in_one_observation():
    result = result_of(mixed())
    written = []
    for entry in result["observations"]:
        fields = props(entry)
        if "rule" in fields:
            written += [(host, fields["rule"], fields["status"]) for host in hosts_of(entry, result)]
    assert sorted(written) == sorted((h.host, r.rule, r.status) for h in mixed().hosts for r in h.results)


def test_an_observation_tells_the_whole_finding():
    result = result_of(mixed())
    (failure,) = [entry for entry in observations(result, "power.cap") if props(entry)["status"] == "fail"]
    (host,) = [host for host in mixed().hosts if host.host == "hot1"]
    (original,) = [entry for entry in host.results if entry.rule == "power.cap"]
    assert (props(failure)["expected"], props(failure)["observed"]) == (original.expected, "700 W")
    assert props(failure)["fix"] == (original.fix or mixed().rules["power.cap"].fix)
    assert props(failure["relevant-evidence"][0])["source"] == original.evidence[0].source
    assert failure["collected"] == host.collected_at
    assert hosts_of(failure, result) == ["hot1"]


def test_equal_hosts_share_their_observations_and_are_written_in_pieces():
    (host,) = clean().hosts
    older = replace(host, host="older", collected_at="2020-02-02")
    report = replace(clean(), hosts=(*(replace(host, host=f"n{number}") for number in range(200)), older))
    texts = list(pieces(report, "oscal"))
    (result,) = json.loads("".join(texts))["assessment-results"]["results"]
    assert len(result["observations"]) == len(set(host.results))
    assert {entry["collected"] for entry in result["observations"]} == {"2020-02-02T00:00:00Z"}
    assert max(map(len, texts)) < sum(map(len, texts)) / 20


@pytest.mark.parametrize("collected_at", [None, "yesterday", "0001-01-01T00:00:00Z"])
def test_evidence_without_a_usable_date_says_so(collected_at):
    observation = result_of(with_host(clean(), collected_at=collected_at))["observations"][0]
    assert observation["collected"] == clean().started_at
    assert "no usable date" in observation["remarks"]


def test_a_report_of_a_year_that_oscal_lacks_is_refused():
    with pytest.raises(InputError, match="1900 to 2999"):
        gpupolicy.render(replace(clean(), started_at="1492-01-01T00:00:00Z"), "oscal")


def test_a_racks_failure_is_about_the_fleet_and_fails_its_control():
    result = result_of(oscal.of_a_rack())
    (failure,) = [entry for entry in observations(result, "power.budget") if props(entry)["status"] == "fail"]
    (fleet,) = result["local-definitions"]["components"]
    assert failure["subjects"] == [{"subject-uuid": fleet["uuid"], "type": "component"}]
    assert failure["collected"] == healthy().collected_at
    assert findings(result)["cm-6_smt"]["target"]["status"]["reason"] == "fail"


def test_a_waiver_is_an_accepted_risk_until_it_expires():
    result = result_of(oscal.with_waivers())
    by_uuid = {entry["uuid"]: entry for entry in result["observations"]}
    risks = {}
    for risk in result["risks"]:
        (related,) = risk["related-observations"]
        (host,) = hosts_of(by_uuid[related["observation-uuid"]], result)
        risks[host] = risk
    assert {host: (risk["status"], risk.get("deadline")) for host, risk in risks.items()} == {
        "waived": ("deviation-approved", "2027-01-31T23:59:59Z"),
        "expired": ("open", "2026-01-31T23:59:59Z"),
        "open": ("open", None),
    }
    grounds = {"accepted": "true", "waiver-owner": "ops", "waiver-reason": "A benchmark.", "waiver-ticket": "DC-17"}
    assert grounds.items() <= props(risks["waived"]).items()
    assert "accepted" not in props(risks["expired"])
    assert len(findings(result)["cm-6_smt"]["related-risks"]) == 3


def test_a_waiver_that_accepts_nothing_is_listed_with_its_file():
    resources = checked(gpupolicy.render(oscal.with_waivers(), "oscal"))["back-matter"]["resources"]
    (waivers,) = [resource for resource in resources if resource["title"] == "Waivers"]
    assert waivers["rlinks"] == [{"href": "w.yaml", "hashes": [{"algorithm": "SHA-256", "value": "a" * 64}]}]
    assert "Never needed." in waivers["description"]


def test_the_title_of_a_risk_has_its_subject():
    results = [jupyter("fail", subject="port 8888")]
    for subject, status in (("CVE-2026-0001", "waived"), ("CVE-2025-0002", "fail")):
        results.append(jupyter(status, subject=subject, waiver=replace(WAIVER, subject=subject)))
    assert [risk["title"] for risk in result_of(with_host(clean(), results=tuple(results)))["risks"]] == [
        "security.jupyter (port 8888) failed",
        "security.jupyter (CVE-2025-0002) had a waiver that expired on 2027-01-31",
        "security.jupyter (CVE-2026-0001) is waived until 2027-01-31",
    ]


def test_a_waiver_beyond_oscals_last_year_has_its_day_and_no_deadline():
    waived = jupyter("waived", waiver=replace(WAIVER, expires="9999-12-31"))
    (risk,) = result_of(with_result(clean(), waived))["risks"]
    assert "deadline" not in risk
    assert props(risk)["waiver-expires"] == "9999-12-31"


def test_an_observation_has_each_cve_and_its_risk_those_that_affect_the_host():
    result = result_of(oscal.with_cves())
    (observation,) = observations(result, "security.advisories")
    cves = [(prop["value"], prop["class"], prop["remarks"]) for prop in observation["props"] if prop["name"] == "cve"]
    assert cves == [
        ("CVE-2026-0001", "affected", "NVIDIA 1, driver, score 8.8, fixed in 580.2"),
        ("CVE-2026-0002", "unknown", "NVIDIA 2, driver\n\nits fixes cannot be read"),
    ]
    (risk,) = result["risks"]
    assert [facet["value"] for facet in risk["characterizations"][0]["facets"]] == ["high", "CVE-2026-0001"]


@pytest.mark.parametrize(
    ("until", "says"),
    [
        ({"nvidia": "2026-11-20", "amd": "2026-09-30"}, "up to 2026-11-20 for NVIDIA and 2026-09-30 for AMD"),
        ({}, "up to 2026-05-05"),
    ],
)
def test_it_says_up_to_which_day_bulletins_are_covered(until, says):
    result = result_of(replace(clean(), bulletins_until=until, knowledge={"advisories": "2026-05-05"}))
    assert says in result["description"]
    days = {prop["class"]: prop["value"] for prop in result["props"] if prop["name"] == "bulletins-until"}
    assert days == (until or {"nvidia": "2026-05-05", "amd": "2026-05-05"})


def test_a_sites_controls_are_merged_kept_or_named():
    result = result_of(oscal.with_site_checks())
    found = findings(result)
    assert set(found) == {"au-12.1_smt", "cm-8_smt", "cm-8.3_smt"}
    assert found["cm-8_smt"]["target"]["status"]["reason"] == "fail"  # the check wrote CM-08
    assert "has not checked that NIST's catalog has it" in found["au-12.1_smt"]["description"]
    assert "have no finding: CM-0, ZZ-1" in result["reviewed-controls"]["remarks"]
    assert {props(risk)["rule"] for risk in result["risks"]} == {"site.fails", "site.outside"}


@pytest.mark.parametrize(
    ("name", "control_id"),
    [("CM-6", "cm-6"), ("SI-07(01)", "si-7.1"), ("CM-\u0666", "cm-6"), ("ZZ-1", None), ("CM-6\n", None), ("", None)],
)
def test_the_id_of_a_control(name, control_id):
    assert catalog.control_id(name) == control_id


def test_each_control_of_our_rules_has_an_id():
    assert [name for name in TITLES if not catalog.control_id(name)] == []


def test_another_report_has_another_uuid_and_the_same_hosts():
    first, same, other = (
        checked(gpupolicy.render(report, "oscal"))
        for report in (clean(), replace(clean()), with_result(clean(), jupyter("pass")))
    )
    assert first == same
    assert first["uuid"] != other["uuid"]
    assert first["results"][0]["local-definitions"] == other["results"][0]["local-definitions"]


def test_the_saved_file_names_its_policy_and_comes_again_from_the_json(tmp_path):
    (tmp_path / "my site.yaml").write_text("name: site\n")
    folder = saved(tmp_path / "nodes", node1=healthy())
    invoke("audit", "-p", "my site.yaml", "--snapshots", folder, "--save", "json,oscal", cwd=tmp_path)
    text = (tmp_path / "reports/audit.oscal.json").read_text()
    assert invoke("report", "reports", "--format", "oscal", cwd=tmp_path).stdout == text

    document = checked(text)
    resources = {resource["title"]: resource for resource in document["back-matter"]["resources"]}
    digest = hashlib.sha256(b"name: site\n").hexdigest()
    (link,) = resources["Policy site"]["rlinks"]
    assert link["href"].endswith("my%20site.yaml")
    assert link["hashes"] == [{"algorithm": "SHA-256", "value": digest}]
    plan = resources["Assessment plan"]
    assert document["import-ap"] == {"href": f"#{plan['uuid']}"}
    assert digest in base64.b64decode(plan["base64"]["value"]).decode()


AWKWARD = [*"\\`*_[]()<>&#+-=~^|{}!.:\"' \t\r\n\x00\x85\xa0\u2028\ud800a1", "1. ", "---", "&amp;", "    ", "```"]
awkward_text = st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join) | st.text(max_size=10)


def shown(markdown):
    """Return the text that a reader sees, if the Markdown has nothing but paragraphs of plain text."""
    lines = []
    for block in MARKDOWN.parse(markdown):
        assert block.type in ("paragraph_open", "inline", "paragraph_close")
        if block.children:
            assert {token.type for token in block.children} == {"text"}
            lines.append("".join(token.content for token in block.children))
    return "\n".join(lines)


@settings(max_examples=300, derandomize=True)
@given(awkward_text)
@example(EVIL)
@example("{{ insert: param, a }} ^b^")
def test_markdown_shows_any_text_as_it_is(text):
    written = values.markdown(text)
    assert shown(written) == values.string(text)
    assert "{{" not in written


@settings(max_examples=25, derandomize=True)
@given(awkward_text)
@example(EVIL)
@example("")
@example(" \n")
def test_any_text_leaves_the_document_valid_and_stays_text(text):
    waiver = Waiver(text, (text,), text, text, "2027-01-31", text, text, text)
    cve = replace(oscal.CVES[0], id=text, bulletin=text, component=text, fixed=text, note=text)
    failure = Result(text, "fail", "high", text, text, text, text, text, evidence=(Evidence(text, text),), cves=(cve,))
    results = (failure, replace(failure, status="waived", waiver=waiver))
    (host,) = clean().hosts
    report = replace(
        clean(),
        hosts=(replace(host, host=text, results=results), replace(host, host=f"{text}2", results=(), error=text)),
        rules={**clean().rules, text: RuleText(text, text, text, ("CM-6", text))},
        controls={"CM-6": text},
        policies=(replace(clean().policies[0], name=text, path=text, sha256=text),),
        scope=replace(clean().scope, target=text, limit=text, only=(text,)),
        waivers=(WaiverUse(**vars(waiver)),),
        not_read=(NotRead(text, text),),
        bulletins_until={text: "2026-01-01"},
    )
    document = checked(gpupolicy.render(report, "oscal"))
    for name, entry in oscal.objects(document):
        for field in oscal.MARKDOWN_FIELDS:
            if field in entry and name not in ("target", "reviewed-controls"):  # those have our own code spans
                shown(entry[field])
    observation = document["results"][0]["observations"][-1]
    assert props(observation).get("observed", "") == values.string(text)
