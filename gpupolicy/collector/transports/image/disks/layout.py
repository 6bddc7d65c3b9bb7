"""Finds a disk's root file system, and joins the others to it as the first boot would."""

from __future__ import annotations

import stat

from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.disks import fstab
from gpupolicy.collector.transports.image.disks.file_systems import FileSystem
from gpupolicy.collector.transports.image.errors import ImageError
from gpupolicy.collector.transports.image.volume_image import Place, UnreadableVolume, VolumeImage, top_of
from gpupolicy.collector.transports.image.workspace import Workspace
from gpupolicy.probe.node import ReadError
from gpupolicy.storage.member_limits import LimitError

# The types of the Discoverable Partitions Specification, for x86-64 and for ARM64 where they differ.
_ROOT_TYPES = ("4f68bce3-e8cd-4db1-96e7-fbcaf984b709", "b921b045-1df0-41c3-af44-4c6f280d3fae")
_TYPES_BY_POINT = {
    "/usr": ("8484680c-9521-48c6-9c11-b0720656f69e", "b0e01050-ee5f-4390-949a-9101b17104e9"),
    "/var": ("4d21b016-b534-45c2-a9fb-5c16e091fd2d",),
    "/var/tmp": ("7ec6f557-3bc5-4aca-b293-16ef5df639d1",),
    "/home": ("933ac7e1-2eb4-4f13-b844-0e14e2aef915",),
    "/srv": ("3b8f8425-20e0-4f3b-907f-1a25a76f98e8",),
    "/boot": ("bc13c2ff-59e6-4262-a352-b275fd6f7172",),
    "/efi": ("c12a7328-f81f-11d2-ba4b-00a0c93ec93b", "ef"),
}
_EMPTY_SLOT = "_empty"  # the label of a partition that waits for an update
# The probe takes a program that it cannot see for one that is not installed, so these must be readable.
_ESSENTIAL_POINTS = ("/etc", "/usr", "/usr/bin", "/usr/sbin", "/usr/local")
# If one of these is missing, the image is not whole, whatever `nofail` says.
_SYSTEM_POINTS = (*_ESSENTIAL_POINTS, *fstab.BOOT_POINTS, "/root", "/var", "/var/lib")


def join(file_systems: list[FileSystem], workspace: Workspace, timeout: float) -> VolumeImage:
    """Return the tree of a disk. Below a file system that is missing or cannot be read, every read fails."""
    root = _find_root(file_systems)
    assert root.volume
    image = VolumeImage(root.volume, workspace, timeout)
    try:
        _Joiner(image, root, file_systems).join()
    except OSError:
        image.raise_failure()
        raise
    return image


def _find_root(file_systems: list[FileSystem]) -> FileSystem:
    candidates = [file_system for file_system in file_systems if _looks_like_root(file_system)]
    if len(candidates) > 1:
        raise ImageError(f"has several root file systems: {', '.join(candidate.name for candidate in candidates)}")
    if candidates:
        return candidates[0]
    for file_system in file_systems:
        if file_system.problem and file_system.has_files:
            raise ImageError(file_system.problem)
    if len(file_systems) == 1 and file_systems[0].volume:
        return file_systems[0]
    raise ImageError("has no root file system: no partition has etc and usr at its top")


def _looks_like_root(file_system: FileSystem) -> bool:
    volume = file_system.volume
    if volume is None:
        return False
    names = volume.names(volume.root)
    return "etc" in names and ("usr" in names or _has_type(file_system, _ROOT_TYPES))


def _has_type(file_system: FileSystem, types: tuple[str, ...]) -> bool:
    partition = file_system.partition
    if partition is None or file_system.subvolume or partition.tags.get("PARTLABEL") == _EMPTY_SLOT:
        return False
    return partition.type in types and not partition.no_auto


