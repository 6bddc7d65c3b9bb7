"""The members of a tar archive."""

from __future__ import annotations

import stat
import tarfile
from collections.abc import Iterator

from gpupolicy.collector.transports.image.archives.member import Member
from gpupolicy.collector.transports.image.archives.streams import Reader, is_compressed
from gpupolicy.collector.transports.image.disks.disk import CHUNK
from gpupolicy.collector.transports.image.errors import cut_short, damaged
from gpupolicy.storage.member_limits import TAR_BLOCK, TarReader

_CHECKSUM = slice(148, 156)
_SPECIAL_KINDS = {tarfile.CHRTYPE: stat.S_IFCHR, tarfile.BLKTYPE: stat.S_IFBLK, tarfile.FIFOTYPE: stat.S_IFIFO}


def is_tar(start: bytes) -> bool:
    """Say whether the bytes start with a tar header. The oldest format has no magic word, but has the checksum."""
    if not start[_CHECKSUM].strip(b"\0 "):  # tarfile takes this for 0, which the signed sum of other data can be
        return False
    try:
        tarfile.TarInfo.frombuf(start[:TAR_BLOCK], "utf-8", "surrogateescape")
    except tarfile.HeaderError:
        return False
    return True


def members(reader: Reader, has_digest: bool = False) -> Iterator[Member]:
    """Yield each member, and read the stream to its end.

    If a digest shows that the archive is whole, it may lack its closing blocks, as some container layers do.
    """
    if has_digest and not reader.peek(1):
        return
    archive = TarReader(reader.read, reader.skip)
    try:
        for info in archive.members():
            yield _member(archive, info, reader)
    except tarfile.TarError as error:
        if not reader.peek(1):
            raise cut_short() from None
        raise damaged(error) from None
    if len(archive.last_block) < TAR_BLOCK and not has_digest:
        raise cut_short()
    if archive.last_block.strip(b"\0") or _has_more_members(reader):
        raise damaged("a header is not valid, or it is several archives in one file")


def _has_more_members(reader: Reader) -> bool:
    """Say whether what follows an archive's end can be members. A few bytes, such as a signature, cannot."""
    if not reader.skip_zeros():
        return False
    return is_compressed(reader) or len(reader.read(TAR_BLOCK)) == TAR_BLOCK


def _member(archive: TarReader, info: tarfile.TarInfo, reader: Reader) -> Member:
    member = Member(info.name, info.mode & 0o7777, info.uid)
    if info.isdir() or info.type == b"D":  # the folder of an incremental archive
        member.mode |= stat.S_IFDIR
    elif info.issym():
        member.mode |= stat.S_IFLNK
        member.target = info.linkname
    elif info.islnk():
        member.mode |= stat.S_IFREG
        member.same_as = info.linkname
    elif info.type in _SPECIAL_KINDS:
        member.mode |= _SPECIAL_KINDS[info.type]
    else:
        member.mode |= stat.S_IFREG
        member.size = info.size
        member.content = _content(archive, info)
        if reader.stored and not info.issparse():
            member.stored = reader.stored.part(info.offset_data, info.size)
    return member


def _content(archive: TarReader, info: tarfile.TarInfo) -> Iterator[bytes]:
    file = archive.open(info)
    try:
        while chunk := file.read(CHUNK):
            yield chunk
    except tarfile.TarError:
        raise cut_short() from None
