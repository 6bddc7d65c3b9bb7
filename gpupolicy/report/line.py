"""The audit in one line that can be a Slurm drain reason.

sinfo shows only the start of a reason, so the worst rule comes early.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from gpupolicy.model import evidence_age
from gpupolicy.model.report import Report
from gpupolicy.model.units import show_age
from gpupolicy.report import evidence, hardware, summary
from gpupolicy.report.finding_groups import FindingGroup, group_findings
from gpupolicy.report.phrases import bulletin_days
from gpupolicy.report.screen import fold_names

LENGTH_LIMIT = 200
_NOTES_LIMIT = 120
_NAMES_LIMIT = 60
_HARDWARE_WORDS = {**hardware.WORDS, "sound_so_far": "sound as far as read"}
_UNSAFE_CHARACTER = re.compile(r"[^A-Za-z0-9.,:/+\[\]_-]")


def render(report: Report) -> Iterator[str]:
    """Yield a line such as "gpupolicy: FAIL gpu.ecc 0000:23:00.0: ECC is disabled, +2 more"."""
    deciding = []
    for group in group_findings(report):
        if group.result.status == "fail" or group.result.leaves_gap:
            deciding.append(group)

    notes = []
    if deciding:
        text = _finding(deciding[0], report)
        notes += _other_trouble_notes(len(deciding) - 1, report)
        notes += _hardware_notes(report)
    elif report.verdict == "compliant":
        text = f"OK {summary.headline(report)}"
    else:
        text = _not_assessed(report)
    notes += _evidence_notes(report)
    notes += _scope_notes(report)

    tail = _shell_safe("".join(f", {note}" for note in notes), _NOTES_LIMIT)
    start = _shell_safe(f"gpupolicy: {text}", LENGTH_LIMIT)
    if deciding and deciding[0].first_seen:
        with_since = _shell_safe(f", since {min(deciding[0].first_seen)[:10]}", LENGTH_LIMIT) + tail
        if len(start + with_since) <= LENGTH_LIMIT:
            tail = with_since
    days = bulletin_days(report)
    if days:
        # An OK holds only up to that day. A finding's words matter more than the day does.
        with_days = tail + _shell_safe(f", bulletins up to {days}", LENGTH_LIMIT)
        if report.verdict == "compliant" or len(start + with_days) <= LENGTH_LIMIT:
            tail = with_days
    yield _shell_safe(start, LENGTH_LIMIT - len(tail)) + tail + "\n"


def _shell_safe(text: str, limit: int) -> str:
    """Return at most `limit` characters of the text, without special characters.

    A shell, scontrol or sinfo's columns would act on quotes, `$`, `|` and the like.
    """
    text = text.replace("'", "").replace(";", ",")
    text = " ".join(_UNSAFE_CHARACTER.sub(" ", text).split()).replace(" ,", ",")
    if len(text) > limit:
        return f"{text[: limit - 3]}..."
    return text


def _finding(group: FindingGroup, report: Report) -> str:
    result = group.result
    places = list(group.subjects)[:1]
    if len(report.hosts) > 1:
        places.insert(0, fold_names(group.hosts))
    where = _shell_safe(" ".join(places), _NAMES_LIMIT)
    start = f"{result.status.upper()} {result.rule} {where}".strip()
    return f"{start}: {result.message}"


def _not_assessed(report: Report) -> str:
    """Return the first reason why hosts were not assessed, with the names of those hosts."""
    unassessed = list(summary.unassessed(report).items())
    if not unassessed:
        return "UNKNOWN not assessed: nothing was checked"
    reason, hosts = unassessed[0]
    return f"UNKNOWN {_shell_safe(fold_names(hosts), _NAMES_LIMIT)} not assessed: {reason}"


def _other_trouble_notes(other_findings: int, report: Report) -> list[str]:
    notes = []
    if other_findings:
        notes.append(f"+{other_findings} more")
    unassessed = sum(len(hosts) for hosts in summary.unassessed(report).values())
    if unassessed:
        notes.append(f"{unassessed} not assessed")
    return notes


def _hardware_notes(report: Report) -> list[str]:
    """Return the worst state of the hardware, and in a fleet the number of hosts that have it."""
    counts = list(summary.hardware_counts(report).items())
    if not counts:
        return []
    state, count = counts[0]
    if count == len(report.hosts):
        return [f"hardware {_HARDWARE_WORDS[state]}"]
    return [f"hardware {_HARDWARE_WORDS[state]} on {count}"]


def _evidence_notes(report: Report) -> list[str]:
    notes = []
    age = evidence_age.of_report(report)
    if age and age.oldest_collected_at and age.oldest_age_s is not None:
        notes.append(f"read {age.oldest_collected_at[:10]}, {show_age(age.oldest_age_s)} old")
    if age and age.undated_hosts:
        notes.append(f"{age.undated_hosts} with no date")
    if age and age.future_hosts:
        notes.append(f"{age.future_hosts} dated in the future")
    if report.not_read:
        notes.append(f"{len(report.not_read)} not read")
    return notes


def _scope_notes(report: Report) -> list[str]:
    notes = []
    if report.scope.only:
        notes.append(f"only {' '.join(report.scope.only)}")
    if report.scope.limit:
        notes.append(f"limit {report.scope.limit}")
    if summary.is_as_of_another_day(report):
        notes.append(f"as of {report.as_of}")
    if len(report.hosts) == 1 and report.hosts[0].origin:
        notes.append(f"from {evidence.kind_of(report.hosts[0])}")
    return notes
