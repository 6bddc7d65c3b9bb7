"""What every view says about a sweep as a whole."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from gpupolicy.model.sweep import NOT_RUN, Best, SweepReport
from gpupolicy.model.units import count_of, show_number, show_watts
from gpupolicy.report.phrases import first_few, join_present
from gpupolicy.report.summary import VERDICTS, Banner

ENERGY_NAMES = {"boards": "board energy", "node": "node energy"}
_CAPS_SHOWN = 8
_ERROR_LENGTH = 300


class Remark(NamedTuple):
    """Something that the reader should know before using the cap."""

    label: str
    status: str  # gives its colour
    text: str


def banner(report: SweepReport) -> Banner:
    """Return BEST CAP for a complete sweep."""
    if report.is_complete:
        return Banner("BEST CAP", "pass")
    return VERDICTS["incomplete"]


def headline(report: SweepReport) -> str:
    """Return text such as "500 W: 18.2% less board energy and 6.1% more time than at 700 W"."""
    if report.best is None:
        return f"No cap can be chosen: {report.why_no_best}"
    text = _comparison(report.best, report)
    if report.is_complete:
        return text
    return f"The best cap so far is {text}"


def header_rows(report: SweepReport) -> dict[str, str]:
    """Return what was measured and how it was judged, by label."""
    devices = report.device_model
    if report.devices:
        devices = join_present(", ", count_of(report.devices, "device"), report.device_model)
    made = [run for run in report.runs if run.error != NOT_RUN]
    rows = {
        "File": report.file,
        "Host": join_present(": ", report.host, devices),
        "Command": report.command,
        "Runs": f"{count_of(len(made), 'run')} at {count_of(len(report.caps), 'cap')}",
        "Rule": f"The least {ENERGY_NAMES[report.basis]} with at most {_limit(report)} more time than the highest cap.",
        "Energy": _energy_basis(report),
        "Noise": _noise(report),
    }
    return {label: text for label, text in rows.items() if text}


def remarks(report: SweepReport) -> list[Remark]:
    """Return why the sweep is incomplete, the conflicts with the policy, and the notes."""
    found = []
    if report.stopped:
        found.append(Remark("stopped", "unknown", report.stopped))
    failures = Counter((run.cap_w, run.error) for run in report.runs if run.error)
    for (cap_w, error), count in failures.items():
        if error == NOT_RUN:
            found.append(Remark("not run", "unknown", f"The sweep stopped before a run at {show_watts(cap_w)} ended."))
            continue
        text = f"{count_of(count, 'run')} at {show_watts(cap_w)}: {error[:_ERROR_LENGTH]}"
        found.append(Remark("failed", "fail", text))
    found += [Remark("conflict", "warn", text) for text in report.conflicts]
    found += [Remark("note", "skipped", text) for text in (*_range_notes(report), *report.notes)]
    return found


def _limit(report: SweepReport) -> str:
    return f"{show_number(report.max_slowdown_percent)}%"


def _comparison(best: Best, report: SweepReport) -> str:
    energy = ENERGY_NAMES[best.basis]
    highest_w = report.caps[0].cap_w
    if best.cap_w == highest_w:
        return f"{show_watts(best.cap_w)}, the highest cap: no lower cap saves {energy} within the allowed time"
    changes = f"{_more_or_less(-best.saving_percent)} {energy} and {_more_or_less(best.slowdown_percent)} time"
    return f"{show_watts(best.cap_w)}: {changes} than at {show_watts(highest_w)}"


def _more_or_less(percent: float) -> str:
    if percent < 0:
        return f"{-percent:.1f}% less"
    return f"{abs(percent):.1f}% more"


def _energy_basis(report: SweepReport) -> str:
    """Return whose energy is compared, and what the other answer is or may be."""
    if report.host_overhead_w is None:
        return (
            "Only the accelerator boards. A slower job also keeps the rest of the node on for longer, "
            "which can move the best cap. To count that, give a policy with power.host_overhead."
        )
    text = f"The whole node: the boards, and a host overhead of {show_watts(report.host_overhead_w)}."
    if report.best is None or report.best_for_boards is None:
        return text
    if report.best_for_boards.cap_w == report.best.cap_w:
        return f"{text} The same cap is best for the boards alone."
    return f"{text} For the boards alone, the best cap is {_comparison(report.best_for_boards, report)}."


def _noise(report: SweepReport) -> str | None:
    """Return which differences that bear on the choice are within the noise of the repeats."""
    if report.best is None or len(report.caps) == 1:
        return None
    measured = [cap for cap in report.caps if cap.seconds is not None]
    single = [cap.cap_w for cap in measured if cap.seconds_sd is None]
    if len(single) == len(measured):
        return "Unknown, since no cap has two successful runs. A small difference may be chance."

    like_best = []
    near_limit = []
    for cap in report.caps:
        if cap.energy_within_noise_of_best and cap.choice == "allowed":
            like_best.append(cap.cap_w)
        if cap.slowdown_within_noise_of_limit and not cap.failed_runs:
            near_limit.append(cap.cap_w)

    sentences = []
    if like_best:
        best = show_watts(report.best.cap_w)
        sentences.append(f"The energy at {_listed(like_best)} is within the noise of that at {best}.")
    if near_limit:
        sentences.append(f"The slowdown at {_listed(near_limit)} is within the noise of the {_limit(report)} limit.")
    if sentences:
        sentences.append("More repeats may change the choice.")
    if single:
        sentences.append(f"The noise is unknown at {_listed(single)}, where only one run succeeded.")
    return " ".join(sentences) or "The differences that decide are larger than the noise of the repeats."


def _listed(caps_w: list[float]) -> str:
    names = [show_watts(cap_w) for cap_w in caps_w]
    if 1 < len(names) <= _CAPS_SHOWN:
        return f"{', '.join(names[:-1])} and {names[-1]}"
    return first_few(names, _CAPS_SHOWN)


def _range_notes(report: SweepReport) -> list[str]:
    """Return a note if a cap that was not measured may be better."""
    if report.best is None or report.best.cap_w != report.caps[-1].cap_w:
        return []
    if len(report.caps) == 1:
        return ["Only one cap was measured, so there is nothing to compare it with."]
    return ["The best cap is the lowest that was measured. A lower one may save more."]
