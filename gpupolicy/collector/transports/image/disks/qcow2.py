"""A qcow2 disk. qemu-img converts only the ranges that are read, into a sparse raw file."""

from __future__ import annotations

import itertools
import json
import re
import struct

from gpupolicy.collector.transports.image.disks.disk import Disk, Span
from gpupolicy.collector.transports.image.errors import ImageError, cut_short
from gpupolicy.collector.transports.image.workspace import Outcome, Workspace, tool_failure

MAGIC = b"QFI\xfb"
# The version, the backing file's offset, the disk's size, the method of encryption, and the incompatible features.
_HEADER = struct.Struct(">4xIQ8xQI36xQ")
_EXTERNAL_DATA_FILE = 1 << 2
_PIECE = 2 << 20  # the least that is converted at once
_SIZE_LIMIT = 8 << 40
_ONLY_LEAKS = 3  # an exit status of `qemu-img check`
# { "start": 0, "length": 65536, "depth": 0, "present": true, "zero": false, "data": true, "offset": 327680},
_STORED_RANGE = re.compile(rb'"length": (\d+),[^}]*"data": true,[^}]*"offset": (\d+)')


class Qcow2Disk(Disk):
    """`stored` is the qcow2 file itself."""

    is_loaded_on_demand = True

    def __init__(self, stored: Span, workspace: Workspace) -> None:
        size = _checked_size(stored)
        _check_is_whole(stored, workspace)
        self.stored = stored
        self._workspace = workspace
        self._loaded: set[int] = set()
        raw = workspace.new_path()
        with open(raw, "xb") as file:
            file.truncate(size)
        super().__init__(raw)

    def load(self, offset: int, size: int) -> bool:
        """Convert the pieces of this range that are still missing, and say whether there were any."""
        was_missing = False
        wanted = range(offset // _PIECE, (offset + size + _PIECE - 1) // _PIECE)
        for is_loaded, run in itertools.groupby(wanted, self._loaded.__contains__):
            if not is_loaded:
                pieces = list(run)
                self._convert(pieces[0] * _PIECE, len(pieces) * _PIECE)
                self._loaded.update(pieces)
                was_missing = True
        return was_missing

    def _convert(self, offset: int, size: int) -> None:
        window = f"driver=raw,offset={offset},size={min(size, self.size - offset)}"
        source = f"{window},file.driver=qcow2,file.file.filename={self.stored.disk.path.name}"
        target = f"{window},file.filename={self.path.name}"
        self._workspace.output(["qemu-img", "convert", "-n", "--image-opts", source, "--target-image-opts", target])


def _checked_size(stored: Span) -> int:
    """Return the disk's size. Refuse a header that would make qemu-img open another file."""
    version, backing_file, size, encryption, features = _HEADER.unpack(stored.read(0, _HEADER.size))
    if backing_file:
        raise ImageError("names a backing file, which is not opened; if you trust it, merge them: `qemu-img convert`")
    if version >= 3 and features & _EXTERNAL_DATA_FILE:
        raise ImageError("keeps its data in an external file, which is not opened")
    if encryption:
        raise ImageError("is encrypted")
    if size > _SIZE_LIMIT:
        raise ImageError(f"is a disk of more than {_SIZE_LIMIT >> 40} TiB")
    return int(size - size % 512)


def _check_is_whole(stored: Span, workspace: Workspace) -> None:
    """Refuse a file with broken tables, or one that is cut. qemu reads zeros beyond a file's end, without a word."""
    options = ["-f", "qcow2", "--output=json", stored.disk.path.name]
    outcome = Outcome()
    output = workspace.output(["qemu-img", "check", *options], outcome)
    if "end of the file" in outcome.messages:
        raise cut_short()
    if "lock" in outcome.messages.split():
        raise ImageError("is in use by a virtual machine")
    if outcome.status not in (0, _ONLY_LEAKS):
        raise tool_failure("qemu-img", outcome.messages)
    if json.loads(output).get("image-end-offset", 0) <= stored.size:
        return
    # The last cluster is not whole. That is usual for a table or for compressed data.
    if outcome.status == _ONLY_LEAKS:
        raise cut_short()
    for found in _STORED_RANGE.finditer(workspace.output(["qemu-img", "map", *options])):
        if int(found[1]) + int(found[2]) > stored.size:
            raise cut_short()
