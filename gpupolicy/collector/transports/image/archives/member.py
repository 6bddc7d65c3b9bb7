"""One member of a tar or cpio archive."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from gpupolicy.collector.transports.image.disks.disk import Span


@dataclass(slots=True)
class Member:
    """Its `content` can be read until the next member is asked for. `mode` includes the kind of file."""

    path: str
    mode: int
    uid: int
    size: int = 0
    content: Iterable[bytes] = ()
    stored: Span | None = None  # the content, if the archive's file has it as it is
    target: str | None = None  # of a symbolic link
    same_as: str | None = None  # tar's hard link: the path of an earlier member
    inode: tuple[int, ...] | None = None  # cpio's hard link: what the members of one file share
