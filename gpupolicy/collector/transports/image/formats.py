"""Recognises an image's format by its content, and opens it."""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from typing import Any

from gpupolicy.collector.transports import payload
from gpupolicy.collector.transports.image.archives import container, cpio, streams, tar
from gpupolicy.collector.transports.image.archives.prefetch import Prefetch
from gpupolicy.collector.transports.image.archives.volume import ArchiveVolume
from gpupolicy.collector.transports.image.disks import layout, partitions, qcow2
from gpupolicy.collector.transports.image.disks.disk import Disk, Span
from gpupolicy.collector.transports.image.disks.file_systems import open_file_systems
from gpupolicy.collector.transports.image.errors import ImageError
from gpupolicy.collector.transports.image.file_system import FolderImage, Image
from gpupolicy.collector.transports.image.volume_image import VolumeImage
from gpupolicy.collector.transports.image.volumes import erofs, squashfs
from gpupolicy.collector.transports.image.volumes.base import Volume
from gpupolicy.collector.transports.image.workspace import Workspace

_START_BYTES = 2048
_UNKNOWN = "is damaged, or is not a tar archive, a cpio archive, a raw or qcow2 disk, a squashfs or an erofs"
_OTHER_DISKS = {b"KDMV": "VMDK", b"# Disk Desc": "VMDK", b"vhdxfile": "VHDX", b"conectix": "VHD", b"<<< ": "VDI"}
_BINARY_CPIO = (b"\xc7\x71", b"\x71\xc7")


def open_image(path: str, workspace: Workspace, request: Mapping[str, Any]) -> Image:
    """Return the root file system in a folder or a file."""
    timeout = payload.timeout_of(request)
    prefetch = Prefetch(request)
    image: Image
    if os.path.isdir(path):
        image = FolderImage(path, workspace.folder, timeout)
    else:
        file = _linked_into(workspace, path)
        volume = _open_tree(file, workspace, prefetch)
        if volume is None:
            return _open_disk(file, workspace, timeout)
        image = VolumeImage(volume, workspace, timeout)
        if not isinstance(volume, ArchiveVolume):
            return image
    if container.is_container_image(image.listdir("/")):
        return VolumeImage(container.stack_layers(image, workspace, prefetch), workspace, timeout)
    return image


def _linked_into(workspace: Workspace, path: str) -> Span:
    """Return the file under a plain name. The tools would take `?`, `,` or `:` in its own name for options."""
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode) and not stat.S_ISBLK(mode):
        raise ImageError("is not a file or a folder; an image cannot be read from a pipe")
    link = workspace.new_path()
    link.symlink_to(os.path.realpath(path))
    return Disk(link).whole()


def _open_tree(file: Span, workspace: Workspace, prefetch: Prefetch) -> Volume | None:
    """Open a format that is packed from one tree of files. Return None for any other."""
    start = file.start(_START_BYTES)
    is_plain_tar = tar.is_tar(start)  # it starts with a name, which can look like any magic word
    if not is_plain_tar:
        if start.startswith(squashfs.MAGIC):
            return squashfs.SquashfsVolume(file, workspace)
        if start[erofs.MAGIC_OFFSET :].startswith(erofs.MAGIC):
            return erofs.ErofsVolume(file, workspace)

    def read() -> streams.Reader:
        if is_plain_tar:
            return streams.FileReader(file)
        return streams.unpacked(streams.FileReader(file), workspace)

    reader = read()
    start = reader.peek(_START_BYTES)
    volume = ArchiveVolume(workspace, prefetch)
    if tar.is_tar(start):
        volume.add_archive(lambda: tar.members(read()), keep_link_to_folder=True)
    elif start.startswith(cpio.MAGICS):
        volume.add_archive(lambda: cpio.members(read(), workspace), keep_link_to_folder=False)
    elif start.startswith(_BINARY_CPIO):
        raise ImageError("is a cpio archive in the old binary format, which is not read; write it with `-H newc`")
    elif reader.stored is None:
        raise ImageError("is compressed, and is not a tar or cpio archive; if it is a disk, unpack it first")
    else:
        return None
    return volume


def _open_disk(disk: Span, workspace: Workspace, timeout: float) -> Image:
    start = disk.start(_START_BYTES)
    for magic, name in _OTHER_DISKS.items():
        if start.startswith(magic):
            raise ImageError(f"is a {name} disk, which is not read; convert it with `qemu-img convert -O qcow2`")
    if start.startswith(qcow2.MAGIC):
        disk = qcow2.Qcow2Disk(disk, workspace).whole()
    if disk.size < _START_BYTES:
        raise ImageError(_UNKNOWN)

    whole = partitions.Partition(0, disk)
    partitions.identify(whole, workspace)
    if whole.content == "iso9660":
        raise ImageError("is an ISO image, which is not read; give the squashfs that is inside it")
    if whole.content:
        found = [whole]
    elif disk.read(510, 2) == partitions.BOOT_SIGNATURE:
        found = partitions.read_partitions(disk, workspace)
    else:
        raise ImageError(_UNKNOWN)
    return layout.join(open_file_systems(found, workspace), workspace, timeout)
