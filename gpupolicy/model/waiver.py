"""A waiver accepts one rule's findings on some hosts, for a limited time."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from typing import Literal

FORMAT = "gpupolicy.waivers/1"


def subject_fits(subject: str, pattern: str) -> bool:
    """Say whether a waiver's `subject` names this one. Only * is a wildcard: brackets belong to IPv6 addresses."""
    return fnmatchcase(subject, pattern.replace("[", "[[]").replace("?", "[?]"))


@dataclass(frozen=True)
class Waiver:
    """One entry of a waivers file. `file` and `line` say where it was written."""

    rule: str
    hosts: tuple[str, ...]
    owner: str
    reason: str
    expires: str  # the last day on which it applies, in UTC
    subject: str | None = None
    ticket: str | None = None
    file: str = ""
    line: int = 0
    file_sha256: str | None = field(default=None, compare=False)  # of the whole file, when it was read

    def days_left(self, today: date) -> int:
        """Return 0 on the waiver's last day, and a negative number once it has expired."""
        return (date.fromisoformat(self.expires) - today).days

    @property
    def origin(self) -> str:
        """Return the file's name and the line: `waivers.yaml:2`."""
        file_name = self.file.rpartition("/")[2]
        return f"{file_name}:{self.line}"

    @property
    def scope(self) -> str:
        """Return what the waiver covers: `pcie.link on gpu001, 0000:3b:00.0`."""
        text = f"{self.rule} on {', '.join(self.hosts)}"
        if self.subject:
            text += f", {self.subject}"
        return text

    @property
    def grounds(self) -> str:
        """Return who accepts the findings, and why: `ops: Riser on order. (DC-17)`."""
        text = f"{self.owner}: {self.reason}"
        if self.ticket:
            text += f" ({self.ticket})"
        return text


@dataclass(frozen=True)
class WaiverUse(Waiver):
    """What came of a waiver in one audit.

    Its state is `out_of_scope` if its rule was checked on none of its hosts.
    """

    state: Literal["applied", "expired", "unused", "out_of_scope"] = "unused"
    findings: int = 0  # how many it accepts, or would if it had not expired