class _Joiner:
    """Adds mounts to an image that has only its root."""

    def __init__(self, image: VolumeImage, root: FileSystem, file_systems: list[FileSystem]) -> None:
        self._image = image
        self._root = root
        self._unused = [file_system for file_system in file_systems if file_system is not root]
        self._file_systems = file_systems

    def join(self) -> None:
        lines = self._read_fstab()
        for line in lines:
            if line.point == "/":
                self._check_root_line(line)
            elif not line.is_bind and not self._is_nodes_own_disk(line):
                self._mount(line.point, line.source, self._named_by(line))
        for point, types in _TYPES_BY_POINT.items():
            typed = [file_system for file_system in self._unused if _has_type(file_system, types)]
            if typed:
                self._mount_by_type(point, typed)
        for line in lines:
            if line.is_bind and line.point != "/":
                self._bind(line)
        self._check_no_other_root(lines)

    def _read_fstab(self) -> list[fstab.Line]:
        """Return fstab's lines, with each folder before those inside it."""
        try:
            lines = fstab.parse(self._image.read_if_present("/etc/fstab"))
        except ReadError as error:
            raise ImageError(f"its /etc/fstab {error}") from None
        if len(lines) > limits.PARTITION_LIMIT:
            raise LimitError(f"has more than {limits.PARTITION_LIMIT} mounts in its /etc/fstab")
        return sorted(lines, key=lambda line: line.point.count("/"))

    def _named_by(self, line: fstab.Line) -> list[FileSystem]:
        return [file_system for file_system in self._file_systems if line.names(file_system)]

    def _is_nodes_own_disk(self, line: fstab.Line) -> bool:
        """Say whether a line is for a disk that only a node has, such as its scratch disk."""
        return "nofail" in line.options and line.point not in _SYSTEM_POINTS and not self._named_by(line)

    def _check_root_line(self, line: fstab.Line) -> None:
        named = self._named_by(line)
        if named and not any(file_system is self._root for file_system in named):
            raise ImageError(f"the fstab in {self._root.name} says that the root file system is {named[0].name}")

    def _mount(self, point: str, source: str, named: list[FileSystem]) -> None:
        for file_system in named:
            if file_system in self._unused:
                self._unused.remove(file_system)
        if not named:
            self._mount_unreadable(point, f"{source} is not in the image")
        elif len(named) > 1:
            self._mount_unreadable(point, f"{source} fits both {named[0].name} and {named[1].name}")
        elif named[0].volume is None:
            self._mount_unreadable(point, named[0].problem)
        else:
            self._put(point, top_of(named[0].volume))

    def _mount_by_type(self, point: str, typed: list[FileSystem]) -> None:
        if point == "/efi" and self._is_empty("/boot"):  # systemd prefers /boot for the EFI partition
            point = "/boot"
        if self._image.resolve(point) not in self._image.mounts:
            self._mount(point, f"the partition type for {point}", typed)

    def _bind(self, line: fstab.Line) -> None:
        try:
            source = self._image.place(self._image.resolve(line.source))
        except OSError:
            self._mount_unreadable(line.point, f"{line.source} is not in the image")
        else:
            self._put(line.point, source)

    def _mount_unreadable(self, point: str, reason: str) -> None:
        if point in _ESSENTIAL_POINTS:
            raise ImageError(f"its {point} cannot be read: {reason}")
        self._put(point, top_of(UnreadableVolume(f"{point} cannot be read: {reason}")))

    def _put(self, point: str, place: Place) -> None:
        try:
            point = self._image.resolve(point)
        except OSError:
            self._image.raise_failure()  # otherwise it is inside a mount that cannot be read
        if point != "/":
            self._image.join(point, place)

    def _is_empty(self, point: str) -> bool:
        """Say whether there is an empty folder of the root file system at this path."""
        if point in self._image.mounts or not self._image.exists(point):
            return False
        is_folder = stat.S_ISDIR(self._image.place(self._image.resolve(point)).entry.mode)
        return is_folder and not self._image.listdir(point)

    def _check_no_other_root(self, lines: list[fstab.Line]) -> None:
        """Refuse a disk with an unreadable file system that nothing accounts for. It may be the one that boots."""
        unlocks_a_device = any(line.source.startswith("/dev/mapper/") and not self._named_by(line) for line in lines)
        for file_system in self._unused:
            if file_system.volume:
                continue
            may_be_root = file_system.has_files and not (file_system.is_encrypted and unlocks_a_device)
            if may_be_root or _has_type(file_system, _ROOT_TYPES):
                raise ImageError(f"{file_system.problem}, and may be the root file system")
