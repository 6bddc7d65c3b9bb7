"""ext2, ext3 and ext4, read with debugfs. Its commands name inodes by number, and never hold a file's name."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from gpupolicy.collector.transports.image.disks.disk import Span
from gpupolicy.collector.transports.image.errors import ImageError, cut_short, damaged
from gpupolicy.collector.transports.image.volume_image import UnreadableError
from gpupolicy.collector.transports.image.volumes.base import Entry, Volume
from gpupolicy.collector.transports.image.workspace import Outcome, Workspace, tool_failure

_ROOT_INODE = 2
# The superblock's count of blocks, logarithm of the block size, blocks and inodes in a group, state, size of an
# inode, incompatible features, and the upper half of the count of blocks.
_SUPERBLOCK = struct.Struct("<4xI16xI4xI4xI14xH28xH6xI236xI")
_HAS_ERRORS = 0x2
_NEEDS_RECOVERY = 0x4
_META_GROUPS = 0x10
_64_BIT = 0x80
_ENCRYPTION = 0x10000
_ENCRYPTED_INODE = 0x800
_DESCRIPTOR_BYTES = 64
_FAST_LINK_LIMIT = 60  # a shorter target is inside the inode
_LISTED = re.compile(rb"/(\d+)/([0-7]+)/(-?\d+)/-?\d+/([^/]*)/(\d*)/\n")  # /15/100644/0/0/fstab/143/
_ATTRIBUTE_BLOCK = re.compile(rb"(?m)^File ACL: ([1-9]\d*)")
_MAP = re.compile(rb"(?m)^(?:EXTENTS|BLOCKS):\n(.*)")
_RANGE = re.compile(rb"\):(\d+)(?:-(\d+))?")  # (ETB0):33795, (0-2047):34816-36863
_NOT_AN_ERROR = re.compile(r"debugfs \d|.*catastrophic mode")


class ExtVolume(Volume):
    """On a disk that is loaded on demand, debugfs is first asked which blocks it is going to read."""

    def __init__(self, span: Span, workspace: Workspace) -> None:
        self._span = span
        self._workspace = workspace
        superblock = _SUPERBLOCK.unpack(span.read(1024, _SUPERBLOCK.size))
        blocks, block_shift, group_blocks, group_inodes, state, inode_size, self._features, more_blocks = superblock
        if block_shift > 6 or not group_blocks:
            raise damaged("its superblock is not valid")
        self._block_size: int = 1024 << block_shift
        if self._features & _64_BIT:
            blocks += more_blocks << 32
        if blocks * self._block_size > span.size:
            raise cut_short()
        if self._features & _NEEDS_RECOVERY:
            raise ImageError("was not unmounted, so its journal needs recovery; run e2fsck on a copy")
        if state & _HAS_ERRORS:
            raise damaged("it is marked as having errors; run e2fsck on a copy")
        if span.disk.is_loaded_on_demand:
            self._load_inode_tables(blocks // group_blocks + 1, group_inodes, max(inode_size, 128))
        self.root = dict(self._list(_ROOT_INODE))["."]

    def list_folder(self, folder: Entry) -> list[tuple[str, Entry]]:
        """Read a folder."""
        return self._list(folder.key)

    def read_link(self, link: Entry) -> str:
        """Read a link's target."""
        if link.size >= _FAST_LINK_LIMIT:
            return os.fsdecode(b"".join(self._content(link)))
        _, found, rest = self._output(f"stat <{link.key}>").rpartition(b'\nFast link dest: "')
        if not found or rest[link.size :] != b'"\n':
            raise damaged(f"the link in inode {link.key} cannot be read")
        return os.fsdecode(rest[: link.size])

    def copy(self, file: Entry) -> Path:
        """Copy a file to the workspace."""
        self._workspace.count_copy(file.size)
        return self._workspace.save(self._content(file))

    def _list(self, inode: int) -> list[tuple[str, Entry]]:
        self._prepare(inode)
        listing = self._output(f"ls -p <{inode}>")
        entries = []
        position = 0
        while row := _LISTED.match(listing, position):
            position = row.end()
            number, mode = int(row[1]), int(row[2], 8)
            if not number:  # an unused slot
                continue
            if not mode:
                raise damaged(f"inode {number} is in a folder, but is empty")
            uid = int(row[3]) & 0xFFFFFFFF  # it is printed with a sign
            entries.append((os.fsdecode(row[4]), Entry(mode, uid, int(row[5] or 0), number)))
        if listing[position:].strip() or [name for name, _ in entries[:2]] != [".", ".."]:
            raise damaged(f"the folder in inode {inode} cannot be listed")
        return entries

    def _content(self, file: Entry) -> Iterator[bytes]:
        self._prepare(file.key)
        outcome = Outcome()
        left = file.size
        for chunk in self._workspace.stream(self._argv(f"cat <{file.key}>"), outcome):
            yield chunk[:left]  # data that is inside the inode comes with padding
            left = max(0, left - len(chunk))
        _check(outcome)

    def _prepare(self, inode: int) -> None:
        """Refuse an encrypted inode, and load an inode's blocks. A block of its map can name further ones."""
        if self._features & _ENCRYPTION:
            flags = re.search(rb"Flags: 0x([0-9a-f]+)", self._output(f"stat <{inode}>"))
            if flags and int(flags[1], 16) & _ENCRYPTED_INODE:
                raise UnreadableError("is encrypted")
        was_missing = self._span.disk.is_loaded_on_demand
        while was_missing:
            was_missing = False
            # Errors are expected until the whole map is loaded. The read that follows is checked.
            description = self._workspace.output(self._argv(f"stat <{inode}>"), Outcome())
            for first, last in _blocks_in(description):
                if self._blocks(first, last - first + 1).load():
                    was_missing = True

    def _load_inode_tables(self, groups: int, group_inodes: int, inode_size: int) -> None:
        """Load the descriptors of the groups, and the inode tables of the groups that are in use."""
        if self._features & _META_GROUPS:  # its descriptors are spread over all of it
            self._span.load()
            return
        self._span.part(0, 2 * self._block_size + groups * _DESCRIPTOR_BYTES).load()
        pattern = rb"inode table at (\d+)\s+\d+ free \w+, (\d+) free inode"
        for start, free_inodes in re.findall(pattern, self._output("stats")):
            if int(free_inodes) < group_inodes:
                self._span.part(int(start) * self._block_size, group_inodes * inode_size).load()

    def _blocks(self, first: int, count: int) -> Span:
        return self._span.part(first * self._block_size, count * self._block_size)

    def _argv(self, command: str) -> list[str]:
        # -c leaves the bitmaps unread.
        return ["debugfs", "-c", "-R", command, f"{self._span.disk.path.name}?offset={self._span.offset}"]

    def _output(self, command: str) -> bytes:
        outcome = Outcome()
        output = self._workspace.output(self._argv(command), outcome)
        _check(outcome)
        return output


def _blocks_in(description: bytes) -> Iterator[tuple[int, int]]:
    """Yield the first and the last block of each range that debugfs's `stat` names."""
    if attributes := _ATTRIBUTE_BLOCK.search(description):
        yield int(attributes[1]), int(attributes[1])
    for line in _MAP.findall(description):
        for first, last in _RANGE.findall(line):
            yield int(first), int(last or first)


def _check(outcome: Outcome) -> None:
    """Raise if debugfs printed an error. Its exit status is 0 even then."""
    errors = [line for line in outcome.messages.splitlines() if line and not _NOT_AN_ERROR.match(line)]
    if errors or outcome.status:
        raise tool_failure("debugfs", " ".join(errors) or f"ended with status {outcome.status}")
