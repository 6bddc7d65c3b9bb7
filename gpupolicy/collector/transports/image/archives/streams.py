"""Bytes that are read from start to end, and unpacked if they are compressed."""

from __future__ import annotations

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator

from gpupolicy.collector.transports.image.disks.disk import CHUNK, Span
from gpupolicy.collector.transports.image.errors import cut_short, damaged
from gpupolicy.collector.transports.image.workspace import Outcome, Workspace, tool_failure

_XZ_MEMORY_LIMIT = 256 << 20  # `xz -9` needs 65 MiB
_MAGIC_BYTES = 6
_INPUT_CHUNK = 1 << 16


class Reader:
    """Reads pieces of any size from `chunks`. If it has `stored`, its positions are offsets in that range."""

    def __init__(self, chunks: Iterator[bytes], stored: Span | None = None) -> None:
        self.stored = stored
        self.position = 0
        self._chunks = chunks
        self._ahead = memoryview(b"")

    def read_some(self, size: int) -> bytes:
        """Return at most `size` bytes, and none only at the end."""
        if not self._ahead:
            self._ahead = memoryview(next(self._chunks, b""))
        data = bytes(self._ahead[:size])
        self._ahead = self._ahead[size:]
        self.position += len(data)
        return data

    def read(self, size: int) -> bytes:
        """Return `size` bytes, or fewer at the end."""
        pieces = []
        while size and (piece := self.read_some(size)):
            pieces.append(piece)
            size -= len(piece)
        return b"".join(pieces)

    def exactly(self, size: int) -> Iterator[bytes]:
        """Yield `size` bytes in pieces. Raise if the stream ends first."""
        while size:
            piece = self.read_some(min(size, CHUNK))
            if not piece:
                raise cut_short()
            size -= len(piece)
            yield piece

    def skip(self, size: int) -> None:
        """Pass over `size` bytes. Raise if the stream ends first."""
        for _ in self.exactly(size):
            pass

    def put_back(self, data: bytes) -> None:
        """Let the bytes that were just read be read again."""
        self._ahead = memoryview(data + self._ahead)
        self.position -= len(data)

    def peek(self, size: int) -> bytes:
        """Return the next bytes, and leave them to be read again."""
        if len(self._ahead) >= size:
            return bytes(self._ahead[:size])
        data = self.read(size)
        self.put_back(data)
        return data

    def skip_zeros(self) -> bool:
        """Pass over padding, and say whether anything follows it."""
        while piece := self.read_some(_INPUT_CHUNK):
            if piece != bytes(len(piece)):
                self.put_back(piece.lstrip(b"\0"))
                return True
        return False

    def rest(self) -> Iterator[bytes]:
        """Yield all that is left."""
        while piece := self.read_some(CHUNK):
            yield piece


class FileReader(Reader):
    """Reads a range of a file, and skips without reading."""

    def __init__(self, span: Span) -> None:
        super().__init__(span.chunks(), span)
        self._span = span

    def skip(self, size: int) -> None:
        """Pass over `size` bytes. Raise if the range ends first."""
        if size <= len(self._ahead) + CHUNK:
            super().skip(size)
            return
        self.position += size
        self._chunks = self._span.part(self.position, self._span.size - self.position).chunks()
        self._ahead = memoryview(b"")


def _gzip(packed: Reader, workspace: Workspace) -> Iterator[bytes]:
    unpacker = zlib.decompressobj(wbits=31)
    while not unpacker.eof:
        data = unpacker.unconsumed_tail or packed.read_some(_INPUT_CHUNK)
        if piece := unpacker.decompress(data, CHUNK):
            yield piece
        elif not data and not unpacker.eof:
            raise cut_short()
    packed.put_back(unpacker.unused_data)


def _with_unpacker(packed: Reader, unpacker: lzma.LZMADecompressor | bz2.BZ2Decompressor) -> Iterator[bytes]:
    while not unpacker.eof:
        data = b""
        if unpacker.needs_input:
            data = packed.read_some(_INPUT_CHUNK)
            if not data:
                raise cut_short()
        try:
            piece = unpacker.decompress(data, CHUNK)
        except OSError as error:  # bz2's kind of error
            raise damaged(error) from None
        if piece:
            yield piece
    packed.put_back(unpacker.unused_data)


def _xz(packed: Reader, workspace: Workspace) -> Iterator[bytes]:
    return _with_unpacker(packed, lzma.LZMADecompressor(memlimit=_XZ_MEMORY_LIMIT))


def _bzip2(packed: Reader, workspace: Workspace) -> Iterator[bytes]:
    return _with_unpacker(packed, bz2.BZ2Decompressor())


def _with_tool(tool: str, packed: Reader, workspace: Workspace) -> Iterator[bytes]:
    """Give all the rest to a tool. Whatever it warns of, such as data that it leaves out, is an error."""
    outcome = Outcome()
    yield from workspace.stream([tool, "-d", "-c"], outcome, packed.rest())
    if "premature end" in outcome.messages:
        raise cut_short()
    if outcome.status or outcome.messages.strip():
        raise tool_failure(tool, outcome.messages or f"ended with status {outcome.status}")


def _zstd(packed: Reader, workspace: Workspace) -> Iterator[bytes]:
    return _with_tool("zstd", packed, workspace)


def _lz4(packed: Reader, workspace: Workspace) -> Iterator[bytes]:
    return _with_tool("lz4", packed, workspace)


_Unpacker = Callable[[Reader, Workspace], Iterator[bytes]]
_UNPACKERS: dict[bytes, _Unpacker] = {
    b"\x1f\x8b": _gzip,
    b"\xfd7zXZ\0": _xz,
    b"\x5d\0\0": _xz,  # the older .lzma
    b"BZh": _bzip2,
    b"\x28\xb5\x2f\xfd": _zstd,
    b"\x50\x2a\x4d\x18": _zstd,  # pzstd starts with a frame that is skipped
    b"\x04\x22\x4d\x18": _lz4,
    b"\x02\x21\x4c\x18": _lz4,  # the older format, which the kernel reads
}


def _unpacker_for(reader: Reader) -> _Unpacker | None:
    start = reader.peek(_MAGIC_BYTES)
    for magic, unpacker in _UNPACKERS.items():
        if start.startswith(magic):
            return unpacker
    return None


def is_compressed(reader: Reader) -> bool:
    """Say whether the next bytes start compressed data."""
    return _unpacker_for(reader) is not None


def unpacked(reader: Reader, workspace: Workspace) -> Reader:
    """Return a reader of the unpacked bytes, or the same reader if they are not compressed."""
    if not is_compressed(reader):
        return reader
    return Reader(_unpacked_parts(reader, workspace))


def _unpacked_parts(packed: Reader, workspace: Workspace) -> Iterator[bytes]:
    """Yield each compressed part in turn, and then anything else as it is."""
    try:
        while packed.skip_zeros() and (unpacker := _unpacker_for(packed)):
            yield from unpacker(packed, workspace)
    except (zlib.error, lzma.LZMAError) as error:
        raise damaged(error) from None
    yield from packed.rest()
