"""A disk's partitions, from sfdisk, and what is in each, from blkid."""

from __future__ import annotations

import json
import os
import re
import struct
from dataclasses import dataclass, field
from typing import Any

from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.disks.disk import Span
from gpupolicy.collector.transports.image.errors import ImageError, damaged
from gpupolicy.collector.transports.image.workspace import Outcome, Workspace, tool_failure
from gpupolicy.storage.member_limits import LimitError

BOOT_SIGNATURE = b"\x55\xaa"
_SECTOR = 512
_EXTENDED_TYPES = ("5", "f", "85")
_PROTECTIVE_TYPE = "ee"
_TABLE_BYTES = 1 << 20  # a GPT is at both ends of the disk
_SIGNATURE_BYTES = 2 << 20  # blkid looks at both ends of a partition
_NOTHING_FOUND = 2  # an exit status of blkid
_NEXT_RECORD = struct.Struct("<466xB3xI")  # the type and the start of an extended boot record's second entry


@dataclass
class Partition:
    """A partition, or a disk that has no table. `tags` are fstab's names for it: UUID, LABEL, PARTUUID, PARTLABEL."""

    number: int  # 0 without a table
    span: Span
    type: str = ""  # a GUID, or MBR's hexadecimal number
    no_auto: bool = False  # its type must not make it a mount
    content: str = ""  # blkid's TYPE, such as ext4
    tags: dict[str, str] = field(default_factory=dict)


def read_partitions(disk: Span, workspace: Workspace) -> list[Partition]:
    """Return the partitions of a disk that has a table."""
    table = _read_table(disk, workspace)
    for row in table.get("partitions", []):
        if row["type"] in _EXTENDED_TYPES:
            _check_logical_partitions(disk.part(row["start"] * _SECTOR, row["size"] * _SECTOR))
            table = _read_table(disk, workspace)
            break
    rows = table.get("partitions", [])
    if len(rows) > limits.PARTITION_LIMIT:
        raise _too_many_partitions()

    partitions = []
    sector = table.get("sectorsize", _SECTOR)
    for row in rows:
        if row["type"] == _PROTECTIVE_TYPE:
            raise ImageError("is cut short or damaged: its GPT is not valid for a disk of this size")
        if row["type"] in _EXTENDED_TYPES:
            continue
        number = int(re.findall(r"\d+", row["node"])[-1])  # disk0p15
        partition = Partition(number, disk.part(row["start"] * sector, row["size"] * sector), row["type"].lower())
        partition.no_auto = "63" in re.findall(r"\d+", row.get("attrs", ""))  # GUID:60,63
        partition.tags["PARTUUID"] = row.get("uuid") or f"{table.get('id', '').removeprefix('0x')}-{number:02x}"
        partition.tags["PARTLABEL"] = row.get("name", "")
        identify(partition, workspace)
        partitions.append(partition)
    return partitions


def identify(partition: Partition, workspace: Workspace) -> None:
    """Fill in a partition's content, UUID and label, from lines such as `ID_FS_LABEL_ENC=my\\x20root`."""
    span = partition.span
    span.load_ends(_SIGNATURE_BYTES)
    outcome = Outcome()
    argv = ["blkid", "-p", "-o", "udev", "-O", str(span.offset), "-S", str(span.size), span.disk.path.name]
    output = workspace.output(argv, outcome)
    if outcome.status not in (0, _NOTHING_FOUND):
        raise tool_failure("blkid", outcome.messages or "a partition has the signatures of several file systems")
    values = {}
    for line in output.splitlines():
        key, _, value = line.partition(b"=")
        values[key] = os.fsdecode(re.sub(rb"\\x([0-9a-f]{2})", lambda code: bytes([int(code[1], 16)]), value))
    partition.content = values.get(b"ID_FS_TYPE", "")
    partition.tags["UUID"] = values.get(b"ID_FS_UUID_ENC", "")
    partition.tags["LABEL"] = values.get(b"ID_FS_LABEL_ENC", "")


def _read_table(disk: Span, workspace: Workspace) -> dict[str, Any]:
    disk.load_ends(_TABLE_BYTES)
    if disk.start(4104)[4096:] == b"EFI PART":
        raise ImageError("is a disk with sectors of 4,096 bytes, which is not read")
    output = workspace.output(["sfdisk", "--json", disk.disk.path.name]).decode(errors="replace")
    try:
        # sfdisk may print a warning before the document.
        return dict(json.loads(output[output.index("{") :], strict=False)["partitiontable"])
    except (ValueError, KeyError):
        raise damaged("its partition table cannot be read") from None


def _check_logical_partitions(extended: Span) -> None:
    """Read the chain of extended boot records. sfdisk needs them loaded, and takes a broken one for the end."""
    offset = 0
    for _ in range(limits.PARTITION_LIMIT):
        record = extended.read(offset, _SECTOR)
        if not record.endswith(BOOT_SIGNATURE):
            raise damaged("the chain of its logical partitions is broken")
        next_type, next_sector = _NEXT_RECORD.unpack_from(record)
        if not next_type:
            return
        offset = next_sector * _SECTOR
    raise _too_many_partitions()


def _too_many_partitions() -> LimitError:
    return LimitError(f"has more than {limits.PARTITION_LIMIT} partitions")
