"""Finds the sections of an nvidia-bug-report.log.

____________________________________________

*** /proc/cmdline
*** ls: -r--r--r-- 1 root root 0 2024-02-14 12:51:40.000000000 -0500 /proc/cmdline
BOOT_IMAGE=/boot/vmlinuz-6.5.0-17-generic ro

____________________________________________

/usr/bin/lspci -nn

00:00.0 Host bridge [0600]: ...
"""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from gpupolicy.model.reading import Reading, Reason, Unread
from gpupolicy.storage.captures.evidence import ABSENT

START = "Start of NVIDIA bug report log file."
END = "End of NVIDIA bug report log file."
CUT = Unread(Reason.TRUNCATED, "", "the bug report stops before the end of this section")
NOT_HELD = Unread(Reason.NOT_IN_SOURCE, "", "the bug report does not hold it")
DIVIDER = "_" * 44 + "\n"
_DIVIDER = re.compile(f"(?m)^{DIVIDER}")
_FILE_HEADING = re.compile(r"\*\*\* (/.*?)( does not exist| is not readable)?")


@dataclass(frozen=True)
class Section:
    heading: str  # a command is named without its folder
    body: str
    is_cut: bool


class Sections:
    """One report. A section that comes twice counts as its later copy, since files of users are printed early."""

    def __init__(self, text: str) -> None:
        self.header, *parts = _DIVIDER.split(text)
        self.is_cut = not parts or END not in parts[-1]
        self.commands: dict[str, Section] = {}
        self.files: dict[str, Reading[str]] = {}
        self.listings: list[str] = []  # what `ls -l` says of each file of /proc and /sys
        self.last_heading = ""
        for number, part in enumerate(parts, 1):
            is_cut = self.is_cut and number == len(parts)
            if is_cut:
                part = part[: part.rfind("\n") + 1]  # noqa: PLW2901 - half a line could read as another value
            self.last_heading, _, body = part.lstrip("\n").partition("\n")
            if heading := _FILE_HEADING.fullmatch(self.last_heading):
                self._add_file(posixpath.normpath(heading[1]), heading[2], body, is_cut)
            else:
                name = re.sub(r"^/\S*/", "", self.last_heading).strip()
                self.commands[name] = Section(name, body, is_cut)

    def _add_file(self, path: str, problem: str | None, body: str, is_cut: bool) -> None:
        if problem:
            if "exist" in problem:
                self.files[path] = ABSENT
            else:
                self.files[path] = Unread(Reason.DENIED)
        elif is_cut:
            self.files[path] = CUT
        else:
            listing, _, contents = body.partition("\n")
            self.files[path] = contents.rstrip("\n") + "\n"
            if path.startswith(("/proc/", "/sys/")):
                self.listings.append(listing)

    def file(self, path: str) -> Reading[str]:
        """Return a file that the script copies, or why it is not there."""
        if self.is_cut:
            return self.files.get(path, CUT)
        return self.files.get(path, NOT_HELD)

    def section(self, pattern: str) -> Section | None:
        """Return the section whose whole heading matches."""
        for heading, section in reversed(self.commands.items()):
            if re.fullmatch(pattern, heading):
                return section
        return None

    def output(self, pattern: str, tool: str) -> Reading[str]:
        """Return the whole output of a command, or why it is not there."""
        section = self.section(pattern)
        if section is None:
            return self.why_missing(tool)
        if section.is_cut:
            return CUT
        return section.body

    def why_missing(self, tool: str) -> Unread:
        """Say why a tool's section is missing. `tool` is a pattern for its name in a line that starts `Skipping`."""
        if skipped := self.section(rf"Skipping:? .*(?:{tool}).*"):
            reason = skipped.body.strip().partition("\n")[0]
            if reason:
                said = f"{skipped.heading} ({reason})"
            else:
                said = skipped.heading
            return Unread(Reason.NOT_COLLECTED, "", f"the bug report says: {said[:200]}")
        if self.is_cut:
            return CUT
        return NOT_HELD
