"""Waivers: their file, what they accept, and how an audit tells of them."""

import json
from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gpupolicy
from tests.support.helpers import TODAY, invoke, policy
from tests.support.nodes import Nvidia

FIRST, SECOND = "0000:13:00.0", "0000:23:00.0"


def entry(**keys):
    """Return one waiver as YAML. A key that is None is left out."""
    defaults = {
        "rule": "pcie.link",
        "hosts": "[gpu001]",
        "owner": "ops",
        "reason": "Riser on order.",
        "expires": "2027-01-31",
    }
    lines = []
    for key, value in (defaults | keys).items():
        if value is not None:
            lines.append(f"{key}: {value}\n")
    return "  - " + "    ".join(lines)


def saved(folder, *entries):
    (folder / "waivers.yaml").write_text("waivers:\n" + "".join(entries))
    return folder / "waivers.yaml"


@pytest.fixture(scope="module")
def narrow():
    """Return a snapshot of a node whose two GPUs both fail pcie.link."""
    node = Nvidia(name="gpu001")
    for address in node.gpus:
        node.train(address, 32, 8)
    return node.snapshot()


def judged(snapshot, path, day=TODAY, only="pcie.link"):
    return gpupolicy.evaluate([snapshot], [policy()], only=only, as_of=day, waivers=gpupolicy.load_waivers(path))


@pytest.mark.parametrize(
    ("keys", "statuses", "state"),
    [
        ({}, "waived waived", "applied"),
        ({"hosts": "gpu[001-064]", "rule": "PCIe.Link"}, "waived waived", "applied"),
        ({"hosts": '"*"', "subject": "00000000:13:00.0"}, "waived fail", "applied"),
        ({"subject": "23:00.0"}, "fail waived", "applied"),
        ({"subject": "0000:33:00.0"}, "fail fail", "unused"),
        ({"hosts": "[gpu00, gpu0011]"}, "fail fail", "out_of_scope"),
        ({"rule": "pcie.errors"}, "fail fail", "out_of_scope"),
        ({"expires": "2026-12-25"}, "waived waived", "applied"),
        ({"expires": "2026-12-24"}, "fail fail", "expired"),
    ],
)
def test_scope_and_expiry(narrow, tmp_path, keys, statuses, state):
    report = judged(narrow, saved(tmp_path, entry(**keys)))
    found = report.hosts[0].results
    assert [result.subject for result in found] == [FIRST, SECOND]
    assert [result.status for result in found] == statuses.split()
    assert [use.state for use in report.waivers] == [state]
    assert report.exit_code == int("fail" in statuses)


def test_a_renewal_wins_over_the_waiver_that_expired(narrow, tmp_path):
    report = judged(narrow, saved(tmp_path, entry(expires="2026-01-01"), entry()))
    assert report.exit_code == 0
    assert [(use.state, use.findings) for use in report.waivers] == [("expired", 0), ("applied", 2)]


def test_what_is_unknown_cannot_be_waived(narrow, tmp_path):
    blind = replace(narrow, evidence={**narrow.evidence, "extract": {}})
    assert judged(blind, saved(tmp_path, entry(rule="security.jupyter")), only="security.jupyter").exit_code == 3


def test_a_waiver_for_one_listener_does_not_cover_it_going_wide_or_a_container(tmp_path):
    node = Nvidia(name="gpu001")
    node.server("/bin/jupyter-lab", address="0100007F", port=8001)
    node.server("/bin/jupyter-lab", port=8002)
    node.server("/bin/jupyter-lab", port=8003, cgroup="/docker/" + "a" * 64)
    node.server("/bin/jupyter-lab", port=8004, cgroup="/docker/" + "b" * 64)
    subjects = ("127.0.0.1:8001", "127.0.0.1:8002", "0.0.0.0:8003", "0.0.0.0:8004 in *", '"[::]:8002"')
    path = saved(tmp_path, *(entry(rule="security.jupyter", subject=subject) for subject in subjects))
    found = judged(node.snapshot(), path, only="security.jupyter").hosts[0].results
    assert [result.status for result in found] == ["waived", "fail", "fail", "waived"]


