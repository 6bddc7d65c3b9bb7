"""Reports to write as OSCAL, and the checks of OSCAL's metaschema that its JSON schema does not make."""

import json
import re
from dataclasses import replace
from functools import cache

import jsonschema

import gpupolicy
from gpupolicy import demo
from gpupolicy.collector.source import Source
from gpupolicy.model.cve import Cve
from gpupolicy.model.report import Result
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.waiver import Waiver
from gpupolicy.report.oscal.values import NAMESPACE
from tests.support.helpers import ROOT, SHARED, TODAY, policy
from tests.support.nodes import Nvidia
from tests.support.reports import POLICY, cap_lost, healthy, hostile, mixed, replay, snapshot

# From the constraints in usnistgov/OSCAL's src/metaschema: the names in OSCAL's own namespace that each kind of
# object may have, as far as we use them, with their values if those are limited.
STANDARD_PROPS = {
    "inventory-items": {"asset-id": None, "os-name": None, "os-version": None, "is-scanned": {"yes", "no"}},
    "components": {"software-name": None, "software-version": None},
    "risks": {"accepted": None},
    "remediations": {"type": {"avoid", "mitigate", "transfer", "accept", "share", "contingency", "none"}},
    "resources": {"type": {"standard", "policy", "plan", "artifact"}},
}
# A field that refers to an object: the lists in which that object may be.
REFERENCES = {
    "observation-uuid": ["observations"],
    "risk-uuid": ["risks"],
    "subject-uuid": ["inventory-items", "components"],
    "actor-uuid": ["components"],
    "component-uuid": ["components"],
}
MARKDOWN_FIELDS = ("title", "description", "statement", "remarks")
TIME = re.compile(r"(19|2\d)\d\d-\d\d-\d\dT\d\d:\d\d:\d\dZ", re.ASCII)
SITE_CHECKS = """checks:
  - {id: fails, assert: gpus | length == 1, controls: [CM-08, ZZ-1]}
  - {id: holds, assert: gpus | length > 1, controls: [AU-12(1), CM-0]}
  - {id: outside, assert: gpus | length == 1, controls: [ZZ-1]}
"""
CVES = (
    Cve("CVE-2026-0001", "affected", 8.8, "high", "NVIDIA 1", "driver", "580.2"),
    Cve("CVE-2026-0002", "unknown", None, None, "NVIDIA 2", "driver", None, "its fixes cannot be read"),
)


def objects(value, name=None):
    """Yield each object of a document, with the name of the field or list that it is in."""
    if isinstance(value, dict):
        yield name, value
        for key, item in value.items():
            yield from objects(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from objects(item, name)


def checked(text):
    """Return the document's content, if its values are well-formed, its UUIDs unique, and its references resolve."""
    document = json.loads(text)["assessment-results"]
    every = list(objects(document))
    owners = [(entry["uuid"], name) for name, entry in every if "uuid" in entry]
    list_of = dict(owners)
    assert len(list_of) == len(owners)
    for name, entry in every:
        for key, value in entry.items():
            assert value, (name, key)
            if isinstance(value, str) and (key == "title" or key not in MARKDOWN_FIELDS):
                assert value == value.strip()
                assert value.isprintable()
            if key in REFERENCES:
                assert list_of[value] in REFERENCES[key]
            if key == "href" and value.startswith("#"):
                assert list_of[value[1:]] == "resources"
            if key in ("name", "class", "target-id", "control-id"):
                assert re.fullmatch(r"[A-Za-z_][\w.-]*", value)
            if key in ("collected", "deadline", "start"):
                assert TIME.fullmatch(value)
        for prop in entry.get("props", ()):
            if prop.get("ns") != NAMESPACE:
                allowed = STANDARD_PROPS[name][prop["name"]]
                assert allowed is None or prop["value"] in allowed
    return document


def result_of(report):
    """Return the one `result` of a report's checked document."""
    (result,) = checked(gpupolicy.render(report, "oscal"))["results"]
    return result


def props(entry):
    return {prop["name"]: prop["value"] for prop in entry.get("props", ())}


@cache
def official_schema():
    """Return a validator for NIST's schema, whose patterns Python's own `re` cannot read."""
    import regex

    def pattern(validator, expression, instance, schema):
        if isinstance(instance, str) and not regex.search(expression, instance):
            yield jsonschema.ValidationError(f"{instance!r} does not match {expression!r}")

    schema = json.loads((SHARED / "schemas/oscal_assessment-results_schema.json").read_text())
    return jsonschema.validators.extend(jsonschema.Draft7Validator, {"pattern": pattern})(schema)


@cache
def clean():
    """Return the report of a healthy node, with each warning as a pass, whatever bulletins the tables have today."""
    report = gpupolicy.evaluate([healthy()], as_of=TODAY)
    (host,) = report.hosts
    passes = [
        Result(result.rule, "pass", "high", "ok") if result.status == "warn" else result for result in host.results
    ]
    return replace(report, hosts=(replace(host, results=tuple(passes)),))


def with_result(report, new):
    """Return a report of one host in which `new` is its rule's only result."""
    (host,) = report.hosts
    others = [result for result in host.results if result.rule != new.rule]
    return replace(report, hosts=(replace(host, results=(new, *others)),))


@cache
def with_waivers():
    """Return a report with one failure that is waived, one whose waiver has expired, and one without a waiver."""
    waivers = [
        Waiver("power.cap", ("waived",), "ops", "A benchmark.", "2027-01-31", None, "DC-17", "w.yaml", 2, "a" * 64),
        Waiver("power.cap", ("expired",), "ops", "It was a test.", "2026-01-31", file="w.yaml", line=8),
        Waiver("gpu.ecc", ("*",), "ops", "Never needed.", "2027-01-31", file="w.yaml", line=14),
    ]
    snapshots = [snapshot(name, cap_lost) for name in ("waived", "expired", "open")]
    return gpupolicy.evaluate(snapshots, [policy(POLICY)], only=["power.cap"], as_of=TODAY, waivers=waivers)


def with_cves():
    return with_result(clean(), Result("security.advisories", "fail", "high", "2 CVEs", "driver", cves=CVES))


def with_site_checks():
    return gpupolicy.evaluate([healthy()], [policy(SITE_CHECKS)], only=["site", "gpu.count"], as_of=TODAY)


def of_a_rack():
    hosts = [replace(healthy(), host=name, rack="r7", rack_size=2) for name in ("a1", "a2")]
    return gpupolicy.evaluate(hosts, [policy("power: {rack_budget: 1 kW}")], only=["power"], as_of=TODAY)


def of_an_image(folder):
    Nvidia().write(folder / "image")
    return gpupolicy.evaluate(Source(image=str(folder / "image")), as_of=TODAY)


def unreachable():
    return gpupolicy.evaluate([Snapshot("down1", error="unreachable")], as_of=TODAY)


def every_kind_of_report(folder):
    """Return reports by name, among them those that earlier releases stored."""
    reports = {
        "demo": demo.run(),
        "image": of_an_image(folder),
        "no-hosts": replace(clean(), hosts=()),
    }
    for make in (unreachable, mixed, hostile, replay, with_waivers, with_cves, with_site_checks, of_a_rack):
        reports[make.__name__] = make()
    for path in ROOT.glob("tests/data/stored/*/report.json.gz"):
        reports[f"stored-{path.parent.name}"] = gpupolicy.load_report(path)
    return reports
