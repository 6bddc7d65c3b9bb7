"""Takes a probe that starts in a container to the node, for `--enter-host` and `--chroot`.

Afterwards the container's Python library is out of reach, and the node may have another one or none at the same
path. So everything is loaded first, and no module is imported from a file afterwards.
"""

import contextlib
import importlib
import importlib.machinery
import os
import sys
from typing import Dict, NamedTuple, Optional

from . import commands

# The modules that the probe imports only when it needs them.
_OWN_LATE_IMPORTS = (".bill", ".power", ".smoke", ".smoke_output")
_LIBRARY_LATE_IMPORTS = ("ctypes", "encodings.utf_8_sig", "ssl", "traceback")
# The mount namespace is last, because /proc may be another one afterwards.
_NAMESPACES = ("cgroup", "ipc", "uts", "net", "mnt")
_ROOTS_ENVIRONMENT = {
    "HOME": "/root",
    "LOGNAME": "root",
    "PATH": ":".join(commands.SYSTEM_FOLDERS),
    "USER": "root",
}
_OS_RELEASE_FILES = ("etc/os-release", "usr/lib/os-release")
_NEEDS = "The container must be privileged, run as root, and share the host's processes (hostPID)"


class Container(NamedTuple):
    """The container that the probe has left. Its Python is the only one that is known to exist."""

    root: int  # a descriptor of its root folder
    environment: Dict[str, str]  # the variables that its Python needs to start

    def return_to(self) -> None:
        """Make the container's root this process's root again. The working directory is left at the node's root."""
        node_root = os.open("/", os.O_RDONLY)
        _change_root(self.root)
        os.fchdir(node_root)


_left: Optional[Container] = None


def container_left() -> Optional[Container]:
    """Return the container that the probe started in, or None if it started on the node."""
    return _left


def enter_namespaces() -> None:
    """Join the namespaces and the root folder of process 1, with root's usual environment. Exit if that fails."""
    try:
        root = os.open("/proc/1/root", os.O_RDONLY)
        if _is_shared("mnt") or _is_sandbox_of_pod():
            sys.exit(f"--enter-host: process 1 is this container's or this pod's, and not the host's. {_NEEDS}")
        if not _has_os_release(root):
            sys.exit(f"--enter-host: process 1 has no os-release file, so it is not the host's. {_NEEDS}")
        _leave_container()
        # This stays open. Otherwise the container's mounts, such as its /dev, go when its last process leaves.
        os.open("/proc/self/ns/mnt", os.O_RDONLY)
        for kind in _NAMESPACES:
            if os.path.exists(f"/proc/self/ns/{kind}") and not _is_shared(kind):
                _join(kind)
        _change_root(root)
    except OSError as error:
        sys.exit(f"--enter-host: cannot enter the host: {error.filename}: {error.strerror}. {_NEEDS}")
    os.close(root)
    os.environ.clear()
    os.environ.update(_ROOTS_ENVIRONMENT)


def enter_folder(folder: str) -> None:
    """Make a folder the root, and stay in the container's namespaces. Exit if that fails."""
    try:
        _leave_container()
        os.chroot(folder)
        os.chdir("/")
    except OSError as error:
        sys.exit(f"--chroot: cannot enter {folder}: {error.strerror}")


def _is_shared(kind: str) -> bool:
    """Say whether process 1 and this process are in the same namespace of this kind."""
    return os.readlink(f"/proc/1/ns/{kind}") == os.readlink(f"/proc/self/ns/{kind}")


def _is_sandbox_of_pod() -> bool:
    """Say whether process 1 only holds a pod's namespaces, as it does with shareProcessNamespace."""
    with open("/proc/1/comm", "rb") as file:
        return file.read().strip() == b"pause"


def _has_os_release(root: int) -> bool:
    for path in _OS_RELEASE_FILES:
        with contextlib.suppress(FileNotFoundError):
            os.lstat(path, dir_fd=root)
            return True
    return False


def _join(kind: str) -> None:
    """Move this process into the namespace of this kind that process 1 is in."""
    try:
        import ctypes
    except ImportError:
        sys.exit("--enter-host: the container's Python lacks ctypes")
    path = f"/proc/1/ns/{kind}"
    with open(path, "rb") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
            number = ctypes.get_errno()
            raise OSError(number, os.strerror(number), path)


def _change_root(folder: int) -> None:
    os.fchdir(folder)
    os.chroot(".")


def _leave_container() -> None:
    """Load all that the probe may need, turn off imports from files, and keep a way back to the container's Python."""
    global _left  # noqa: PLW0603
    for name in _OWN_LATE_IMPORTS:
        importlib.import_module(name, __package__)
    for name in _LIBRARY_LATE_IMPORTS:
        with contextlib.suppress(ImportError):  # whatever needs the module reports that it is missing
            importlib.import_module(name)
    if "ssl" in sys.modules:
        # The first context makes OpenSSL read its settings, which can name libraries to load.
        ssl = sys.modules["ssl"]
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    sys.meta_path.remove(importlib.machinery.PathFinder)

    environment = {}
    if "LD_LIBRARY_PATH" in os.environ:
        environment["LD_LIBRARY_PATH"] = os.environ["LD_LIBRARY_PATH"]
    _left = Container(os.open("/", os.O_RDONLY), environment)
