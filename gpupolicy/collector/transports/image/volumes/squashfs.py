"""SquashFS, read with unsquashfs: one listing of the whole tree, and then each file that is wanted."""

from __future__ import annotations

import os
import re
import secrets
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from gpupolicy.collector.transports.image.disks.disk import Span
from gpupolicy.collector.transports.image.errors import MissingToolError, cut_short, damaged
from gpupolicy.collector.transports.image.volumes.base import Entry, Volume
from gpupolicy.collector.transports.image.volumes.tree import Tree, split
from gpupolicy.collector.transports.image.workspace import Outcome, Workspace, tool_failure
from gpupolicy.storage.member_limits import PATH_LIMIT, LimitError

MAGIC = b"hsqs"
_SUPERBLOCK = struct.Struct("<4xI32xQ")  # the count of inodes, and the bytes used
_SMALL_BUFFERS = ("-processors", "1", "-data-queue", "16", "-frag-queue", "16")
_ROW_LIMIT = 16 * PATH_LIMIT
# What comes before each path: `-rw-r--r-- 0/0    143 2026-01-31 08:10 `. A device has `1,  3` for its size.
_ATTRIBUTES = re.compile(rb"([-dlcbps])([-rwxsStT]{9}) (\d+)/\d+ +(?:(\d+)|\d+, *\d+) \S+ \S+ ")
_KINDS = {
    b"-": stat.S_IFREG,
    b"d": stat.S_IFDIR,
    b"l": stat.S_IFLNK,
    b"c": stat.S_IFCHR,
    b"b": stat.S_IFBLK,
    b"p": stat.S_IFIFO,
    b"s": stat.S_IFSOCK,
}
_SPECIAL_BITS = {2: stat.S_ISUID, 5: stat.S_ISGID, 8: stat.S_ISVTX}  # by the place of their letter
_ARROW = b" -> "


class _OldUnsquashfsError(MissingToolError):
    """unsquashfs lacks an option. Version 4.4 lists a tree, but cannot print a file, so rdsquashfs does that."""


class SquashfsVolume(Volume):
    """A file's key is its path, which unsquashfs gets as one argument and does not take for a pattern."""

    def __init__(self, span: Span, workspace: Workspace) -> None:
        self._span = span
        self._workspace = workspace
        self._for_rdsquashfs: Path | None = None
        inodes, used = _SUPERBLOCK.unpack(span.read(0, _SUPERBLOCK.size))
        if used > span.size:
            raise cut_short()
        span.part(0, used).load()
        tree = Tree()
        listed = 0
        for attributes, rest in self._rows():
            path, entry = _parse_row(attributes, rest)
            tree.count(path, entry.target or "")
            tree.add(split(path), entry)
            listed += 1
        if listed < max(inodes, 1):
            raise damaged(f"only {listed} of its {inodes} files can be listed")
        self.root = tree.root

    def copy(self, file: Entry) -> Path:
        """Copy a file to the workspace."""
        self._workspace.count_copy(file.size)
        if self._for_rdsquashfs is None:
            try:
                return self._workspace.save(self._run(["-no-wildcards", "-cat"], file.key))
            except _OldUnsquashfsError:
                self._for_rdsquashfs = self._span.disk.path
                if self._span.offset:  # rdsquashfs takes no offset
                    self._for_rdsquashfs = self._workspace.save(self._span.chunks())
        argv = ["rdsquashfs", f"--cat={file.key}", self._for_rdsquashfs.name]
        return self._workspace.save(self._workspace.stream(argv))

    def _run(self, options: list[str], *paths: str) -> Iterator[bytes]:
        place = ["-offset", str(self._span.offset), self._span.disk.path.name]
        outcome = Outcome()
        yield from self._workspace.stream(["unsquashfs", *_SMALL_BUFFERS, *options, *place, *paths], outcome)
        if "SYNTAX:" in outcome.messages:
            raise _OldUnsquashfsError("needs unsquashfs of squashfs-tools 4.4 or later on this machine")
        if outcome.status or outcome.messages.strip():
            raise tool_failure("unsquashfs", outcome.messages or f"ended with status {outcome.status}")

    def _rows(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield each row's attributes, and its path with any target.

        A name may hold a line break. So every path is made to start with a random word, which no image can imitate.
        """
        marker = secrets.token_hex(16)
        attributes = None
        unparsed = b""
        for chunk in self._run(["-no-xattrs", "-quiet", "-no-progress", "-llnumeric", "-dest", marker]):
            *pieces, unparsed = (unparsed + chunk).split(marker.encode())
            for piece in pieces:
                rest, _, next_attributes = piece.rpartition(b"\n")
                if attributes is not None:
                    yield attributes, rest
                attributes = next_attributes
            if len(unparsed) > _ROW_LIMIT:
                raise LimitError(f"has a path or a link of more than {PATH_LIMIT} characters")
        if attributes is not None:
            yield attributes, unparsed.removesuffix(b"\n")


def _parse_row(attributes: bytes, rest: bytes) -> tuple[str, Entry]:
    """Return the path and the entry of a row. For a link, `rest` is like `/lib -> usr/lib`."""
    row = _ATTRIBUTES.fullmatch(attributes)
    if not row:
        raise damaged("unsquashfs lists a file of no known kind")
    entry = Entry(_KINDS[row[1]] | _permissions(row[2].decode()), int(row[3]), int(row[4] or 0))
    if stat.S_ISLNK(entry.mode):
        # The size is the target's length, so an arrow inside a name does no harm.
        target_start = len(rest) - entry.size
        if target_start < 0 or not rest[:target_start].endswith(_ARROW):
            raise damaged("a link's target does not have the length that is noted for it")
        entry.target = os.fsdecode(rest[target_start:])
        rest = rest[: target_start - len(_ARROW)]
    entry.key = os.fsdecode(rest)
    return entry.key, entry


def _permissions(letters: str) -> int:
    """Turn rwsr-xr-x into 0o4755."""
    mode = 0
    for place, letter in enumerate(letters):
        if letter in "rwxst":
            mode |= 0o400 >> place
        if letter in "sStT":
            mode |= _SPECIAL_BITS.get(place, 0)
    return mode
