"""EROFS. Its folders and uncompressed files are read here, and fsck.erofs unpacks the other files.

An fsck.erofs without `--nid` unpacks only a whole tree, under the image's own names. So it gets a copy of the image
whose root folder holds only the wanted inode.
"""

from __future__ import annotations

import functools
import os
import stat
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.disks.disk import Span
from gpupolicy.collector.transports.image.errors import ImageError, cut_short, damaged
from gpupolicy.collector.transports.image.volumes.base import Entry, Volume
from gpupolicy.collector.transports.image.workspace import Outcome, Workspace
from gpupolicy.storage.member_limits import LimitError

MAGIC_OFFSET = 1024
MAGIC = b"\xe2\xe1\xf5\xe0"
# The compatible features, logarithm of the block size, root's inode, count of blocks, first block of the inodes,
# incompatible features, and count of further devices.
_SUPERBLOCK = struct.Struct("<8xIBxH20xII36xI2xH")
_COMPATIBLE_FEATURES_OFFSET = MAGIC_OFFSET + 8
_HAS_CHECKSUM = 0x1
_KNOWN_FEATURES = 0x7F  # later ones change how inodes are found
# The format, size of the extended attributes, mode, size, first block and owner.
_COMPACT_INODE = struct.Struct("<HHH2xI4xI4xH6x")
_EXTENDED_INODE = struct.Struct("<HHH2xQI4xI36x")
_INODE_SLOT = 32
_PLAIN = 0
_INLINE_TAIL = 2
_RECORD = struct.Struct("<QHBx")  # the inode, where the name starts, and the kind of file
_REGULAR_FILE = 1
_FOLDER = 2
_WANTED_NAME = "file"


@dataclass(frozen=True)
class _Inode:
    number: int
    layout: int
    first_block: int
    tail_offset: int


