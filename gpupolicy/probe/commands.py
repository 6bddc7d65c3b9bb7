"""Runs read-only tools under the probe's one deadline, and abandons those that cannot be killed."""

import contextlib
import os
import selectors
import signal
import subprocess
import threading
import time
from typing import IO, Any, Callable, Dict, Iterator, List, Optional, Sequence, Set, Tuple

from . import processes
from .node import Node, ReadError

Environment = Optional[Dict[str, str]]  # variables that are added to the probe's own
Result = Dict[str, Any]  # status, stdout and stderr

OUTPUT_LIMIT = 64 << 20
KILL_GRACE_S = 1.0
_STDERR_LIMIT = 2000
# Each signal, and how long to wait after it. TERM lets a tool release the driver. After KILL the
# wait is short, because the tool may be in uninterruptible sleep.
_STOP_SIGNALS = ((signal.SIGTERM, KILL_GRACE_S), (signal.SIGKILL, 0.2))
SYSTEM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")

_running: Set["subprocess.Popen[bytes]"] = set()
_starting: Set[int] = set()  # threads whose process may exist, and not yet be in _running
_exiting = threading.Event()


def find(node: Node, tool: str, more_folders: Sequence[str] = ()) -> Optional[str]:
    """Return the path of a tool on the node, or None if it is not installed.

    System folders come before PATH, so that the answer does not depend on who asks.
    """
    folders = [*SYSTEM_FOLDERS, *more_folders]
    if node.live and not node.root:
        search_path = os.environ.get("PATH", "").split(":")
        folders += [folder for folder in search_path if folder.startswith("/")]
    for folder in folders:
        path = f"{folder}/{tool}"
        with contextlib.suppress(OSError):
            if _is_program(node, path):
                return path
    return None


def _is_program(node: Node, path: str) -> bool:
    real = node.real(path)
    if not os.path.isfile(real):
        return False
    return not node.live or os.access(real, os.X_OK)


def reader(node: Node, tool: str) -> Optional[List[str]]:
    """Return the start of a command for a tool that only reads files, such as modinfo.

    An image's own programs are never run.
    """
    if not node.live:
        return node.reader(tool)
    path = find(node, tool)
    if not path:
        return None
    return [node.real(path)]


def run(
    node: Node,
    argv: Sequence[str],
    path: Optional[str] = None,
    keep: Callable[[str], str] = str,
    environment: Environment = None,
) -> Optional[Result]:
    """Run a tool, record the result under the command's words, and return the result.

    `path` is the tool's path, if the caller has found it. `keep` reduces the output before it is
    stored.
    """

    def run_tool() -> Result:
        tool = path or find(node, argv[0])
        if not tool or not node.live:
            raise ReadError("absent", "is not installed")
        result = execute(node, [node.root + tool, *argv[1:]], environment)
        result["stdout"] = keep(result["stdout"])
        return result

    recorded: Optional[Result] = node.record("command", " ".join(argv), run_tool)
    return recorded


def run_vendor_tool(node: Node, argv: Sequence[str], **options: Any) -> Optional[Result]:
    """Do as `run` does, unless an earlier run of the tool is still stuck in the driver."""
    stuck_pid = processes.find_stuck(node, argv[0])
    if stuck_pid is None:
        return run(node, argv, **options)
    detail = f"was not started, because process {stuck_pid} is already stuck in the driver"
    node.evidence["command"][" ".join(argv)] = {"error": "timeout", "detail": detail}
    return None


def execute(
    node: Node,
    argv: Sequence[str],
    environment: Environment = None,
    stdin: bytes = b"",
    timeout_s: Optional[float] = None,
    before_exec: Optional[Callable[[], None]] = None,
) -> Result:
    """Run a program and return its result, without recording it. Raise if the deadline passes.

    `argv[0]` is a path on the machine that runs this code. `timeout_s` can bring the deadline forward.
    `before_exec` is as in `start`.
    """
    deadline = node.deadline
    if timeout_s is None or timeout_s > node.timeout:
        timeout_s = node.timeout
    else:
        deadline = min(deadline, time.monotonic() + timeout_s)
    if time.monotonic() >= node.deadline:
        raise ReadError("not_collected", "the deadline had already passed")
    process = _start_with_input(argv, environment, stdin, before_exec)
    assert process.stdout and process.stderr
    stdout = bytearray()
    stderr = bytearray()
    buffers = {process.stdout.fileno(): stdout, process.stderr.fileno(): stderr}
    try:
        for descriptor, chunk in output_chunks(process, deadline):
            buffers[descriptor].extend(chunk)
            if len(buffers[descriptor]) > OUTPUT_LIMIT:
                raise ReadError("truncated", f"printed more than {OUTPUT_LIMIT} bytes")
    except TimeoutError:
        raise ReadError("timeout", f"did not answer within {timeout_s:g} s") from None
    finally:
        stop(process)
    return {
        "status": process.returncode,
        "stdout": stdout.decode("utf-8", "replace"),
        "stderr": stderr.decode("utf-8", "replace")[:_STDERR_LIMIT],
    }


