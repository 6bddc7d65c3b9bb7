"""Reads the hosts in an archive as if it were a folder. It takes one pass, since it may be large and compressed."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping
from typing import Any

from gpupolicy.model.errors import InputError
from gpupolicy.model.report import NotRead
from gpupolicy.storage import archives, folders
from gpupolicy.storage.captures import must_gather, reader, sosreport
from gpupolicy.storage.captures.reader import NotEvidenceError
from gpupolicy.storage.captures.sosreport_files import FOLDER_NAME, MARKER, SosFiles
from gpupolicy.storage.folders import Entry
from gpupolicy.storage.found import Found, excused, not_assessed
from gpupolicy.storage.unpack import Stream

ReadMember = Callable[[Stream, Entry], Found]


def _why_left_out(parts: list[str]) -> str | None:
    """Say why a member is not opened. A killed `collect`'s marks are read, so that their hosts are not assessed."""
    for part in parts:
        if part != folders.PENDING and (reason := folders.why_left_out(part)):
            return reason
    return None


_SOSREPORT_DEPTH = 8  # the levels of an archive in which a sosreport is looked for


class _Contents:
    """What the members gave. Only at the end is it certain which folders are sosreports."""

    def __init__(self, archive: Entry, read_member: ReadMember) -> None:
        self.archive = archive
        self.read_member = read_member
        self.outcomes: list[tuple[str, Found | InputError]] = []  # two members can have one name
        self.sos_files: dict[str, SosFiles] = {}  # by the folder that may be a sosreport
        self.sos_folders: set[str] = set()
        self.last_name = ""

    def path_of(self, name: str) -> str:
        """Return the path by which messages name a member: the archive's path, and then the member's name."""
        return f"{self.archive.path}/{name}".rstrip("/")

    def entry_of(self, name: str, in_must_gather: bool = False) -> Entry:
        """Return a member as if it were a file in a folder."""
        return Entry(self.path_of(name), folders.host_of(name), in_must_gather=in_must_gather)

    def sos_folder_of(self, name: str) -> str | None:
        """Return the folder of the sosreport that contains a member, or None if none is known so far."""
        parts = name.split("/")
        for depth in range(len(parts)):
            folder = "/".join(parts[:depth])
            if folder in self.sos_folders:
                return folder
        return None

    def add(self, member: archives.Member) -> None:
        """Read a member, keep it for a sosreport, or note why it is left out."""
        self.last_name = member.name
        parts = member.name.split("/")
        for depth, part in enumerate(parts[:-1]):
            if depth == _SOSREPORT_DEPTH and self.sos_folder_of(member.name) is not None:
                break  # a long path must not be stored once for each of its levels
            if part == MARKER:
                self.sos_folders.add("/".join(parts[:depth]))
            elif FOLDER_NAME.fullmatch(part):
                self.sos_folders.add("/".join(parts[: depth + 1]))
        if self._keep_for_sosreport(member, parts):
            self._leave_out(member.name, "it is no kind of evidence that gpupolicy reads")
        elif self.sos_folder_of(member.name) is not None:
            return
        elif reason := _why_left_out(parts):
            self._leave_out(member.name, reason)
        elif member.file is None:
            self._leave_out(member.name, "it is a link in an archive")
        else:
            try:
                stream = Stream(member.file, self.path_of(member.name), member.size)
                self.outcomes.append((member.name, self.read_member(stream, self.entry_of(member.name))))
            except InputError as error:
                self.outcomes.append((member.name, type(error)(*error.problems)))  # which holds on to no text

    def _leave_out(self, name: str, reason: str) -> None:
        self.outcomes.append((name, Found(not_read=[NotRead(self.path_of(name), reason)])))

    def _keep_for_sosreport(self, member: archives.Member, parts: list[str]) -> bool:
        """Keep a member whose path ends as that of a file which is read from sosreports."""
        for depth in range(min(len(parts), _SOSREPORT_DEPTH)):
            folder = "/".join(parts[:depth])
            name = "/".join(parts[depth:])
            if SosFiles.wants(name):
                files = self.sos_files.setdefault(folder, SosFiles(self.path_of(folder)))
                if member.file is not None:
                    files.add_file(name, member.file, member.size)
                elif member.target is not None:
                    files.add_link(name, member.target.removeprefix(f"/{folder}".rstrip("/")))
                return True
        return False

    def hosts(self, request: Mapping[str, Any]) -> Found:
        """Return the hosts among the members. Raise NotEvidenceError for an archive of something else."""
        found = Found()
        for folder in sorted(self.sos_folders):
            files = self.sos_files.get(folder, SosFiles(self.path_of(folder)))
            found.snapshots.append(sosreport.read(files, posixpath.basename(folder) or self.archive.host, request))
        has_evidence = bool(found.snapshots)
        in_must_gather = must_gather.is_must_gather(posixpath.basename(name) for name, _ in self.outcomes)
        for name, outcome in self.outcomes:
            if self.sos_folder_of(name) is not None:
                continue
            if isinstance(outcome, InputError):
                if not isinstance(outcome, NotEvidenceError) or must_gather.is_bug_report(posixpath.basename(name)):
                    has_evidence = True
                found.add(excused(self.entry_of(name, in_must_gather), outcome))
            else:
                has_evidence = has_evidence or bool(outcome.snapshots or outcome.expected)
                found.add(outcome)
        if not has_evidence:
            raise NotEvidenceError(f"{self.archive.path}: is an archive in which no file is {reader.KINDS}")
        return found


def read(stream: Stream, archive: Entry, request: Mapping[str, Any], read_member: ReadMember) -> Found:
    """Return the hosts in an archive.

    If the archive stops early, the hosts before that place are kept, and the rest is one host that is not assessed.
    """
    contents = _Contents(archive, read_member)
    try:
        for member in archives.members(stream):
            contents.add(member)
    except InputError as error:
        problem = error
    except archives.READ_ERRORS as error:
        problem = archives.damaged(stream, error)
    else:
        return contents.hosts(request)
    unfinished = contents.sos_folder_of(contents.last_name)
    if unfinished is not None:
        contents.sos_folders.discard(unfinished)
        contents.outcomes = [(name, one) for name, one in contents.outcomes if not name.startswith(unfinished)]
    try:
        found = contents.hosts(request)
    except NotEvidenceError:
        raise problem from None
    found.snapshots.append(not_assessed(archive, problem))
    return found
