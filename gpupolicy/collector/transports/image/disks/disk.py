"""The bytes of an image's file, and a range of them."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpupolicy.collector.transports.image.errors import cut_short

CHUNK = 1 << 20


class Disk:
    """A file that is read as it is. For a tool, `path` must be in the workspace, where it has a plain name."""

    is_loaded_on_demand = False

    def __init__(self, path: Path) -> None:
        self.path = path
        with open(path, "rb") as file:
            self.size = file.seek(0, os.SEEK_END)  # a block device has no size in stat

    def load(self, offset: int, size: int) -> bool:
        """Make sure that the file at `path` has this range. Say whether any of it was missing."""
        return False

    def whole(self) -> Span:
        """Return all of the disk as a range."""
        return Span(self, 0, self.size)


@dataclass(frozen=True)
class Span:
    """A range of a disk, such as a partition. The offsets that its methods take are from its own start."""

    disk: Disk
    offset: int
    size: int

    def part(self, offset: int, size: int) -> Span:
        """Return a range inside this one."""
        if offset < 0 or size < 0 or offset + size > self.size:
            raise cut_short()
        return Span(self.disk, self.offset + offset, size)

    def load(self) -> bool:
        """Make sure that a tool can read the range. Say whether any of it was missing."""
        return self.disk.load(self.offset, self.size)

    def load_ends(self, size: int) -> None:
        """Make sure that a tool can read so many bytes at each end."""
        size = min(size, self.size)
        self.part(0, size).load()
        self.part(self.size - size, size).load()

    def chunks(self) -> Iterator[bytes]:
        """Yield the bytes in pieces."""
        self.load()
        with open(self.disk.path, "rb", buffering=0) as file:
            file.seek(self.offset)
            left = self.size
            while left:
                chunk = file.read(min(left, CHUNK))
                if not chunk:
                    raise cut_short()
                left -= len(chunk)
                yield chunk

    def read(self, offset: int, size: int) -> bytes:
        """Return exactly these bytes."""
        return b"".join(self.part(offset, size).chunks())

    def start(self, size: int) -> bytes:
        """Return the first bytes, or all if there are fewer."""
        return self.read(0, min(size, self.size))
