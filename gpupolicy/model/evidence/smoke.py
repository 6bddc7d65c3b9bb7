"""Evidence about smoke tests."""

from typing import TypedDict

from gpupolicy.model.evidence.base import Key


class CommandRun(TypedDict):
    """One run of a command that a policy gives."""

    status: int | None  # None: it was stopped at its time limit. Negative: a signal ended it
    seconds: float
    output: str


class SmokeRun(CommandRun, total=False):
    """One run of a smoke test's command, with these fields if it has a metric."""

    metric: float | None  # None: the pattern's last match is not a number
    matches: int


def smoke_run(smoke_id: str) -> Key[SmokeRun]:
    """Return the key of the run of a policy's smoke test."""
    return Key(f"smoke {smoke_id}", SmokeRun)
