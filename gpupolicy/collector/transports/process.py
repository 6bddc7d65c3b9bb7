"""Runs one command for a transport, with limits on time and output, and leaves no process behind."""

from __future__ import annotations

import contextlib
import os
import queue
import selectors
import signal
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from threading import Event
from typing import TypeVar

from gpupolicy.storage.answers import INTERRUPTED, OUTPUT_LIMIT, Answer

T = TypeVar("T")
SUDO = ("sudo", "-n", "--")


class _Pipes:
    """Writes a child's standard input and reads its output, without ever blocking on one of them."""

    def __init__(self, child: subprocess.Popen[bytes], stdin: bytes, selector: selectors.BaseSelector) -> None:
        assert child.stdin and child.stdout and child.stderr
        self.stdout = bytearray()
        self.stderr = bytearray()
        self._unsent = memoryview(stdin)
        self._selector = selector
        os.set_blocking(child.stdin.fileno(), False)
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, self.stdout)
        selector.register(child.stderr, selectors.EVENT_READ, self.stderr)

    @property
    def has_sent_all(self) -> bool:
        """Say whether the child has been given all of its input."""
        return not self._unsent

    def transfer(self, wait: bool) -> bool:
        """Move the bytes that are ready, and say whether there were any. With `wait`, wait a moment for them."""
        if not wait:
            timeout_s = 0.0
        elif self._selector.get_map():
            timeout_s = 0.1
        else:  # all pipes are closed, so the child is about to end
            timeout_s = 0.005
        ready = self._selector.select(timeout_s)
        for key, _ in ready:
            if key.data is None:
                is_done = self._send(key.fd)
            else:
                chunk = os.read(key.fd, 1 << 20)
                key.data.extend(chunk)
                is_done = not chunk
            if is_done:
                self._selector.unregister(key.fileobj)
                key.fileobj.close()  # type: ignore[union-attr]
        return bool(ready)

    def _send(self, descriptor: int) -> bool:
        """Write the next piece of standard input, and say whether there is no more to write."""
        try:
            written = os.write(descriptor, self._unsent[: 1 << 16])
        except BrokenPipeError:
            return True
        self._unsent = self._unsent[written:]
        return not self._unsent


def run(
    argv: Sequence[str],
    stdin: bytes,
    seconds: float,
    stop: Event,
    limit: int = OUTPUT_LIMIT,
    until: bytes | None = None,
) -> Answer:
    """Run a command until it ends, takes more than `seconds`, prints more than `limit` bytes, or `stop` is set.

    With `until`, the wait also ends at that marker: a probe with a thread stuck in a driver never closes its pipes.
    """
    if stop.is_set():
        return Answer(trouble=INTERRUPTED)
    try:
        child = start(argv)
    except OSError as error:
        return Answer(trouble=f"cannot run {argv[0]}: {(error.strerror or '').lower()}")
    return finish(child, stdin, seconds, stop, limit, until)


def start(argv: Sequence[str]) -> subprocess.Popen[bytes]:
    """Start a command, for `finish` or `end`. Without a terminal ssh cannot prompt, and Ctrl-C reaches only us."""
    pipe = subprocess.PIPE
    return subprocess.Popen(argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)


def finish(
    child: subprocess.Popen[bytes],
    stdin: bytes,
    seconds: float,
    stop: Event,
    limit: int = OUTPUT_LIMIT,
    until: bytes | None = None,
    meanwhile: Callable[[], None] | None = None,
) -> Answer:
    """Do as `run` does, for a command that has been started.

    `meanwhile` is called once the command has its input. Its time is not counted against the command.
    """
    deadline = time.monotonic() + seconds
    trouble = None
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        stack.callback(end, child)
        pipes = _Pipes(child, stdin, selector)
        while not trouble:
            if until and until in pipes.stdout[-200:]:
                break
            if meanwhile and pipes.has_sent_all:
                started = time.monotonic()
                meanwhile()
                meanwhile = None
                deadline += time.monotonic() - started
            has_ended = child.poll() is not None
            was_active = pipes.transfer(wait=not has_ended)
            if has_ended and not was_active:  # ssh's shared connection outlives it, and keeps the pipes open
                break
            if len(pipes.stdout) + len(pipes.stderr) > limit:
                trouble = f"it sent more than the limit of {limit >> 20} MiB"
            elif stop.is_set():
                trouble = INTERRUPTED
            elif time.monotonic() > deadline:
                trouble = f"it did not answer within {seconds:g} s"
    stdout = pipes.stdout.decode(errors="replace")
    stderr = pipes.stderr.decode(errors="replace")
    return Answer(stdout, stderr, child.returncode, trouble)


def as_completed(futures: Iterable[Future[T]]) -> Iterator[Future[T]]:
    """Yield each future as it ends, and wake often meanwhile.

    Linux may hand a signal to any thread. Python runs its handler only when the main thread wakes.
    """
    finished: queue.SimpleQueue[Future[T]] = queue.SimpleQueue()
    waiting = 0
    for future in futures:
        future.add_done_callback(finished.put)
        waiting += 1
    while waiting:
        try:
            future = finished.get(timeout=0.1)
        except queue.Empty:
            continue
        waiting -= 1
        yield future


def complaint(program: str, answer: Answer) -> str | None:
    """Return one line that says why a program failed, or None if it succeeded."""
    if answer.trouble:
        return f"{program}: {answer.trouble}"
    if not answer.status:
        return None
    output = answer.stderr.strip() or answer.stdout.strip()
    last_line = output.rpartition("\n")[2][:300]
    if last_line:
        return f"{program}: {last_line}"
    return f"{program}: exit status {answer.status}"


def end(child: subprocess.Popen[bytes]) -> None:
    """Stop the child's process group if the child still runs, and close its pipes."""
    for number, wait_s in ((signal.SIGTERM, 2), (signal.SIGKILL, 0.2)):
        if child.poll() is None:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(child.pid, number)
                child.wait(wait_s)
    for stream in (child.stdin, child.stdout, child.stderr):
        if stream:
            stream.close()