def test_the_audit_shows_waived_expired_and_unused(narrow, tmp_path):
    (tmp_path / "gpu001.json").write_text(json.dumps(narrow.to_json()))
    entries = (entry(subject=FIRST, ticket="DC-17"), entry(subject=SECOND, expires="2026-12-01"), entry(rule="gpu.ecc"))
    path = saved(tmp_path, *entries)
    command = ("audit", "--snapshots", tmp_path / "gpu001.json", "--as-of", TODAY, "--waivers", path)
    text = " ".join(invoke(*command).stdout.split())
    assert "Waivers 1 applied, 1 expired, 1 unused" in text
    assert "WAIVED pcie.link" in text
    assert "valid through 2027-01-31, 37 more days; ops: Riser on order. (DC-17) (waivers.yaml:2)" in text
    assert "its waiver expired on 2026-12-01" in text
    assert "gpu.ecc on gpu001 is unused" in text
    (host,) = json.loads(invoke(*command, "--format", "json").stdout)["hosts"]
    with_waiver = [result for result in host["results"] if result["waiver"]]
    assert [result["status"] for result in with_waiver] == ["waived", "fail"]
    assert [result["waiver"]["expires"] for result in with_waiver] == ["2027-01-31", "2026-12-01"]


@pytest.fixture
def three_waivers(tmp_path):
    """Return a file of waivers that have 31, 30 and -1 days left."""
    return saved(tmp_path, entry(expires="2027-01-25"), entry(expires="2027-01-24"), entry(expires="2026-12-24"))


@pytest.mark.parametrize(
    ("options", "days_left"), [([], [-1, 30, 31]), (["--expiring", "30d"], [-1, 30]), (["--expiring", "0"], [-1])]
)
def test_the_listing_has_the_soonest_first(three_waivers, options, days_left):
    run = invoke("waivers", three_waivers, "--as-of", TODAY, "--format", "json", *options)
    assert [waiver["days_left"] for waiver in json.loads(run.stdout)["waivers"]] == days_left


def test_the_listing_in_a_terminal(three_waivers):
    run = invoke("waivers", three_waivers, "--as-of", TODAY, "--expiring", "30d")
    assert run.returncode == 0
    assert "EXPIRED  pcie.link on gpu001" in run.stdout
    assert "2027-01-25" not in run.stdout


def test_a_period_that_could_be_minutes_or_months_is_refused(three_waivers):
    run = invoke("waivers", three_waivers, "--expiring", "1m")
    assert run.returncode == 2
    assert "'1m' is not a number of days" in run.stderr


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"expires": None, "owner": None}, ":2: waivers.0: needs 'owner' and 'expires'"),
        ({"hosts": None}, "needs 'hosts'"),
        ({"hosts": "[]"}, ":3: waivers.0.hosts: is an empty list"),
        ({"expires": "01/02/2027"}, ":6: waivers.0.expires: '01/02/2027' is not a date with the year first"),
        ({"expires": "2027-02-30"}, "is not a day of the calendar"),
        ({"expires": "never"}, "is not a date"),
        ({"rule": "pcie.lnk"}, "did you mean 'pcie.link'"),
        ({"rule": "pcie.*"}, "unknown rule"),
        ({"subject": ""}, "subject: has no value"),
        ({"subject": "null"}, "subject: has no value"),
        ({"reason": '" "'}, "reason: has no value"),
        ({"subjet": FIRST}, "did you mean 'subject'"),
    ],
)
def test_mistakes(tmp_path, keys, says):
    with pytest.raises(gpupolicy.InputError) as error:
        gpupolicy.load_waivers(saved(tmp_path, entry(**keys)))
    assert says in str(error.value)


def test_a_file_whose_last_waiver_was_removed(tmp_path):
    assert gpupolicy.load_waivers(saved(tmp_path)) == []


@given(
    st.dates(date(2000, 1, 1), date(2999, 1, 1)), st.sampled_from(["{}", "'{}'", "{}T00:00:00Z"]), st.integers(-2, 2)
)
def test_a_waiver_applies_through_its_day_and_no_longer(tmp_path_factory, day, spelling, offset):
    (waiver,) = gpupolicy.load_waivers(saved(tmp_path_factory.mktemp("w"), entry(expires=spelling.format(day))))
    assert waiver.days_left(day + timedelta(offset)) == -offset