class ErofsVolume(Volume):
    """An entry's key is its `_Inode`."""

    def __init__(self, span: Span, workspace: Workspace) -> None:
        self._workspace = workspace
        self._copy_of_image: Path | None = None
        fields = _SUPERBLOCK.unpack(span.read(MAGIC_OFFSET, _SUPERBLOCK.size))
        self._compatible_features, block_shift, root, blocks, inode_block, features, devices = fields
        if not 9 <= block_shift <= 16:
            raise damaged("its superblock is not valid")
        if devices or features & ~_KNOWN_FEATURES:
            raise ImageError("is an EROFS with further devices or with new features, which is not read")
        self._block_size: int = 1 << block_shift
        if blocks * self._block_size > span.size:
            raise cut_short()
        self._span = span.part(0, blocks * self._block_size)
        self._inodes_start: int = inode_block * self._block_size
        self.root = self._entry(root)

    def list_folder(self, folder: Entry) -> list[tuple[str, Entry]]:
        """Read a folder."""
        if folder.size > limits.LISTING_LIMIT:
            raise LimitError(f"has a folder whose names take more than {limits.LISTING_LIMIT >> 20} MiB")
        data = b"".join(self._plain_content(folder))
        records: list[tuple[bytes, int]] = []
        for start in range(0, len(data), self._block_size):
            records += _records(data[start : start + self._block_size])
        names = [name for name, _ in records]
        if names != sorted(names) or b".." not in names:
            raise damaged("a folder's names are not in order")
        return [(os.fsdecode(name), self._entry(number)) for name, number in records]

    def read_link(self, link: Entry) -> str:
        """Read a link's target."""
        return os.fsdecode(b"".join(self._plain_content(link)))

    def copy(self, file: Entry) -> Path:
        """Copy a file to the workspace."""
        self._workspace.count_copy(file.size)
        if file.key.layout in (_PLAIN, _INLINE_TAIL):
            return self._workspace.save(self._plain_content(file))
        unpacked = self._workspace.new_path()
        argv = ["fsck.erofs", f"--extract={unpacked.name}", "--no-preserve"]
        if self._tool_takes_an_inode:
            self._span.load()
            argv += [f"--nid={file.key.number}", f"--offset={self._span.offset}", self._span.disk.path.name]
        else:
            argv.append(self._image_with_only(file.key.number).name)
            unpacked /= _WANTED_NAME
        self._workspace.output(argv)
        if not unpacked.is_file():
            raise damaged("fsck.erofs did not unpack a file")
        unpacked.chmod(0o600)
        return unpacked

    @functools.cached_property
    def _tool_takes_an_inode(self) -> bool:
        return b"--nid" in self._workspace.output(["fsck.erofs", "--help"], Outcome())

    def _entry(self, number: int) -> Entry:
        offset = self._inodes_start + number * _INODE_SLOT
        shape = _COMPACT_INODE
        if self._span.read(offset, 1)[0] & 1:
            shape = _EXTENDED_INODE
        format_bits, attribute_count, mode, size, first_block, uid = shape.unpack(self._span.read(offset, shape.size))
        if not stat.S_IFMT(mode):
            raise damaged(f"inode {number} is in a folder, but is empty")
        tail_offset = offset + shape.size
        if attribute_count:
            tail_offset += 12 + 4 * (attribute_count - 1)
        return Entry(mode, uid, size, _Inode(number, format_bits >> 1 & 7, first_block, tail_offset))

    def _plain_content(self, entry: Entry) -> Iterator[bytes]:
        """Yield what is stored without compression. The last block may follow the inode."""
        inode = entry.key
        if inode.layout not in (_PLAIN, _INLINE_TAIL):
            raise ImageError("is an EROFS with compressed folders or links, which is not read")
        in_blocks = entry.size
        if inode.layout == _INLINE_TAIL and entry.size:
            in_blocks = (entry.size - 1) // self._block_size * self._block_size
        if in_blocks:
            yield from self._span.part(inode.first_block * self._block_size, in_blocks).chunks()
        if entry.size > in_blocks:
            yield self._span.read(inode.tail_offset, entry.size - in_blocks)

    def _image_with_only(self, number: int) -> Path:
        """Return the copy of the image, with a new root folder in a block after its end."""
        if self._copy_of_image is None:
            self._copy_of_image = self._workspace.save(self._span.chunks())
        root = self.root.key.number
        listing = _folder_block([(".", root, _FOLDER), ("..", root, _FOLDER), (_WANTED_NAME, number, _REGULAR_FILE)])
        root_inode = _COMPACT_INODE.pack(
            0, 0, stat.S_IFDIR | 0o700, len(listing), self._span.size // self._block_size, 0
        )
        changes = {
            _COMPATIBLE_FEATURES_OFFSET: struct.pack("<I", self._compatible_features & ~_HAS_CHECKSUM),
            self._inodes_start + root * _INODE_SLOT: root_inode,
            self._span.size: listing.ljust(self._block_size, b"\0"),
        }
        with open(self._copy_of_image, "r+b") as file:
            for offset, data in changes.items():
                file.seek(offset)
                file.write(data)
        return self._copy_of_image


def _records(block: bytes) -> list[tuple[bytes, int]]:
    """Return the names and inodes in one block of a folder. The records come first, and then the names."""
    names_start = int.from_bytes(block[8:10], "little")
    if not 0 < names_start < len(block) or names_start % _RECORD.size:
        raise damaged("a folder's block is not valid")
    records = list(_RECORD.iter_unpack(block[:names_start]))
    ends = [start for _, start, _ in records[1:]] + [len(block)]
    found = []
    for (number, start, _), end in zip(records, ends, strict=True):
        found.append((block[start:end].rstrip(b"\0"), number))
    return found


def _folder_block(entries: list[tuple[str, int, int]]) -> bytes:
    records = b""
    names = b""
    for name, number, kind in entries:
        records += _RECORD.pack(number, len(entries) * _RECORD.size + len(names), kind)
        names += name.encode()
    return records + names
