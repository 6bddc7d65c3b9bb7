"""Judges one run of a smoke command: how it ended, and its metric."""

from __future__ import annotations

import math
from dataclasses import replace

from gpupolicy.model.evidence import SmokeRun, smoke_run
from gpupolicy.model.policy import Metric, Metrics, Smoke
from gpupolicy.model.reading import Reason, Unread
from gpupolicy.model.report import Evidence, Result
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.model.units import show_number
from gpupolicy.rules.findings import Finding, missing

_METRIC = "its metric"


def finding(smoke: Smoke, snapshot: Snapshot, before: Metrics | None) -> Finding:
    """Return the finding for one command. `before` has the host's metrics from before a rollout changed it."""
    if snapshot.error:
        return missing(Unread(Reason.FAILED, "", snapshot.error))
    record = snapshot.extract(smoke_run(smoke.id))
    if isinstance(record, Unread):
        return missing(record)
    if not isinstance(record, dict) or type(record.get("status", "")) not in (int, type(None)):
        return missing(Unread(Reason.MALFORMED, "", "the record is damaged"))

    output = str(record.get("output") or "")
    evidence = (Evidence("its output", output or None),)
    if record["status"] != 0:
        expected = f"exit status 0 within {smoke.timeout:g} s"
        return Finding(
            "fail", how_it_ended(record["status"], smoke.timeout), expected, last_lines(output), evidence=evidence
        )
    if smoke.metric:
        judged = _judge_metric(f"smoke.{smoke.id}", smoke.metric, record, before)
        return replace(judged, evidence=judged.evidence + evidence)
    return Finding("pass", "it succeeded", observed=f"exit status 0 after {record.get('seconds')} s", evidence=evidence)


def how_it_ended(status: int | None, timeout_s: float) -> str:
    """Return why a command failed. Its status is None if it ran out of time, and negative if a signal ended it."""
    if status is None:
        return f"it was stopped after {timeout_s:g} s"
    if status > 0:
        return f"it ended with exit status {status}"
    return f"it was ended by signal {-status}"


def last_lines(output: str) -> str:
    """Return the end of a command's output as one line."""
    lines = [line.strip() for line in output.splitlines()[-3:] if line.strip()]
    return " | ".join(lines)[-400:] or "no output"


def metric_of(result: Result) -> float | None:
    """Return the number that a smoke command's result rests on, if it has one."""
    for evidence in result.evidence:
        if evidence.source == _METRIC and evidence.value:
            return float(evidence.value)
    return None


def _judge_metric(rule_id: str, metric: Metric, record: SmokeRun, before: Metrics | None) -> Finding:
    number = record.get("metric")
    if not isinstance(number, int | float) or not math.isfinite(number):
        why = f"it gave no number: nothing in its output matches '{metric.pattern}'"
        if record.get("matches"):
            why = f"it gave no number: the last match of '{metric.pattern}' in its output is not one"
        return missing(Unread(Reason.MALFORMED, "", why))

    shown = show_number(number)
    judged = Finding("pass", f"it succeeded, and its metric is {shown}", observed=shown)
    if metric.min is not None and number < metric.min:
        lowest = show_number(metric.min)
        judged = Finding("fail", f"its metric is {shown}, under the minimum of {lowest}", f"at least {lowest}", shown)
    elif metric.max_drop is not None and before is not None:
        if rule_id not in before:
            why = f"its metric is {shown}, and the number from before the change is not known"
            judged = missing(Unread(Reason.NOT_COLLECTED, "", why))
        else:
            judged = _too_large_a_drop(before[rule_id], number, metric.max_drop) or judged
    return replace(judged, evidence=(Evidence(_METRIC, repr(number)),))


def _too_large_a_drop(old: float | None, new: float, max_drop: float) -> Finding | None:
    if old is None:
        return None
    lowest = old - abs(old) * max_drop / 100
    if new >= lowest or math.isclose(new, lowest):
        return None
    message = f"its metric fell from {show_number(old)} to {show_number(new)}"
    if old:
        message += f", by {(old - new) / abs(old):.1%}"
    message += f"; max_drop is {max_drop:g}%"
    return Finding("fail", message, f"at least {show_number(lowest)}", show_number(new))
