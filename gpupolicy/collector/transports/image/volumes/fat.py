"""FAT12, FAT16 and FAT32, as on an EFI partition.

It is read here, because mtools finds a file only by its name, which it takes for a pattern.
"""

from __future__ import annotations

import itertools
import stat
import struct
from collections.abc import Iterator
from pathlib import Path

from gpupolicy.collector.transports.image.disks.disk import Span
from gpupolicy.collector.transports.image.errors import cut_short, damaged
from gpupolicy.collector.transports.image.volumes.base import Entry, Volume, implied_folder
from gpupolicy.collector.transports.image.workspace import Workspace

# The bytes in a sector, sectors in a cluster, reserved sectors, number of tables, entries of a fixed root folder,
# sectors in all and in a table as 16 bits, the same as 32 bits, and the first cluster of FAT32's root folder.
_BOOT_SECTOR = struct.Struct("<11xHBHBHHxH8xII4xI")
# The short name, attributes, flags for lower case, upper and lower half of the first cluster, and size.
_RECORD = struct.Struct("<11sBB7xH4xHI")
_FOLDER_BYTES_LIMIT = 65536 * _RECORD.size
_FAT12_CLUSTERS = 4084
_DELETED = 0xE5
_VOLUME_LABEL = 0x08
_FOLDER = 0x10
_LONG_NAME = 0x0F
_LAST_PART = 0x40
_LOWER_BASE = 0x08
_LOWER_EXTENSION = 0x10
_MODE = 0o755  # FAT has no owners or modes. Linux shows these by default


class FatVolume(Volume):
    """An entry's key is its first cluster."""

    def __init__(self, span: Span, workspace: Workspace) -> None:
        self._span = span
        self._workspace = workspace
        fields = _BOOT_SECTOR.unpack(span.read(0, _BOOT_SECTOR.size))
        sector, cluster_sectors, reserved, tables, root_records, total16, table16, total32, table32, root = fields
        self._cluster_size: int = sector * cluster_sectors
        if not self._cluster_size:
            raise damaged("its boot sector is not valid")
        size = (total16 or total32) * sector
        if size > span.size:
            raise cut_short()
        self._table = span.part(reserved * sector, (table16 or table32) * sector)
        root_start = reserved * sector + tables * self._table.size
        self._fixed_root = span.part(root_start, root_records * _RECORD.size)
        self._data_start = root_start + (self._fixed_root.size + sector - 1) // sector * sector
        self._clusters = (size - self._data_start) // self._cluster_size
        if not table16:
            self._bits = 32
            self.root = implied_folder(root)
            return
        self._bits = 16
        if self._clusters <= _FAT12_CLUSTERS:
            self._bits = 12
        self.root = implied_folder()

    def child(self, folder: Entry, name: str) -> Entry | None:
        """Return what has this name in a folder, in upper or lower case."""
        for stored in self.names(folder):
            if stored.lower() == name.lower():
                return super().child(folder, stored)
        return None

    def list_folder(self, folder: Entry) -> list[tuple[str, Entry]]:
        """Read a folder."""
        if folder.key is None:
            return list(_entries(self._fixed_root.read(0, self._fixed_root.size)))
        records = b"".join(self._chain(folder.key, _FOLDER_BYTES_LIMIT))
        if folder is not self.root and not records.startswith(b".  "):
            raise damaged("a folder does not start with its own entry")
        return list(_entries(records))

    def copy(self, file: Entry) -> Path:
        """Copy a file to the workspace."""
        self._workspace.count_copy(file.size)
        return self._workspace.save(self._content(file))

    def _content(self, file: Entry) -> Iterator[bytes]:
        left = file.size
        if not left:
            return
        for cluster in self._chain(file.key, file.size):
            yield cluster[:left]
            left -= len(cluster)

    def _chain(self, cluster: int, size_limit: int) -> Iterator[bytes]:
        """Yield the clusters of a file or a folder."""
        end_mark = (1 << min(self._bits, 28)) - 8
        for count in itertools.count():
            if cluster >= end_mark:
                return
            if not 2 <= cluster < self._clusters + 2 or count * self._cluster_size >= size_limit:
                raise damaged("a chain of clusters is broken")
            yield self._span.read(self._data_start + (cluster - 2) * self._cluster_size, self._cluster_size)
            cluster = self._next_cluster(cluster)

    def _next_cluster(self, cluster: int) -> int:
        offset, shift = divmod(cluster * self._bits, 8)
        value = int.from_bytes(self._table.read(offset, (self._bits + 7) // 8), "little") >> shift
        return value & ((1 << min(self._bits, 28)) - 1)


def _entries(records: bytes) -> Iterator[tuple[str, Entry]]:
    """Yield a folder's entries. The parts of a long name come before its entry, with the last part first."""
    parts: list[bytes] = []
    for start in range(0, len(records) - _RECORD.size + 1, _RECORD.size):
        record = records[start : start + _RECORD.size]
        short_name, attributes, case, upper, lower, size = _RECORD.unpack(record)
        if record[0] == 0:
            return
        if record[0] == _DELETED:
            parts = []
        elif attributes == _LONG_NAME:
            if record[0] & _LAST_PART:
                parts = []
            parts.append(record)
        elif not attributes & _VOLUME_LABEL:
            name = _long_name(parts, short_name) or _short_name(short_name, case)
            parts = []
            kind = stat.S_IFREG
            if attributes & _FOLDER:
                kind = stat.S_IFDIR
            yield name, Entry(kind | _MODE, size=size, key=upper << 16 | lower)


def _long_name(parts: list[bytes], short_name: bytes) -> str:
    checksum = 0
    for byte in short_name:
        checksum = (((checksum & 1) << 7) + (checksum >> 1) + byte) & 0xFF
    encoded = b""
    for number, part in enumerate(reversed(parts), 1):
        if part[0] & ~_LAST_PART != number or part[13] != checksum:
            raise damaged("a long name does not belong to its file")
        encoded += part[1:11] + part[14:26] + part[28:32]
    return encoded.decode("utf-16-le", "replace").partition("\0")[0]


def _short_name(stored: bytes, case: int) -> str:
    """Turn `GRUB    CFG` into GRUB.CFG, or into grub.cfg if the flags say so."""
    base = stored[:8].decode("cp437").rstrip(" ")
    extension = stored[8:].decode("cp437").rstrip(" ")
    if case & _LOWER_BASE:
        base = base.lower()
    if case & _LOWER_EXTENSION:
        extension = extension.lower()
    if extension:
        return f"{base}.{extension}"
    return base
