"""`History` values that are put together without a database, for the tests of its formats."""

from dataclasses import replace
from datetime import date, timedelta
from functools import cache

from gpupolicy.model.counters import RisingCounter
from gpupolicy.model.history import Day, Event, Finding, History, HostState, RepeatOffender, Selection, TimeToFix
from gpupolicy.report.history import pieces
from gpupolicy.report.screen import Screen
from tests.support.reports import EVIL

DAY_S = 86400
GPU = "0000:19:00.0"
SERIAL = "1654922001234"
LONG_NAME = "gpu-node-rack12-u07.cluster.example"


def day(days_ago):
    """Return the day that is this long before 2026-12-31."""
    return (date(2026, 12, 31) - timedelta(days=days_ago)).isoformat()


def at(days_ago):
    """Return the time of that day's audit."""
    return f"{day(days_ago)}T06:00:00Z"


def finding(host, rule, days_ago, message="it is broken", **fields):
    """Return an open failure that began so many days ago, with these fields changed."""
    values = {
        "subject": None,
        "last_seen": at(0),
        "fixed_at": None,
        "state": "open",
        "age_s": days_ago * DAY_S,
        "status": "fail",
        "severity": "high",
        "observed": None,
        "why": None,
        "serial": None,
    }
    return Finding(host=host, rule=rule, first_seen=at(days_ago), message=message, **(values | fields))


def fixed(host, rule, days_ago, days_open, message="it was broken", **fields):
    """Return a failure that began so many days ago, and was fixed after `days_open`."""
    end = days_ago - days_open
    times = {"last_seen": at(end + 1), "fixed_at": at(end), "age_s": days_open * DAY_S}
    return finding(host, rule, days_ago, message, state="fixed", **times, **fields)


def host_state(name, verdict="compliant", audited_days_ago=0, error=None):
    """Return the state of a host that has had its verdict for 58 days."""
    return HostState(name, verdict, at(58), at(audited_days_ago), error)


def trend(*figures):
    """Return a day for each (compliant, non-compliant, incomplete, not fixed). The last one is 2026-12-31."""
    return tuple(Day(day(len(figures) - 1 - index), *counts, found=0, fixed=0) for index, counts in enumerate(figures))


def history(hosts=(), findings=(), **fields):
    """Return a year's history that has only these hosts and findings, with these fields changed."""
    values = {
        "selection": Selection(),
        "oldest_evidence": at(364) if hosts else None,
        "newest_evidence": at(0) if hosts else None,
        "pruned_before": None,
        "timeline": (),
        "repeat_offenders": (),
        "time_to_fix": (),
        "rising_counters": (),
        "trend": (),
    }
    oldest_first = sorted(findings, key=lambda entry: entry.first_seen)
    return History(hosts=tuple(hosts), findings=tuple(oldest_first), **(values | fields))


def rising_counter(host, **fields):
    """Return corrected errors that went from 0.5 a day to 1,200 a day."""
    counter = RisingCounter(host, GPU, "corrected PCIe errors", "pcie.errors", 3700, 1200.0, 0.5, at(3), at(0))
    return replace(counter, **fields)


@cache
def fleet():
    """Return a fleet in which every host has two standing warnings, and that has something for each section."""
    names = [f"gpu{number:04}" for number in range(1, 201)]
    states = {name: host_state(name) for name in names}
    states["gpu0007"] = host_state("gpu0007", "noncompliant")
    states["gpu0100"] = host_state("gpu0100", audited_days_ago=40)
    states["gpu0101"] = host_state("gpu0101", "incomplete", error="unreachable: No route to host")
    states[LONG_NAME] = host_state(LONG_NAME, "noncompliant")

    findings = []
    for name in names:
        findings.append(finding(name, "boot.auto_updates", 364, "automatic updates can move the kernel", status="warn"))
        findings.append(finding(name, "driver.lifecycle", 90, "the branch R570 is no longer supported", status="warn"))
    findings += [
        finding("gpu0007", "gpu.ecc", 58, "2 uncorrectable errors in this boot", subject=GPU, serial=SERIAL),
        finding(LONG_NAME, "pcie.link", 3, "the link is x8, and both ends allow x16", subject=GPU),
        finding("gpu0009", "power.cap", 20, "the limit is 700 W", status="waived", subject=GPU),
        finding("gpu0011", "power.cap", 30, state="unconfirmed", last_seen=at(25), why="the policy was changed"),
    ]
    findings += [fixed(name, "gpu.temperature", 200 - index, 3) for index, name in enumerate(names[:60])]
    return history(
        states.values(),
        findings,
        timeline=(
            Event("gpu0007", at(364), "first_audit", "driver 570.86.15, kernel 6.8.0-85-generic"),
            Event("gpu0007", at(100), "version", "driver 570.86.15 -> 580.95.05"),
            Event("gpu0007", at(70), "swapped", f"board 1654922009999 -> {SERIAL}", subject=GPU),
            Event("gpu0007", at(58), "found", "2 uncorrectable errors in this boot", "gpu.ecc", GPU, "fail"),
        ),
        repeat_offenders=(
            RepeatOffender(SERIAL, 3, (LONG_NAME, "gpu0007"), ("gpu.ecc", "gpu.kernel_errors"), at(300), at(0), True),
        ),
        time_to_fix=(
            TimeToFix(None, 60, 404, 3 * DAY_S, 9 * DAY_S, 120 * DAY_S),
            TimeToFix("gpu.temperature", 60, 0, 3 * DAY_S, 9 * DAY_S, 120 * DAY_S),
            TimeToFix("gpu.ecc", 0, 1, None, None, None),
        ),
        rising_counters=(rising_counter(LONG_NAME),),
        trend=trend(*[(200 - left // 20 - 2, left // 20 + 2, 1, 404 + left) for left in range(364, -1, -1)]),
    )


def hostile():
    """Return a history with markup, a formula and control characters in each text."""
    texts = {"subject": EVIL, "observed": EVIL, "serial": EVIL}
    return history(
        [host_state(EVIL, "incomplete", 40, EVIL), host_state(f"-{EVIL}")],
        [
            finding(EVIL, EVIL, 5, EVIL, **texts),
            finding(EVIL, EVIL, 5, EVIL, state="unconfirmed", why=EVIL, **texts),
            fixed(EVIL, EVIL, 5, 2, EVIL, **texts),
        ],
        selection=Selection(hosts=(EVIL,), rules=(EVIL,), since=day(30)),
        timeline=(Event(EVIL, at(5), "found", f"{EVIL}.", EVIL, EVIL, "fail"),),
        repeat_offenders=(RepeatOffender(EVIL, 2, (EVIL,), (EVIL,), at(5), at(0), False),),
        time_to_fix=(TimeToFix(EVIL, 1, 2, 1, 1, 1),),
        rising_counters=(rising_counter(EVIL, subject=EVIL, counter=EVIL),),
        trend=trend((1, 0, 1, 2)),
    )


def render(value, format_name, width=80, verbose=False):
    """Return a history in a format."""
    return "".join(pieces(value, format_name, Screen(width, verbose=verbose)))
