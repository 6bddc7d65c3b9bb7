"""The temporary folder of one image, and the tools that run in it. Neither outlives the reading."""

from __future__ import annotations

import contextlib
import itertools
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gpupolicy.collector.transports.image import limits
from gpupolicy.collector.transports.image.errors import ImageError, MissingToolError, damaged, no_room
from gpupolicy.storage.member_limits import LimitError

# Each tool's package, for apt and for dnf.
PACKAGES = {
    "blkid": ("util-linux", "util-linux"),
    "debugfs": ("e2fsprogs", "e2fsprogs"),
    "fsck.erofs": ("erofs-utils", "erofs-utils"),
    "guestfish": ("guestfish libguestfs-xfs", "libguestfs libguestfs-xfs"),
    "lz4": ("lz4", "lz4"),
    "qemu-img": ("qemu-utils", "qemu-img"),
    "rdsquashfs": ("squashfs-tools-ng", "squashfs-tools-ng"),
    "sfdisk": ("fdisk", "util-linux"),
    "unsquashfs": ("squashfs-tools", "squashfs-tools"),
    "zstd": ("zstd", "zstd"),
}
_EXIT_WAIT_S = 5.0
_PIPE_CHUNK = 1 << 16
_MESSAGES_READ = 4096


def find_program(tool: str) -> str | None:
    """Return the path of a tool on this machine. An ordinary user's PATH may lack the folders of system tools."""
    program = shutil.which(tool, path=f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin")
    if program is None:
        return None
    return os.path.abspath(program)


@dataclass
class Outcome:
    """How a tool ended. `messages` is the start of its standard error."""

    status: int = 0
    messages: str = ""


class Workspace:
    """A temporary folder, in which the tools run."""

    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="gpupolicy-")).absolute()
        self._numbers = itertools.count()
        self._copied_bytes = 0
        self._processes: dict[subprocess.Popen[bytes], bytes | None] = {}  # each with its exit command
        self._lock = threading.Lock()
        self._is_stopped = False

    def new_path(self) -> Path:
        """Return an unused path in the folder. Its name is a number, so it is safe in any tool's options."""
        return self.folder / str(next(self._numbers))

    def count_copy(self, size: int) -> None:
        """Count a file that is about to be copied for the probe, and refuse it over the limit."""
        self._copied_bytes += size
        if self._copied_bytes > limits.COPIED_LIMIT:
            raise LimitError(f"the files that the rules need come to more than {limits.COPIED_LIMIT >> 30} GiB")
        self.check_room(size)

    def check_room(self, size: int) -> None:
        """Refuse to fill the device of the folder."""
        if size > shutil.disk_usage(self.folder).free:
            raise no_room()

    def save(self, chunks: Iterable[bytes]) -> Path:
        """Write a new file in the folder, and return its path."""
        path = self.new_path()
        with open(path, "xb") as file:
            for chunk in chunks:
                file.write(chunk)
        return path

    def start(
        self, argv: Sequence[str], stderr: int | IO[bytes], exit_command: bytes | None = None
    ) -> subprocess.Popen[bytes]:
        """Start a tool in a process group of its own, with pipes for its input and output.

        A tool that must clean up after itself has an `exit_command`. It is asked to end before it is killed.
        """
        program = find_program(argv[0])
        if program is None:
            apt, dnf = PACKAGES[argv[0]]
            raise MissingToolError(f"needs {argv[0]} on this machine: `apt install {apt}` or `dnf install {dnf}`")
        command = [program, *argv[1:]]
        if exit_command:
            command.insert(0, "nohup")
        temporary = str(self.folder)
        environment = {**os.environ, "LC_ALL": "C", "TMPDIR": temporary, "XDG_RUNTIME_DIR": temporary}
        # libguestfs would leave its own small system in /var/tmp. libvirt would start a qemu that is not our child.
        environment.setdefault("LIBGUESTFS_CACHEDIR", temporary)
        environment.update(LIBGUESTFS_BACKEND="direct", LIBGUESTFS_TMPDIR=temporary)
        with self._lock:
            if self._is_stopped:
                raise ImageError("was not read to its end")
            process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                cwd=self.folder,
                env=environment,
                start_new_session=True,
                bufsize=0,
            )
            self._processes[process] = exit_command
        return process

    def stream(
        self, argv: Sequence[str], outcome: Outcome | None = None, feed: Iterator[bytes] | None = None
    ) -> Iterator[bytes]:
        """Yield a tool's output. If it fails, the image is damaged, unless the caller takes the `outcome`."""
        with tempfile.TemporaryFile(dir=self.folder) as messages:
            process = self.start(argv, messages)
            try:
                yield from _exchange(argv[0], process, feed or iter(()))
                process.wait()
            finally:
                self._stop(process)
                for pipe in (process.stdin, process.stdout):
                    assert pipe
                    pipe.close()
            messages.seek(0)
            text = messages.read(_MESSAGES_READ).decode(errors="replace")
        if outcome is not None:
            outcome.status = process.returncode
            outcome.messages = text
        elif process.returncode:
            raise tool_failure(argv[0], text or f"ended with status {process.returncode}")

    def output(self, argv: Sequence[str], outcome: Outcome | None = None) -> bytes:
        """Return all that `stream` yields."""
        output = bytearray()
        for chunk in self.stream(argv, outcome):
            output += chunk
            if len(output) > limits.LISTING_LIMIT:
                raise LimitError(f"makes {argv[0]} print more than {limits.LISTING_LIMIT >> 20} MiB")
        return bytes(output)

    def stop_tools(self) -> None:
        """Kill every tool, and refuse to start any more."""
        with self._lock:
            self._is_stopped = True
        for process in list(self._processes):
            self._stop(process)

    def close(self) -> None:
        """Kill the tools and remove the folder."""
        self.stop_tools()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _stop(self, process: subprocess.Popen[bytes]) -> None:
        if exit_command := self._processes.get(process):
            _ask_to_exit(process, exit_command)
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._processes.pop(process, None)


