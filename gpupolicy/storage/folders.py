"""Lists the saved files below the paths that a user gave. What is left out is named, with the reason."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from gpupolicy.model.errors import InputError
from gpupolicy.model.report import NotRead
from gpupolicy.storage.captures import must_gather, sosreport_files

FILE_LIMIT = 1_000_000
PENDING = ".gpupolicy-pending"  # where a running `collect` marks the hosts that it has yet to save
_USUAL_SUFFIXES = (".json", ".gz", ".xml", ".log")
_NAMED_AFTER_A_TOOL = re.compile(r"(?:(?:nvidia|amd|rocm)[-_]?smi(?:[-_]+(?:q|x|query|static|json))*|stdout)")


@dataclass(frozen=True)
class Entry:
    """A file, or the folder of a sosreport."""

    path: str
    host: str  # the name for evidence that does not name its host
    is_named: bool = False  # the user gave this very path
    in_must_gather: bool = False

    @property
    def should_be_evidence(self) -> bool:
        """Whether the name suggests evidence. If the content is something else, a collection has probably failed."""
        if self.in_must_gather:
            return must_gather.is_bug_report(os.path.basename(self.path))
        return self.path.lower().endswith(_USUAL_SUFFIXES)


@dataclass
class Listing:
    """The files to read, and those that were left out."""

    entries: list[Entry] = field(default_factory=list)
    not_read: list[NotRead] = field(default_factory=list)


def host_of(path: str) -> str:
    """Name a host after its file. In `gpu01/nvidia-smi.txt`, the folder says more."""
    folder, name = posixpath.split(path)
    stem = posixpath.splitext(re.sub(r"\.(?:gz|xz|bz2)$", "", name))[0]
    if folder and _NAMED_AFTER_A_TOOL.fullmatch(stem):
        return folder
    return unquote(stem)


def named(path: str) -> Entry:
    """Return the entry for a path that the user gave."""
    name = os.path.basename(os.path.abspath(path))
    if not os.path.isdir(path):
        name = host_of(name)
    return Entry(path, name, is_named=True)


def why_left_out(name: str) -> str | None:
    """Say why a file or folder of this name is not even opened."""
    if name.startswith(".") or name == "__MACOSX":
        return "it is hidden"
    if name.endswith((".json.previous", ".json.gz.previous")):
        return "it is an earlier snapshot, which `collect` kept"
    if must_gather.is_about_the_cluster(name):
        return "it is a log or a listing of must-gather, and no node's evidence"
    return None


def expand(paths: Sequence[str]) -> Listing:
    """List these files and all files below these folders, also behind links. No file is listed twice."""
    listing = Listing()
    entries: dict[str, Entry] = {}
    for path in paths:
        if not os.path.isdir(path) or sosreport_files.is_sosreport(path):
            entries[os.path.realpath(path)] = named(path)
            continue
        inside = _below(path)
        if not inside.entries:
            reasons = [f"{file.path}: {file.reason}" for file in inside.not_read[:5]]
            raise InputError(f"{path}: holds no file to read", *reasons)
        listing.not_read += inside.not_read
        for entry in inside.entries:
            first = entries.setdefault(os.path.realpath(entry.path), entry)
            if first.host != entry.host and not first.is_named:
                listing.not_read.append(NotRead(entry.path, "it is the same file as another that was read"))
    listing.entries = list(entries.values())
    return listing


def _below(top: str) -> Listing:
    listing = Listing()
    visited = {os.path.realpath(top)}

    def unlistable(error: OSError) -> None:
        """Reading the folder as a file then reports the error, as a host that is not assessed."""
        listing.entries.append(Entry(error.filename, os.path.basename(error.filename)))

    for folder, folders, names in os.walk(top, onerror=unlistable, followlinks=True):
        in_must_gather = must_gather.is_must_gather(names)
        subfolders = set(folders)
        folders.clear()
        for name in sorted([*subfolders, *names]):
            path = os.path.join(folder, name)
            if reason := why_left_out(name):
                listing.not_read.append(NotRead(path, reason))
            elif name not in subfolders:
                if os.path.exists(path) and not os.path.isfile(path):
                    listing.not_read.append(NotRead(path, "it is a pipe, a socket or a device"))
                else:
                    listing.entries.append(Entry(path, host_of(os.path.relpath(path, top)), False, in_must_gather))
            elif sosreport_files.is_sosreport(path):
                listing.entries.append(Entry(path, name))
            elif os.path.realpath(path) not in visited:
                visited.add(os.path.realpath(path))
                folders.append(name)
        if len(listing.entries) + len(listing.not_read) + len(visited) > FILE_LIMIT:
            raise InputError(f"{top}: holds more than {FILE_LIMIT} files")
    return listing
