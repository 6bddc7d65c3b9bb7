"""Decides what a later state says about a finding that is not fixed yet.

The answer is that of `diff`, between the audit that last reported the finding and the later audit. So a finding that
was unknown for a week is fixed on the day on which its rule passes.
"""

from __future__ import annotations

from collections.abc import Mapping

from gpupolicy.compare.fates import Fate, fates
from gpupolicy.compare.swaps import swaps_between
from gpupolicy.history.states import State, StateReader
from gpupolicy.model import bulletins
from gpupolicy.model.report import FLEET, Result

_LIFECYCLE_RULE = "driver.lifecycle"


class Follower:
    """Follows findings from state to state. When a whole fleet takes the same step, it is worked out once."""

    def __init__(self, reader: StateReader) -> None:
        self.reader = reader
        self._known_steps: dict[object, Mapping[int, Fate]] = {}

    def fates(self, old_state_id: int, new: State) -> Mapping[int, Fate]:
        """Return what became of each finding of a state, by its id. One that the new audit left alone is missing."""
        old = self.reader.state(old_state_id)
        if old.devices_id != new.devices_id:
            return _fates_by_result(old, new)
        step = (old.without_devices, new.without_devices)
        if step not in self._known_steps:
            self._known_steps[step] = _fates_by_result(old, new)
        return self._known_steps[step]


def _fates_by_result(old: State, new: State) -> Mapping[int, Fate]:
    ids = {id(result): result_id for result_id, result in old.findings.items()}
    found = {}
    for fate in fates(old.audited, new.audited, swaps_between(old.host, new.host)):
        for earlier in fate.continues:
            found[ids[id(earlier)]] = fate
        if fate.state not in ("fixed", "unconfirmed") or not _looked_at(fate.result, new):
            continue
        result_id = ids[id(fate.result)]
        if fate.state == "fixed" and _only_the_day_differs(fate.result, old, new):
            found[result_id] = Fate("unconfirmed", fate.result, "it comes with the date, and its cause is unchanged")
        else:
            found[result_id] = fate
    return found


def _looked_at(finding: Result, state: State) -> bool:
    """Say whether an audit reached the host or the rack, and was meant to judge the rule."""
    if state.host.error:
        return False
    results = [result for result in state.host.results if result.rule == finding.rule]
    if state.host.host == FLEET:
        return any(result.subject == finding.subject for result in results)
    if state.is_partial:
        return bool(results)
    return True


def _only_the_day_differs(finding: Result, old: State, new: State) -> bool:
    """Say whether a finding that comes with the date is gone although its cause is still there.

    `diff` compares the days as of which two reports were judged. A history cannot, since an old snapshot is often
    judged long after a newer report. So it asks for another driver branch, or for a newer table.
    """
    if finding.rule == _LIFECYCLE_RULE:
        return _branch(old) == _branch(new)
    if finding.rule == bulletins.ADVISORIES_RULE and finding.subject == bulletins.OLD_TABLE_SUBJECT:
        return _covered_until(old) == _covered_until(new)
    return False


def _branch(state: State) -> list[str]:
    return [version.partition(".")[0] for version in state.audited.versions("driver")]


def _covered_until(state: State) -> dict[str, str]:
    return bulletins.covered_until_for([state.host], state.audited.report)