def _start_with_input(
    argv: Sequence[str],
    environment: Environment,
    stdin: bytes,
    before_exec: Optional[Callable[[], None]],
) -> "subprocess.Popen[bytes]":
    """Start a program, and give it its input through a pipe. The node may have no folder that can be written to."""
    if not stdin:
        return start(argv, environment, before_exec=before_exec)
    process = start(argv, environment, subprocess.PIPE, before_exec=before_exec)
    threading.Thread(target=_write_and_close, args=(process.stdin, stdin), daemon=True).start()
    return process


def _write_and_close(pipe: IO[bytes], data: bytes) -> None:
    with contextlib.suppress(OSError), pipe:
        pipe.write(data)


def start(
    argv: Sequence[str],
    environment: Environment = None,
    stdin: Any = subprocess.DEVNULL,
    stderr: int = subprocess.PIPE,
    before_exec: Optional[Callable[[], None]] = None,
) -> "subprocess.Popen[bytes]":
    """Start a program in a session of its own, and note it for `stop_all`.

    Do not call this in the main thread. A signal's handler would interrupt the call there, and
    could not wait for the process to be noted.

    `before_exec` is called in the new process. It may only make system calls, because another
    thread may have held a lock at the fork.
    """
    _starting.add(threading.get_ident())
    try:
        if _exiting.is_set():
            raise ReadError("not_collected", "the probe was ending")
        process = subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            cwd="/",
            env={**os.environ, "LC_ALL": "C", **(environment or {})},
            start_new_session=True,
            preexec_fn=before_exec,  # noqa: PLW1509
        )
        _running.add(process)
        return process
    finally:
        _starting.discard(threading.get_ident())


def output_chunks(
    process: "subprocess.Popen[bytes]",
    deadline: float,
) -> Iterator[Tuple[int, bytes]]:
    """Yield what a process prints until it ends, each chunk with its pipe's descriptor.

    Raise TimeoutError when the deadline passes.
    """
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        for pipe in (process.stdout, process.stderr):
            if pipe:
                selector.register(stack.enter_context(pipe), selectors.EVENT_READ)
        while True:
            has_ended = process.poll() is not None
            if has_ended:
                wait_s = 0.0
            elif selector.get_map():
                wait_s = 0.1
            else:
                wait_s = 0.001  # it has closed its pipes, and is about to end
            ready = selector.select(wait_s)
            if has_ended and not ready:  # a daemon that it started may keep the pipes open
                return
            if time.monotonic() > deadline:
                raise TimeoutError
            for key, _ in ready:
                chunk = os.read(key.fd, 1 << 16)
                if not chunk:
                    selector.unregister(key.fd)
                yield key.fd, chunk


def signal_group(process: "subprocess.Popen[bytes]", signal_number: int) -> None:
    """Send a signal to a process from `start` and to its children, if any of them still exists."""
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal_number)


def stop(process: "subprocess.Popen[bytes]") -> None:
    """Stop a process that is still running, first with TERM and then with KILL."""
    if process.returncode is None:
        for signal_number, wait_s in _STOP_SIGNALS:
            signal_group(process, signal_number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(wait_s)
    _running.discard(process)


def stop_all() -> None:
    """Stop every running process, and refuse to start any more.

    All processes share one grace period: whoever stops the probe will not wait for each in turn.
    """
    _exiting.set()
    _wait_until(lambda: not _starting, 0.5)
    for signal_number, wait_s in _STOP_SIGNALS:
        for process in list(_running):
            if process.returncode is None:
                signal_group(process, signal_number)
        _wait_until(_all_have_ended, wait_s)


def _all_have_ended() -> bool:
    return all(process.poll() is not None for process in list(_running))


def _wait_until(condition: Callable[[], bool], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
