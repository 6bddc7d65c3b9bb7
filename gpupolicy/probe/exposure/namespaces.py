"""Enters a process's network namespace, and reads files as that process sees them.

Each step changes only the calling thread, so call these functions in a thread of their own.
"""

import contextlib
import errno
import os
import stat
from typing import Any, Iterator, List, Tuple

from ..node import ReadError
from .processes import Process

_FILE_LIMIT = 1 << 16
_MAX_PATH_STEPS = 256
_O_PATH = getattr(os, "O_PATH", 0o10000000)
_CLONE_NEWNET = 0x40000000


def _call_libc(name: str, *arguments: int) -> Tuple[int, int]:
    """Call a C function that Python 3.6 does not offer, and return its result and errno."""
    try:
        import ctypes
    except ImportError:
        raise ReadError("failed", "the node's Python lacks ctypes") from None
    function: Any = getattr(ctypes.CDLL(None, use_errno=True), name)
    return function(*arguments), ctypes.get_errno()


def enter_network(resident: Process) -> None:
    """Move the thread into a process's network namespace. Its new sockets will be in there."""
    with open(f"{resident.folder}/ns/net", "rb") as namespace:
        identity = f"net:[{os.fstat(namespace.fileno()).st_ino}]"
        if identity != resident.namespace:
            raise ReadError("failed", "its process has left the network namespace")
        if identity == os.readlink("/proc/self/ns/net"):
            return
        result, error_number = _call_libc("setns", namespace.fileno(), _CLONE_NEWNET)
        if result:
            raise OSError(error_number, os.strerror(error_number))


@contextlib.contextmanager
def _as_user_of(process: Process) -> Iterator[None]:
    """Open files as the process's user, and not as root.

    Then nothing is opened that the user could not open, and a home on NFS that refuses root opens.
    """
    if os.geteuid() != 0 or process.uid == 0:
        yield
        return
    _call_libc("setfsgid", process.gid)
    _call_libc("setfsuid", process.uid)
    try:
        yield
    finally:
        _call_libc("setfsuid", 0)
        _call_libc("setfsgid", os.getegid())


def _absolute(process: Process, path: str) -> str:
    """Return the path from the process's root. A relative path starts at its working directory."""
    if path.startswith("/"):
        return path
    root = os.readlink(f"{process.folder}/root").rstrip("/")
    folder = os.readlink(f"{process.folder}/cwd").rstrip("/")
    if folder.startswith(root):
        folder = folder[len(root) :]
    return f"{folder}/{path}"


def _names_in(path: str) -> List[str]:
    return [name for name in path.split("/") if name not in ("", ".")]


@contextlib.contextmanager
def path_handles(process: Process, path: str) -> Iterator[List[int]]:
    """Give a handle for the process's root and for each name down to the path, as its user.

    A handle opens nothing. Links on the way are followed as if the process's root were the root,
    so no link leads outside it. The last name is not followed.
    """
    names = _names_in(_absolute(process, path))
    handles = [os.open(f"{process.folder}/root", _O_PATH)]
    try:
        with _as_user_of(process):
            _walk(names, handles)
            yield handles
    finally:
        for handle in handles:
            os.close(handle)


def _walk(names: List[str], handles: List[int]) -> None:
    """Go down the names from the root's handle, and keep in `handles` those of the way so far."""
    for _ in range(_MAX_PATH_STEPS):
        if not names:
            return
        name = names.pop(0)
        folder = handles[-1]
        if name == "..":
            if len(handles) > 1:  # nothing is above the root
                os.close(handles.pop())
        elif names and stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode):
            target = os.readlink(name, dir_fd=folder)
            names = _names_in(target) + names
            if target.startswith("/"):
                while len(handles) > 1:
                    os.close(handles.pop())
        else:
            handles.append(os.open(name, _O_PATH | os.O_NOFOLLOW, dir_fd=folder))
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))


def read(process: Process, path: str) -> str:
    """Return the text of a small regular file that the process could read itself.

    Anything else reads as empty, and is not opened.
    """
    with contextlib.suppress(OSError, ValueError), path_handles(process, path) as handles:
        info = os.fstat(handles[-1])
        if stat.S_ISREG(info.st_mode) and 0 < info.st_size <= _FILE_LIMIT:
            descriptor = os.open(f"/proc/self/fd/{handles[-1]}", os.O_RDONLY | os.O_NONBLOCK)
            with open(descriptor, "rb", buffering=0) as file:
                data = file.read(_FILE_LIMIT) or b""
            return data.decode("utf-8", "replace")
    return ""
