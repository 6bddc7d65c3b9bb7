"""XFS, LVM, btrfs and whatever else libguestfs reads. It boots a small system, which gets the disk read-only."""

from __future__ import annotations

import os
import posixpath
import re
import secrets
import select
import subprocess
from pathlib import Path

from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.disks.disk import Disk
from gpupolicy.collector.transports.image.disks.qcow2 import Qcow2Disk
from gpupolicy.collector.transports.image.errors import ImageError, damaged
from gpupolicy.collector.transports.image.volumes.base import Entry, Volume
from gpupolicy.collector.transports.image.workspace import Workspace, no_answer, tool_failure
from gpupolicy.storage.member_limits import LimitError

_DEVICE = "/dev/sda"
_SUBVOLUME = re.compile(r"btrfssubvolume_id: (\d+)\n.*\n *btrfssubvolume_path: (.*)")
_ERROR = re.compile(rb"(?m)^(?:libguestfs: error|guestfish): .*")


class Appliance:
    """One guestfish, which takes commands until the workspace stops it."""

    def __init__(self, disk: Disk, workspace: Workspace) -> None:
        self.workspace = workspace
        disk_format, path = "raw", disk.path
        if isinstance(disk, Qcow2Disk):
            disk_format, path = "qcow2", disk.stored.disk.path
        argv = ["guestfish", "--ro", "--no-progress-bars", f"--format={disk_format}", "--add", str(path)]
        # For root, guestfish keeps its sockets in /tmp whatever it is told, and only its own exit removes them.
        self._process = workspace.start(argv, subprocess.STDOUT, exit_command=b"exit\n")
        self._end_marker = secrets.token_hex(16)
        try:
            self.call("run")
        except ImageError:
            raise ImageError(
                "needs libguestfs, which did not start; `libguestfs-test-tool` says why."
                " It must be able to read a kernel in this machine's /boot"
            ) from None

    def device_of(self, partition_number: int) -> str:
        """Return the device of a partition, or for 0 of the whole disk."""
        return f"{_DEVICE}{partition_number or ''}"

    def logical_volumes(self) -> list[str]:
        """Return the devices of LVM, such as /dev/rocky/root."""
        return re.findall(r"(?m)^/dev/[^/\s]+/[^/\s]+$", self.text("lvs"))

    def subvolumes(self, device: str) -> list[tuple[str, str]]:
        """Return the id and the path of each subvolume of a btrfs."""
        found = _SUBVOLUME.findall(self.text("btrfs-subvolume-list", device))
        if len(found) > limits.PARTITION_LIMIT:
            raise LimitError(f"has more than {limits.PARTITION_LIMIT} subvolumes")
        return found

    def text(self, command: str, *arguments: str) -> str:
        """Return a command's output without its last line break."""
        return os.fsdecode(self.call(command, *arguments).removesuffix(b"\n"))

    def call(self, command: str, *arguments: str) -> bytes:
        """Run a command, and return its output. Every byte of an argument is escaped, so that it stays text."""
        assert self._process.stdin
        words = [command]
        for argument in arguments:
            words.append('"' + "".join(f"\\x{byte:02x}" for byte in os.fsencode(argument)) + '"')
        # The dash lets guestfish go on after an error.
        script = f"-{' '.join(words)}\necho {self._end_marker}\n".encode()
        try:
            while script:
                script = script[os.write(self._process.stdin.fileno(), script) :]
        except BrokenPipeError:
            raise tool_failure("guestfish", "it ended early") from None
        output = self._read_answer()
        if error := _ERROR.search(output):
            raise tool_failure("guestfish", error[0].decode(errors="replace"))
        return output

    def _read_answer(self) -> bytes:
        assert self._process.stdout
        ending = f"{self._end_marker}\n".encode()
        output = bytearray()
        while not output.endswith(ending):
            readable, _, _ = select.select([self._process.stdout], [], [], limits.TOOL_SILENCE_LIMIT_S)
            if not readable:
                raise no_answer("guestfish")
            chunk = os.read(self._process.stdout.fileno(), 1 << 16)
            if not chunk or len(output) > limits.LISTING_LIMIT:
                raise tool_failure("guestfish", output[-300:].decode(errors="replace") or "it ended early")
            output += chunk
        return bytes(output.removesuffix(ending))


class GuestVolume(Volume):
    """An entry's key is its path inside the appliance."""

    def __init__(self, appliance: Appliance, device: str, options: str = "ro") -> None:
        self._appliance = appliance
        self._names: dict[Entry, set[str]] = {}
        self._entries: dict[str, Entry] = {}
        point = f"/{appliance.workspace.new_path().name}"
        appliance.call("mkmountpoint", point)
        appliance.call("mount-options", options, device, point)
        self.root = self._entry(point)

    def names(self, folder: Entry) -> list[str]:
        """Return the names in a folder."""
        return list(self._names_in(folder))

    def child(self, folder: Entry, name: str) -> Entry | None:
        """Return what has this name in a folder, or None. Each entry costs a call, so it is read only when needed."""
        if name not in self._names_in(folder):
            return None
        return self._entry(posixpath.join(folder.key, name))

    def read_link(self, link: Entry) -> str:
        """Read a link's target."""
        return self._appliance.text("readlink", link.key)

    def copy(self, file: Entry) -> Path:
        """Copy a file to the workspace."""
        self._appliance.workspace.count_copy(file.size)
        copy = self._appliance.workspace.new_path()
        self._appliance.call("download", file.key, str(copy))
        return copy

    def _names_in(self, folder: Entry) -> set[str]:
        if folder.key is None:  # a folder above a mount point, which the file system lacks
            return set()
        if folder not in self._names:
            listing = self._appliance.workspace.new_path()
            self._appliance.call("ls0", folder.key, str(listing))
            if listing.stat().st_size > limits.LISTING_LIMIT:
                raise LimitError(f"has a folder whose names take more than {limits.LISTING_LIMIT >> 20} MiB")
            self._names[folder] = {os.fsdecode(name) for name in listing.read_bytes().split(b"\0") if name}
        return self._names[folder]

    def _entry(self, path: str) -> Entry:
        """Return the entry at a path, from lines such as `st_mode: 33188`."""
        if path not in self._entries:
            fields = dict(re.findall(r"(?m)^st_(mode|uid|size): (\d+)$", self._appliance.text("lstatns", path)))
            if len(fields) != 3:
                raise damaged("guestfish gives no owner, mode or size for a file")
            self._entries[path] = Entry(int(fields["mode"]), int(fields["uid"]), int(fields["size"]), path)
        return self._entries[path]