def _ask_to_exit(process: subprocess.Popen[bytes], exit_command: bytes) -> None:
    """Send the command, and end the children that the tool may be waiting for. The tool itself ignores SIGHUP."""
    assert process.stdin
    os.set_blocking(process.stdin.fileno(), False)
    with contextlib.suppress(OSError):
        os.write(process.stdin.fileno(), exit_command)
    wait_until = time.monotonic() + _EXIT_WAIT_S
    while process.poll() is None and time.monotonic() < wait_until:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGHUP)
        time.sleep(0.05)


def tool_failure(tool: str, messages: str) -> ImageError:
    """Return the error for a tool that could not read the image."""
    detail = " ".join(messages.split())[:300]
    if "No space left on device" in messages:
        return no_room()
    return damaged(f"{tool} says: {detail}")


def _exchange(tool: str, process: subprocess.Popen[bytes], feed: Iterator[bytes]) -> Iterator[bytes]:
    """Write `feed` to a process, and yield what it prints until it closes its output."""
    assert process.stdin and process.stdout
    os.set_blocking(process.stdin.fileno(), False)
    unsent = memoryview(b"")
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stdin, selectors.EVENT_WRITE)
        while ready := selector.select(limits.TOOL_SILENCE_LIMIT_S):
            for key, _ in ready:
                if key.fileobj is process.stdout:
                    chunk = os.read(key.fd, _PIPE_CHUNK)
                    if not chunk:
                        return
                    yield chunk
                    continue
                unsent = unsent or memoryview(next(feed, b""))
                written = 0
                with contextlib.suppress(BrokenPipeError):
                    written = os.write(key.fd, unsent)
                unsent = unsent[written:]
                if not written:
                    selector.unregister(process.stdin)
                    process.stdin.close()
    raise no_answer(tool)


def no_answer(tool: str) -> ImageError:
    """Return the error for a tool that hangs."""
    return ImageError(f"cannot be read: {tool} did not answer within {limits.TOOL_SILENCE_LIMIT_S} s")
