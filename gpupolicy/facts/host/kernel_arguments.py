"""Kernel arguments, with what the probe was asked about them."""

from __future__ import annotations

from gpupolicy.model import evidence
from gpupolicy.model.kernel_args import Arguments, split_arguments
from gpupolicy.model.reading import Reading, Reason, known, lacks, then
from gpupolicy.model.snapshot import Snapshot


def running(snapshot: Snapshot) -> Reading[tuple[str, ...]]:
    """Return the arguments of the running kernel."""
    return then(snapshot.word("/proc/cmdline"), parse, snapshot)


def parse(line: str, snapshot: Snapshot) -> Arguments:
    """Split a line such as `ro iommu=pt token=REDACTED` that comes from this snapshot."""
    asked = snapshot.extract(evidence.KERNEL_ARGUMENTS_ASKED)
    if lacks(asked, Reason.NOT_COLLECTED):
        return Arguments(split_arguments(line), None)
    return Arguments(split_arguments(line), frozenset(known(asked) or ()))
