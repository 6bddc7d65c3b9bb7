"""The members of a cpio archive, or of several in a row, as in an initramfs.

It is read here, because cpio and bsdtar stop without a word at the end of the first archive.
"""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from gpupolicy.collector.transports.image.archives import streams
from gpupolicy.collector.transports.image.archives.member import Member
from gpupolicy.collector.transports.image.archives.streams import Reader
from gpupolicy.collector.transports.image.errors import cut_short, damaged
from gpupolicy.collector.transports.image.workspace import Workspace
from gpupolicy.storage.member_limits import PATH_LIMIT, LimitError, check_link_length

_NEWC = b"070701"
_NEWC_WITH_SUM = b"070702"
_ODC = b"070707"
MAGICS = (_NEWC, _NEWC_WITH_SUM, _ODC)
_TRAILER = "TRAILER!!!"
_PART_LIMIT = 100
_NEWC_FIELDS = re.compile(rb"([0-9A-Fa-f]{8})" * 13)
_ODC_FIELDS = re.compile(rb"([0-7]{6})" * 7 + rb"([0-7]{11})([0-7]{6})([0-7]{11})")


@dataclass(frozen=True)
class _Header:
    inode: tuple[int, ...]
    mode: int
    uid: int
    links: int
    size: int
    name_size: int
    name_padding: int = 0
    content_padding: int = 0
    checksum: int | None = None


def members(reader: Reader, workspace: Workspace) -> Iterator[Member]:
    """Yield each member, and read the stream to its end. Each of its archives may be compressed in its own way."""
    for part in range(_PART_LIMIT):
        reader = streams.unpacked(reader, workspace)
        yield from _members_of_one(reader, part)
        if not reader.skip_zeros():
            return
    raise LimitError(f"is more than {_PART_LIMIT} archives in one file")


def _members_of_one(reader: Reader, part: int) -> Iterator[Member]:
    while True:
        header = _read_header(reader)
        if header.name_size > PATH_LIMIT + 1:
            raise LimitError(f"has a path of more than {PATH_LIMIT} characters")
        name = _read(reader, header.name_size)
        if not name.endswith(b"\0"):
            raise damaged("a name has no end")
        reader.skip(header.name_padding)
        member = Member(os.fsdecode(name.partition(b"\0")[0]), header.mode, header.uid)
        if member.path == _TRAILER:
            return

        end = reader.position + header.size + header.content_padding
        if stat.S_ISLNK(header.mode):
            check_link_length(header.size)
            member.target = os.fsdecode(_read(reader, header.size).partition(b"\0")[0])
        elif stat.S_ISREG(header.mode):
            member.size = header.size
            member.content = reader.exactly(header.size)
            if header.checksum is not None:
                member.content = _checked(member.content, header.checksum)
            elif reader.stored:
                member.stored = reader.stored.part(reader.position, header.size)
            if header.links > 1:
                member.inode = (part, *header.inode)
        elif not stat.S_IFMT(header.mode):
            raise damaged("a member is of no known kind")
        yield member
        reader.skip(end - reader.position)


def _checked(content: Iterable[bytes], checksum: int) -> Iterator[bytes]:
    """Yield a file's content, and raise if the sum of its bytes is not the one in its header."""
    total = 0
    for chunk in content:
        total += sum(chunk)
        yield chunk
    if total % (1 << 32) != checksum:
        raise damaged("a file does not match its checksum")


def _read_header(reader: Reader) -> _Header:
    """Read a header, which is `070701` and 13 hexadecimal numbers, or `070707` and 10 octal ones."""
    magic = _read(reader, len(_NEWC))
    if magic in (_NEWC, _NEWC_WITH_SUM) and (fields := _NEWC_FIELDS.fullmatch(_read(reader, 104))):
        numbers = [int(field, 16) for field in fields.groups()]
        inode, mode, uid, _, links, _, size, major, minor, _, _, name_size, checksum = numbers
        header = _Header((major, minor, inode), mode, uid, links, size, name_size, -(110 + name_size) % 4, -size % 4)
        if magic == _NEWC_WITH_SUM:
            return replace(header, checksum=checksum)
        return header
    if magic == _ODC and (fields := _ODC_FIELDS.fullmatch(_read(reader, 70))):
        _, _, mode, uid, _, _, _, _, name_size, size = (int(field, 8) for field in fields.groups())
        # Each name of a file has the content here, and the inode's number may be cut. So they count as separate files.
        return _Header((), mode, uid, 1, size, name_size)
    raise damaged("a header is not valid")


def _read(reader: Reader, size: int) -> bytes:
    data = reader.read(size)
    if len(data) < size:
        raise cut_short()
    return data
