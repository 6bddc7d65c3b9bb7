"""Reads a node's files, and records for each read its value or the reason why it has none."""

import errno
import fnmatch
import os
import stat
import threading
import time
from typing import Any, Callable, Dict, List, Optional, Sequence, Tuple, TypeVar

T = TypeVar("T")

FILE_LIMIT = 4 << 20
_TURN_S = 0.05  # enough for most readers, and little to lose to one that hangs
_EVIDENCE_KINDS = ("file", "link", "dir", "command", "extract")
_PENDING = {"error": "timeout", "detail": "the read did not return before the deadline"}


class ReadError(Exception):
    """A read gave no value. `reason` is a word of the stored format, such as `truncated`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(detail)
        self.reason = reason


def failure(error: Exception) -> Dict[str, str]:
    """Return the record that stands in the evidence in place of a value."""
    if isinstance(error, ReadError):
        return {"error": error.reason, "detail": str(error)}
    if isinstance(error, OSError):
        if error.errno in (errno.ENOENT, errno.ENOTDIR):
            return {"error": "absent"}
        if error.errno in (errno.EACCES, errno.EPERM):
            return {"error": "denied"}
        return {"error": "failed", "detail": error.strerror or type(error).__name__}
    # The message of a parsing error may quote the file, so only its type is kept.
    return {"error": "malformed", "detail": f"could not be parsed ({type(error).__name__})"}


def fields(text: str, separator: str) -> List[Tuple[str, str]]:
    """Return the key and value of each line that has the separator, such as `State:  S`."""
    pairs = []
    for line in text.splitlines():
        key, found, value = line.partition(separator)
        if found:
            pairs.append((key.strip(), value.strip()))
    return pairs


def first_line(text: str) -> str:
    """Return the first line of a tool's message that is not blank."""
    return text.strip().partition("\n")[0]


def is_pattern(name: str) -> bool:
    """Say whether a file's name has a wildcard, as `card*` and `accel[0-9]` have."""
    return "*" in name or "[" in name


def _matches_any(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns)


def _real_path(path: str) -> str:
    """Return the path with all links resolved.

    The kernel follows sysfs's long chains of links in one call. O_PATH does not open the file.
    """
    try:
        descriptor = os.open(path, os.O_PATH)
        try:
            return os.readlink(f"/proc/self/fd/{descriptor}")
        finally:
            os.close(descriptor)
    except (OSError, AttributeError):  # some builds of Python lack O_PATH
        return os.path.realpath(path)


