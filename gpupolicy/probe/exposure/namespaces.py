"""Steps into a process's namespaces. Each step changes the calling thread alone, which must be one of its own."""

import contextlib
import errno
import os
import stat
from typing import Any, Iterator, List, Tuple

from ..node import ReadError
from .processes import Process

FILE_LIMIT = 1 << 16
_O_PATH = getattr(os, "O_PATH", 0o10000000)
_CLONE_NEWNET = 0x40000000


def _call(name: str, *arguments: int) -> Tuple[int, int]:
    """The result and errno of a C function that Python 3.6 does not offer."""
    try:
        import ctypes
    except ImportError:
        raise ReadError("failed", "the node's Python lacks ctypes") from None
    function: Any = getattr(ctypes.CDLL(None, use_errno=True), name)
    return function(*arguments), ctypes.get_errno()


def enter_network(resident: Process) -> None:
    """Sockets that the thread makes from here on are in that process's network namespace."""
    with open(resident.folder + "/ns/net", "rb") as namespace:
        identity = "net:[{}]".format(os.fstat(namespace.fileno()).st_ino)
        if identity != resident.namespace:
            raise ReadError("failed", "its process has left the network namespace")
        if identity != os.readlink("/proc/self/ns/net"):
            result, number = _call("setns", namespace.fileno(), _CLONE_NEWNET)
            if result:
                raise OSError(number, os.strerror(number))


@contextlib.contextmanager
def _as_its_user(process: Process) -> Iterator[None]:
    """So that nothing is opened that the user could not open, and that homes on NFS, which refuse root, open."""
    if os.geteuid() or not process.uid:
        yield
        return
    _call("setfsgid", process.gid)
    _call("setfsuid", process.uid)
    try:
        yield
    finally:
        _call("setfsuid", 0)
        _call("setfsgid", os.getegid())


def _absolute(process: Process, path: str) -> str:
    if path.startswith("/"):
        return path
    root, folder = (os.readlink(process.folder + name).rstrip("/") for name in ("/root", "/cwd"))
    return "{}/{}".format(folder[len(root) :] if folder.startswith(root) else folder, path)


@contextlib.contextmanager
def reach(process: Process, path: str) -> Iterator[List[int]]:
    """Handles, which open nothing, of each name from the process's root down to the path.

    Links on the way are followed as if that were the root, so none leads outside it. The last name is not followed.
    """
    rest = [name for name in _absolute(process, path).split("/") if name not in ("", ".")]
    handles = [os.open(process.folder + "/root", _O_PATH)]
    try:
        with _as_its_user(process):
            for _ in range(256):
                if not rest:
                    yield handles
                    return
                name, kept = rest.pop(0), len(handles)
                if name == "..":
                    kept -= 1
                elif rest and stat.S_ISLNK(os.lstat(name, dir_fd=handles[-1]).st_mode):
                    target = os.readlink(name, dir_fd=handles[-1])
                    rest = [part for part in target.split("/") if part not in ("", ".")] + rest
                    kept = 1 if target.startswith("/") else kept
                else:
                    handles.append(os.open(name, _O_PATH | os.O_NOFOLLOW, dir_fd=handles[-1]))
                    kept += 1
                while len(handles) > max(kept, 1):
                    os.close(handles.pop())
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    finally:
        for handle in handles:
            os.close(handle)


def read(process: Process, path: str) -> str:
    """A small regular file that the process could read itself. Anything else reads as empty, and is not opened."""
    with contextlib.suppress(OSError, ValueError), reach(process, path) as handles:
        info = os.fstat(handles[-1])
        if stat.S_ISREG(info.st_mode) and 0 < info.st_size <= FILE_LIMIT:
            with open(os.open("/proc/self/fd/{}".format(handles[-1]), os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as file:
                return (file.read(FILE_LIMIT) or b"").decode("utf-8", "replace")
    return ""
