"""The lines of an image's /etc/fstab that put files of a disk somewhere."""

from __future__ import annotations

import posixpath
import re
from dataclasses import dataclass

from gpupolicy.collector.transports.image.disks.file_systems import FileSystem

BOOT_POINTS = ("/boot", "/efi", "/boot/efi")
_TAG = re.compile(r"""(UUID|LABEL|PARTUUID|PARTLABEL)=["']?(.+?)["']?""")
_TAG_LINK = re.compile(r"/dev/disk/by-(uuid|label|partuuid|partlabel)/(.+)")
_FIRST_DISK = re.compile(r"/dev/(?:(?:sd|vd|xvd|hd)a|nvme0n1p|mmcblk0p)(\d+)")


@dataclass(frozen=True)
class Line:
    """A line such as `LABEL=BOOT /boot ext4 defaults 0 2`."""

    source: str
    point: str
    options: tuple[str, ...]

    @property
    def is_bind(self) -> bool:
        """Whether the source is another folder."""
        return "bind" in self.options or "rbind" in self.options

    def names(self, file_system: FileSystem) -> bool:
        """Say whether the line's source is this file system."""
        if not self._chooses_subvolume_of(file_system):
            return False
        if tag := _TAG.fullmatch(self.source) or _TAG_LINK.fullmatch(self.source):
            key = tag[1].upper()
            value = file_system.tags.get(key, "")
            if key.endswith("UUID"):
                return value.lower() == tag[2].lower()
            return value == tag[2].replace(r"\x20", " ")
        if (device := _FIRST_DISK.fullmatch(self.source)) and file_system.partition:
            return str(file_system.partition.number) == device[1]
        return self.source in file_system.devices

    def _chooses_subvolume_of(self, file_system: FileSystem) -> bool:
        for option in self.options:
            key, _, value = option.partition("=")
            if key in ("subvol", "subvolid"):
                return f"{key}={value.strip('/')}" in file_system.subvolume
        return not file_system.subvolume


def parse(text: str) -> list[Line]:
    """Return the lines for devices and bind mounts. Swap, memory, the network and binds of those are left out."""
    lines = []
    points_outside = ["/dev/", "/proc/", "/run/", "/sys/"]
    for row in text.split("\n"):
        fields = [_unescape(field) for field in row.split()]
        if len(fields) < 2 or not fields[1].startswith("/") or fields[2:3] == ["swap"]:
            continue
        options: tuple[str, ...] = ()
        if len(fields) > 3:
            options = tuple(fields[3].split(","))
        line = Line(fields[0], posixpath.normpath("/" + fields[1].lstrip("/")), options)
        is_local = bool(_TAG.fullmatch(line.source)) or re.match(r"/[^/]", line.source) is not None
        if is_local and _is_used_at_boot(line):
            lines.append(line)
        elif not is_local and line.point != "/":
            points_outside.append(line.point + "/")
    return [line for line in lines if not _binds_from(line, points_outside)]


def _binds_from(line: Line, points: list[str]) -> bool:
    return line.is_bind and f"{line.source}/".startswith(tuple(points))


def _is_used_at_boot(line: Line) -> bool:
    # The firmware and the boot loader read their partitions, even if the system does not mount them.
    return "noauto" not in line.options or "x-systemd.automount" in line.options or line.point in BOOT_POINTS


def _unescape(field: str) -> str:
    r"""Turn `my\040root` into `my root`."""
    return re.sub(r"\\([0-3][0-7]{2})", lambda code: chr(int(code[1], 8)), field)