class Node:
    """The file system under `root`, and the evidence that has been read from it.

    Paths are always given as the node itself would spell them.
    """

    live = True  # False for an image, from which nothing may be run

    def __init__(self, root: str, timeout: float) -> None:
        self.root = os.path.realpath(root).rstrip("/")
        self.timeout = timeout
        self.started = time.gmtime()
        self.deadline = time.monotonic() + timeout
        self.evidence: Dict[str, Dict[str, Any]] = {kind: {} for kind in _EVIDENCE_KINDS}
        self._threads: List[threading.Thread] = []
        self._remembered: Dict[object, Any] = {}

    # What an image overrides.

    def real(self, path: str) -> str:
        """Return where the path is on the machine that runs this code."""
        return self.root + path

    def listdir(self, path: str) -> List[str]:
        """Return the names in a folder, in any order."""
        return os.listdir(self.root + path + "/")

    def size(self, path: str) -> int:
        """Return a file's size in bytes."""
        return os.path.getsize(self.real(path))

    def ownership(self, path: str) -> Tuple[int, int]:
        """Return the id of a file's owner, and the file's mode."""
        info = os.stat(self.real(path))
        return info.st_uid, stat.S_IMODE(info.st_mode)

    def check_present(self, path: str) -> None:
        """Raise unless there is something at the path. A dangling link is enough."""
        os.lstat(self.root + path)

    def resolve(self, path: str) -> str:
        """Return the path with all links resolved."""
        real = _real_path(self.root + path)
        if real.startswith(self.root + "/"):
            return real[len(self.root) :]
        return real

    def reader(self, tool: str) -> Optional[List[str]]:
        """Return the start of a command that reads an image's files in place of its own tool."""
        return None

    # Reads that are not recorded, and that raise on failure.

    def read_bytes(self, path: str, limit: int = FILE_LIMIT) -> bytes:
        """Return the contents of a regular file of at most `limit` bytes."""
        # O_NONBLOCK: a FIFO in a file's place must not stall the probe.
        descriptor = os.open(self.real(path), os.O_RDONLY | os.O_NONBLOCK)
        try:
            is_regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
            if not is_regular and self.resolve(path) != "/dev/null":
                raise ReadError("malformed", "is not a regular file")
            chunks: List[bytes] = []
            size = 0
            while size <= limit:
                chunk = os.read(descriptor, 1 << 16)
                if not chunk:
                    return b"".join(chunks)
                chunks.append(chunk)
                size += len(chunk)
            raise ReadError("truncated", f"is larger than {limit} bytes")
        finally:
            os.close(descriptor)

    def read(self, path: str, limit: int = FILE_LIMIT, encoding: str = "utf-8") -> str:
        """Return a file's text. Bytes that cannot be decoded are replaced."""
        return self.read_bytes(path, limit).decode(encoding, "replace")

    def read_if_present(self, path: str) -> str:
        """Return a file's text, or an empty text if there is no such file."""
        try:
            return self.read(path)
        except (FileNotFoundError, NotADirectoryError):
            return ""

    def exists(self, path: str) -> bool:
        """Say whether the path exists. Unlike os.path.exists, raise if permission is denied."""
        try:
            os.stat(self.real(path))
        except (FileNotFoundError, NotADirectoryError):
            return False
        return True

    def glob(self, pattern: str, strict: bool = True) -> List[str]:
        """Return the paths that match a shell pattern, in order.

        A folder that cannot be listed raises, unless `strict` is off.
        """
        paths = [""]
        for part in pattern.strip("/").split("/"):
            found: List[str] = []
            for folder in paths:
                try:
                    found += self._children(folder, part)
                except (FileNotFoundError, NotADirectoryError):
                    continue
                except OSError:
                    if strict:
                        raise
            paths = found
        return paths

    def _children(self, folder: str, name_or_pattern: str) -> List[str]:
        if is_pattern(name_or_pattern):
            names = fnmatch.filter(self.listdir(folder), name_or_pattern)
            return [f"{folder}/{name}" for name in sorted(names)]
        path = f"{folder}/{name_or_pattern}"
        self.check_present(path)
        return [path]

    def once(self, read: Callable[["Node"], T]) -> T:
        """Return `read(node)`, and keep the value for other readers that need it. A failure is not kept."""
        remembered = self._remembered  # `resume` may replace it meanwhile
        if read not in remembered:
            remembered[read] = read(self)
        value: T = remembered[read]
        return value

    def resume(self, waited_s: float) -> None:
        """Go on after a wait. The readers get that time back, and what `once` has kept is read again."""
        self.deadline += waited_s
        self._remembered = {}

    # Reads that are recorded, and that return None or an empty list on failure.

    def expect(self, kind: str, name: str) -> None:
        """Record a timeout, which stays in the evidence unless a result replaces it."""
        self.evidence[kind].setdefault(name, _PENDING)

    def record(self, kind: str, name: str, read: Callable[[], Any]) -> Any:
        """Call `read`, record its value or its failure, and return the value."""
        self.expect(kind, name)
        try:
            value = read()
        except Exception as error:
            self.evidence[kind][name] = failure(error)
            return None
        self.evidence[kind][name] = value
        return value

    def file(self, path: str, keep: Callable[[str], str] = str) -> Optional[str]:
        """Record and return a file's text. `keep` reduces the text before it is stored."""
        text: Optional[str] = self.record("file", path, lambda: keep(self.read(path)))
        return text

    def files(self, folder: str, names: Sequence[str]) -> None:
        """Record the files with these names in a folder."""
        for name in names:
            self.file(f"{folder}/{name}")

    def link(self, path: str) -> Optional[str]:
        """Record and return where a link leads in the end."""

        def read_target() -> str:
            self.check_present(path)
            return self.resolve(path)

        target: Optional[str] = self.record("link", path, read_target)
        return target

    def names(self, folder: str, *patterns: str) -> List[str]:
        """Record and return the names in a folder. If there are patterns, a name must match one."""

        def list_folder() -> List[str]:
            names = sorted(self.listdir(folder))
            if not patterns:
                return names
            return [name for name in names if _matches_any(name, patterns)]

        return self.record("dir", folder, list_folder) or []

    def folder(self, folder: str, *patterns: str) -> None:
        """Record the names in a folder that match a pattern, and the files with those names."""
        self.files(folder, self.names(folder, *patterns))

    def extract(self, name: str, reduce: Callable[..., Any], *args: Any) -> Any:
        """Record and return `reduce(node, *args)`: a value that is worked out on the node."""
        return self.record("extract", name, lambda: reduce(self, *args))

    # A read from a faulty device can block for ever. So each part of the probe runs in a thread
    # that can be abandoned.

    def start(self, work: Callable[..., None], *args: Any) -> None:
        """Call `work(node, *args)` in a new thread."""
        thread = threading.Thread(target=work, args=(self, *args), daemon=True)
        thread.start()
        self._threads.append(thread)

    def take_turn(self, work: Callable[..., Any], *args: Any) -> None:
        """Do as `start` does, and then wait a moment for the thread to end.

        Use this for a reader of many small files. Threads that read at the same time pass Python's
        lock to each other at every system call, which takes more CPU time than the reading.
        """
        has_ended = threading.Event()

        def work_and_tell(node: Node) -> None:
            work(node, *args)
            has_ended.set()

        self.start(work_and_tell)
        has_ended.wait(_TURN_S)

    def start_extract(self, name: str, reduce: Callable[..., Any], *args: Any) -> None:
        """Call `extract` in a new thread."""
        self.start(Node.extract, name, reduce, *args)

    def finish(self, grace_s: float) -> Dict[str, Dict[str, Any]]:
        """Wait for the threads until `grace_s` after the deadline, and return the evidence."""
        for thread in self._threads:  # the list grows while threads start others
            thread.join(max(0.0, self.deadline + grace_s - time.monotonic()))
        return {kind: dict(records) for kind, records in self.evidence.items()}
