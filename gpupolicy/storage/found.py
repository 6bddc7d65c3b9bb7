"""What came of reading saved files: hosts, and the files that gave none."""

from __future__ import annotations

from dataclasses import dataclass, field

from gpupolicy.model.errors import InputError
from gpupolicy.model.report import NotRead
from gpupolicy.model.snapshot import Snapshot
from gpupolicy.storage.captures.reader import NotEvidenceError
from gpupolicy.storage.folders import Entry


class EmptyFileError(NotEvidenceError):
    """What a redirection leaves of a command that failed."""


@dataclass
class Found:
    """The outcome of reading one or more files."""

    snapshots: list[Snapshot] = field(default_factory=list)
    not_read: list[NotRead] = field(default_factory=list)
    expected: list[str] = field(default_factory=list)  # the nodes that a must-gather lists

    def add(self, other: Found) -> None:
        """Add what another file gave."""
        self.snapshots += other.snapshots
        self.not_read += other.not_read
        self.expected += other.expected


def not_assessed(entry: Entry, error: InputError) -> Snapshot:
    """Return a snapshot that only says why the entry's file could not be read."""
    return Snapshot(entry.host, error=str(error), path=entry.path)


def excused(entry: Entry, error: InputError) -> Found:
    """Account for a file that could not be read.

    If it may have been meant as evidence, its host is not assessed. Any other file is only listed as not read.
    """
    is_failed_capture = isinstance(error, EmptyFileError) and not entry.in_must_gather
    if not isinstance(error, NotEvidenceError) or entry.should_be_evidence or is_failed_capture:
        return Found([not_assessed(entry, error)])
    return Found(not_read=[NotRead(entry.path, "it is no kind of evidence that gpupolicy reads")])
