"""The hashes of what a policy asks of each rule, which reports store."""

import hashlib
from dataclasses import field, make_dataclass, replace

import pytest

import gpupolicy
from gpupolicy import audit
from gpupolicy.audit import demands, legacy_demands
from gpupolicy.compare.reports import changes
from gpupolicy.model.policy import Match
from gpupolicy.rules import RULES
from tests.support.helpers import ROOT, TODAY, policy

STORED = sorted(path.parent for path in (ROOT / "tests/data/stored").glob("*/report.json.gz"))
each_stored = pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)


def hashes(text):
    loaded = policy(text)
    return {rule.id: demands.fingerprint(rule, loaded) for rule in audit.rules_of(loaded, (), True)}


@pytest.mark.parametrize(
    ("rule_id", "canonical"),
    [
        ("power.cap", '{"power.cap":{"is_share":false,"value":500},"rules":"warn"}'),
        ("matrix.supported", '{"matrix":[{"driver":[["<581",">=580.65"]]}]}'),
        ("gpu.ecc", "{}"),
    ],
)
def test_the_hash_is_of_canonical_json(rule_id, canonical):
    loaded = policy("power: {cap: 500 W}\nmatrix: [{driver: '>= 580.065.0, <581'}]\nrules: {power.cap: warn}")
    assert demands.fingerprint(RULES[rule_id], loaded) == hashlib.sha256(canonical.encode()).hexdigest()[:16]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("power: {cap: 500}", "power: {cap: 0.5 kW}"),
        ("kernel: {sysctl: {vm.a: 1, vm.b: 2}}", "kernel: {sysctl: {vm.b: 2, vm.a: 1}}"),
        ("match: {models: [H100, H200]}", "match: {models: [H200, H100]}"),
        ("matrix: [{name: a, os: Ubuntu 24.04 LTS}]", "matrix: [{name: b, os: ubuntu 24.04}]"),
        ("checks: [{id: a, assert: 'true'}]", "checks: [{id: a, assert: 'true', why: Because.}]"),
        ("smoke: [{id: a, run: [x]}]", "smoke: [{id: a, run: [x], timeout: 5m}]"),
    ],
)
def test_another_spelling_has_the_same_hash(one, other):
    assert hashes(one) == hashes(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("power: {cap: 100}", "power: {cap: 100%}"),
        ("gpus: {count: 0}", "version: 1"),
        ("gpus: {ecc: off}", "gpus: {ecc: on}"),
        ("matrix: [{driver: 580.*}]", "matrix: [{driver: 580.0.*}]"),
        ("matrix: [{driver: 580.*}]", "matrix: [{driver: 580}]"),
        ("matrix: [{kernel: 6.8.*-aws}]", "matrix: [{kernel: 6.8.*}]"),
        ("kernel: {modules: {require: a}}", "kernel: {modules: {forbid: a}}"),
        ("smoke: [{id: a, run: [x, y]}]", "smoke: [{id: a, run: [y, x]}]"),
        ("checks: [{id: a, assert: 'true'}]", "checks: [{id: a, assert: 'true', each: gpu}]"),
    ],
)
def test_another_demand_has_another_hash(one, other):
    assert hashes(one) != hashes(other)


@pytest.mark.parametrize("fingerprint", [demands.fingerprint, legacy_demands.fingerprint])
def test_a_new_field_or_key_changes_a_hash_only_where_it_is_set(fingerprint):
    later_match = make_dataclass("Match", [("racks", tuple, field(default=()))], bases=(Match,), frozen=True)
    loaded = policy("match: {models: H100}\npower: {cap: 500}")
    rule = RULES["gpu.ecc"]
    before = fingerprint(rule, loaded)
    assert fingerprint(rule, replace(loaded, match=later_match(models=("H100",)))) == before
    assert fingerprint(rule, replace(loaded, match=later_match(models=("H100",), racks=("a",)))) != before
    assert fingerprint(replace(rule, consults=("rdma.ports",)), loaded) == before
    assert fingerprint(replace(rule, consults=("power.cap",)), loaded) != before


@each_stored
def test_the_hashes_of_a_stored_report_can_still_be_made(folder):
    (stored,) = gpupolicy.load_report(folder / "report.json.gz").policies
    loaded = gpupolicy.load_policy(folder / "policy.yaml")
    made = {rule.id: legacy_demands.fingerprint(rule, loaded) for rule in audit.rules_of(loaded, ())}
    assert stored.demands
    assert (stored.legacy_demands or stored.demands).items() <= made.items()


@each_stored
def test_a_fix_is_confirmed_against_a_stored_report_unless_the_policy_has_changed(folder):
    stored = gpupolicy.load_report(folder / "report.json.gz")
    snapshot = gpupolicy.load_snapshot(folder / "gpu05.json.gz")

    def state_when_mended(loaded):
        report = gpupolicy.evaluate([snapshot], [loaded], as_of=TODAY, only=["pcie.link"])
        (host,) = report.hosts
        mended = replace(host, results=tuple(replace(result, status="pass") for result in host.results))
        found = changes(stored, replace(report, hosts=(mended,)))
        return [(change.state, change.why) for change in found if change.rule == "pcie.link"]

    loaded = gpupolicy.load_policy(folder / "policy.yaml")
    assert state_when_mended(loaded) == [("fixed", None)]
    loosened = replace(loaded, rules={**loaded.rules, "pcie.link": "warn"})
    assert state_when_mended(loosened) == [("unconfirmed", "the policy asks something else now")]
