"""How long the agent waits from one check to the next."""

from __future__ import annotations

from gpupolicy.nodecheck.metrics import Outcome

_SHORTEST_WAIT_S = 10
_SECOND_LOOK_S = 60


class Pace:
    """Remembers enough of the earlier checks to choose the next wait."""

    def __init__(self) -> None:
        self._unsettled_since: float | None = None
        self._was_failing = False

    def wait_s(self, outcome: Outcome, now: float, interval_s: float) -> float:
        """Return the wait after a check. `now` is in seconds on a monotonic clock."""
        was_failing = self._was_failing
        self._was_failing = outcome.report.verdict == "noncompliant"

        # A node whose driver is still loading is admitted soon, and one that stays broken is not asked all the time.
        if outcome.scheduler_error or outcome.standing != "in_service" or outcome.report.verdict == "incomplete":
            if self._unsettled_since is None:
                self._unsettled_since = now
            return min(interval_s, max(_SHORTEST_WAIT_S, (now - self._unsettled_since) / 4))
        self._unsettled_since = None

        # A short fault then ends before its alert fires. So does a limit that was low because few nodes had reported.
        if self._was_failing and not was_failing:
            return min(interval_s, _SECOND_LOOK_S)
        return interval_s
