"""Opens the file systems on a disk, each with the reader for its kind."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

from gpupolicy.collector.transports.image.disks.disk import Span
from gpupolicy.collector.transports.image.disks.partitions import Partition
from gpupolicy.collector.transports.image.errors import ImageError, MissingToolError
from gpupolicy.collector.transports.image.volumes.base import Volume
from gpupolicy.collector.transports.image.volumes.erofs import ErofsVolume
from gpupolicy.collector.transports.image.volumes.ext import ExtVolume
from gpupolicy.collector.transports.image.volumes.fat import FatVolume
from gpupolicy.collector.transports.image.volumes.guestfs import Appliance, GuestVolume
from gpupolicy.collector.transports.image.volumes.squashfs import SquashfsVolume
from gpupolicy.collector.transports.image.workspace import Workspace

# By blkid's TYPE. libguestfs gets every other kind.
_READERS: dict[str, Callable[[Span, Workspace], Volume]] = {
    "ext2": ExtVolume,
    "ext3": ExtVolume,
    "ext4": ExtVolume,
    "vfat": FatVolume,
    "squashfs": SquashfsVolume,
    "erofs": ErofsVolume,
}
_WITHOUT_FILES = ("", "swap", "DM_verity_hash", "unknown")
_ENCRYPTED = ("crypto_LUKS", "BitLocker")


@dataclass(eq=False)
class FileSystem:
    """What a line of fstab can name. It has a `volume`, or else a `problem`."""

    name: str  # for messages
    partition: Partition | None = None  # None for a logical volume
    tags: dict[str, str] = field(default_factory=dict)
    devices: tuple[str, ...] = ()  # the paths of a logical volume
    subvolume: tuple[str, ...] = ()  # the options that choose it in a btrfs: subvol=home and subvolid=256
    content: str = ""
    volume: Volume | None = None
    problem: str = ""

    @property
    def is_encrypted(self) -> bool:
        """Whether it needs a key."""
        return self.content in _ENCRYPTED

    @property
    def has_files(self) -> bool:
        """Whether it holds files, even if they cannot be read. Swap space and a BIOS boot partition do not."""
        return self.content not in _WITHOUT_FILES

    def open(self, reader: Callable[[], Volume]) -> None:
        """Set the volume, or the problem."""
        if self.is_encrypted:
            self.problem = f"{self.name} is encrypted"
            return
        if not self.has_files:
            self.problem = f"{self.name} has no file system"
            return
        try:
            volume = reader()
            volume.names(volume.root)
        except MissingToolError:
            raise
        except ImageError as error:
            self.problem = f"{self.name} {error}"
        else:
            self.volume = volume


def open_file_systems(partitions: list[Partition], workspace: Workspace) -> list[FileSystem]:
    """Return the file systems in the partitions, and in their logical volumes."""
    found = []
    for_libguestfs = []
    for partition in partitions:
        if partition.content in (*_READERS, *_WITHOUT_FILES, *_ENCRYPTED):
            found.append(_open_directly(partition, workspace))
        else:
            for_libguestfs.append(partition)
    if for_libguestfs:
        found += _open_with_libguestfs(for_libguestfs, workspace)
    return found


def _of_partition(partition: Partition) -> FileSystem:
    name = "its file system"
    if partition.number:
        name = f"partition {partition.number}"
    return FileSystem(name, partition, partition.tags, content=partition.content)


def _open_directly(partition: Partition, workspace: Workspace) -> FileSystem:
    file_system = _of_partition(partition)
    file_system.open(lambda: _READERS[partition.content](partition.span, workspace))
    return file_system


def _open_with_libguestfs(partitions: list[Partition], workspace: Workspace) -> list[FileSystem]:
    try:
        appliance = Appliance(partitions[0].span.disk, workspace)
    except MissingToolError as error:
        kinds = " and ".join(sorted({partition.content for partition in partitions}))
        raise MissingToolError(f"has {kinds}, and so {error}") from None

    by_device = {}
    for partition in partitions:
        if partition.content != "LVM2_member":
            by_device[appliance.device_of(partition.number)] = _of_partition(partition)
    for device in appliance.logical_volumes():
        by_device[device] = _of_logical_volume(appliance, device)

    found = []
    for device, file_system in by_device.items():
        found += _with_subvolumes(appliance, device, file_system)
    return found


def _of_logical_volume(appliance: Appliance, device: str) -> FileSystem:
    """Describe a device such as /dev/rocky/root, which is also /dev/mapper/rocky-root."""
    _, _, group, volume = device.split("/")
    mapped = f"/dev/mapper/{group.replace('-', '--')}-{volume.replace('-', '--')}"
    file_system = FileSystem(f"logical volume {group}/{volume}", devices=(device, mapped))
    file_system.content = appliance.text("vfs-type", device)
    if file_system.has_files:
        file_system.tags = {"UUID": appliance.text("vfs-uuid", device), "LABEL": appliance.text("vfs-label", device)}
    return file_system


def _with_subvolumes(appliance: Appliance, device: str, whole: FileSystem) -> list[FileSystem]:
    """Open a file system. Return it, and each of its subvolumes."""
    whole.open(lambda: GuestVolume(appliance, device))
    found = [whole]
    if whole.content != "btrfs" or whole.volume is None:
        return found
    for number, path in appliance.subvolumes(device):
        name = f"subvolume {path} of {whole.name}"
        subvolume = (f"subvol={path}", f"subvolid={number}")
        part = FileSystem(name, whole.partition, whole.tags, whole.devices, subvolume, whole.content)
        part.open(functools.partial(GuestVolume, appliance, device, f"ro,subvolid={number}"))
        found.append(part)
    return found
