"""A smoke command's metric: its keys, how it is read, and how it is judged alone and against an earlier number."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpupolicy import InputError, audit
from gpupolicy.collector.source import Source
from gpupolicy.model.policy import Metric
from gpupolicy.probe.smoke import read_metric
from gpupolicy.report import rollout_status
from gpupolicy.report.screen import Screen
from gpupolicy.rollout import gate
from gpupolicy.rollout.ports import SmokeOutcome
from tests.support.helpers import TODAY, policy
from tests.support.simulated_fleet import World, go

PATTERN = r"busbw (\S+)"


@pytest.mark.parametrize(
    ("output", "metric"),
    [
        ("busbw 412.5\n", 412.5),
        ("busbw 1\nbusbw 400\n", 400),
        ("busbw \x1b[32m4.1e+02\x1b[0m\r\n", 410),
        ("busbw 400\nbusbw nan\n", None),
        ("busbw inf", None),
        ("busbw 1,200", None),
        ("busbw 1_200", None),
        ("busbw 400MB/s", None),
        ("", None),
    ],
)
def test_the_last_match_counts_if_it_is_a_plain_number(output, metric):
    assert read_metric(output, PATTERN)["metric"] == metric


@given(st.floats(-1e15, 1e15).filter(lambda number: abs(number) > 1e-90), st.text("busw 1.\n"))
def test_a_number_is_read_as_python_prints_it(number, noise):
    assert read_metric(f"{noise}\nbusbw {number!r}\n", PATTERN)["metric"] == number


@pytest.mark.parametrize(
    ("metric", "said"),
    [
        ("{min: 400}", "needs 'pattern'"),
        ("{pattern: busbw}", "has 0 groups"),
        ("{pattern: '(a) (b)'}", "has 2 groups"),
        ("{pattern: '(a'}", "is not a regular expression"),
        ("{pattern: (a), max_drop: 5}", "is not a share"),
        ("{pattern: (a), max_drop: 100%}", "less than 100%"),
        ("{pattern: (a), min: 400 GB/s}", "is not a plain number"),
    ],
)
def test_a_mistake_is_named(metric, said):
    with pytest.raises(InputError, match=said):
        policy(f"smoke: [{{id: a, run: [a], metric: {metric}}}]")


def test_the_nccl_example_reads_the_average_and_takes_a_minimum():
    (smoke,) = policy("extends: smoke/nccl\nsmoke: [{id: nccl, metric: {min: 350}}]").smoke
    assert smoke.metric == Metric(smoke.metric.pattern, 350, 5)
    output = "#   (us)  algbw  busbw\n# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 361.482 \n#\n"
    assert read_metric(output, smoke.metric.pattern)["metric"] == 361.482


def run(command, before=None, limits="min: 300, max_drop: 5%"):
    """Run a smoke command here, and return its result and what the gate makes of it."""
    loaded = policy(f"smoke: [{{id: a, run: {command}, metric: {{pattern: '{PATTERN}', {limits}}}}}]")
    rules = audit.rules_of(loaded, ["smoke"], smoke=True)
    ((host, results),) = audit.smoke_results(Source(), loaded, rules, (), TODAY)
    if before is not None:
        ((_, results),) = audit.smoke_results(Source(), loaded, rules, (), TODAY, {host: before})
    return results[0], gate.smoke_outcome(results, loaded)


@pytest.mark.parametrize(
    ("number", "before", "status", "said"),
    [
        (300, None, "pass", "its metric is 300"),
        (299.9, None, "fail", "its metric is 299.9, under the minimum of 300"),
        ("n/a", None, "unknown", "the last match"),
        (396, {"smoke.a": 400}, "pass", "396"),
        (380, {"smoke.a": 400}, "pass", "380"),
        (340, {"smoke.a": 400}, "fail", "fell from 400 to 340, by 15.0%; max_drop is 5%"),
        (340, {"smoke.a": None}, "pass", "340"),
        (340, {}, "unknown", "the number from before the change is not known"),
    ],
)
def test_how_a_number_is_judged(number, before, status, said):
    result, _ = run(f"[echo, busbw, {number}]", before)
    assert result.status == status
    assert said in result.message


def test_the_number_is_found_far_before_the_end_of_the_output():
    assert run("[sh, -c, 'echo busbw 412; yes | head -c 3000000']")[1].metrics == {"smoke.a": 412}


@pytest.mark.parametrize(
    ("command", "limits", "unmeasured"),
    [
        ("[echo, done]", "max_drop: 5%", ("smoke.a",)),
        ("[echo, done]", "min: 1", ()),
        ("[sh, -c, 'echo busbw 9; exit 1']", "max_drop: 5%", ()),
        ("[no-such-program]", "max_drop: 5%", ()),
    ],
)
def test_only_a_command_that_works_must_give_a_number_before_the_change(command, limits, unmeasured):
    _, outcome = run(command, limits=limits)
    assert outcome.faults
    assert outcome.metrics == {"smoke.a": None}
    assert outcome.unmeasured == unmeasured


def test_a_host_that_cannot_be_measured_is_not_changed():
    world = World(["", ""])
    outcome = run("[echo, done]")[1]
    world.smoke = lambda hosts, before: dict.fromkeys(hosts, outcome)
    assert "it cannot be measured before the change: smoke.a is unknown" in go(world).why
    assert not world.nodes["gpu00000"].touched


def test_the_report_shows_before_and_after_with_the_largest_drop_first():
    world = World([""] * 12)

    def smoke(hosts, before):
        return {host: SmokeOutcome(metrics={"smoke.a": 400 - int(host[3:]) * (host in before)}) for host in hosts}

    world.smoke = smoke
    found = go(world)
    assert found.hosts[4].before.metrics == {"smoke.a": 400}
    assert found.hosts[4].after.metrics == {"smoke.a": 396}
    lines = [line.strip() for line in rollout_status.lines(found, "plan", Screen())]
    section = lines[lines.index("The metric of smoke.a, before and after:") + 1 :]
    assert section[0] == "gpu00011: 400 -> 389 (-2.8%)"
    assert section[10].startswith("and 2 more hosts")
