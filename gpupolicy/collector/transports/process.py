"""Runs one command for a transport, within a time and a size, and leaves nothing behind."""

from __future__ import annotations

import contextlib
import os
import queue
import selectors
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from threading import Event
from typing import TypeVar

from gpupolicy.storage.answers import INTERRUPTED, OUTPUT_LIMIT, Answer

T = TypeVar("T")


def run(
    argv: Sequence[str],
    stdin: bytes,
    seconds: float,
    stop: Event,
    limit: int = OUTPUT_LIMIT,
    until: bytes | None = None,
) -> Answer:
    """With `until`, the wait ends at that marker: a probe with a thread stuck in a driver never closes its pipes."""
    if stop.is_set():
        return Answer(trouble=INTERRUPTED)
    pipe = subprocess.PIPE
    try:
        # Without a terminal ssh cannot prompt, and Ctrl-C reaches only us.
        child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
    except OSError as error:
        return Answer(trouble=f"cannot run {argv[0]}: {(error.strerror or '').lower()}")
    assert child.stdin and child.stdout and child.stderr
    output, errors, unsent = bytearray(), bytearray(), memoryview(stdin)
    deadline, trouble = time.monotonic() + seconds, None
    with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
        stack.callback(_end, child)
        os.set_blocking(child.stdin.fileno(), False)
        selector.register(child.stdin, selectors.EVENT_WRITE)
        selector.register(child.stdout, selectors.EVENT_READ, output)
        selector.register(child.stderr, selectors.EVENT_READ, errors)
        while not trouble and not (until and until in output[-200:]):
            ended = child.poll() is not None
            ready = selector.select(0 if ended else 0.1 if selector.get_map() else 0.005)
            if ended and not ready:  # ssh's shared connection outlives it, and keeps the pipes
                break
            for key, _ in ready:
                if key.data is not None:
                    key.data.extend(chunk := os.read(key.fd, 1 << 20))
                    done = not chunk
                else:
                    unsent = _send(key.fd, unsent)
                    done = not unsent
                if done:
                    selector.unregister(key.fileobj)
                    key.fileobj.close()  # type: ignore[union-attr]
            if len(output) + len(errors) > limit:
                trouble = f"it sent more than the limit of {limit >> 20} MiB"
            elif stop.is_set() or time.monotonic() > deadline:
                trouble = INTERRUPTED if stop.is_set() else f"it did not answer within {seconds:g} s"
    return Answer(output.decode(errors="replace"), errors.decode(errors="replace"), child.returncode, trouble)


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
    said = (answer.stderr.strip() or answer.stdout.strip()).rpartition("\n")[2][:300]
    trouble = answer.trouble or (answer.status and (said or f"exit status {answer.status}"))
    return f"{program}: {trouble}" if trouble else None


def _send(descriptor: int, unsent: memoryview) -> memoryview:
    try:
        return unsent[os.write(descriptor, unsent[: 1 << 16]) :]
    except BrokenPipeError:
        return unsent[:0]


def _end(child: subprocess.Popen[bytes]) -> None:
    for number, patience in ((signal.SIGTERM, 2), (signal.SIGKILL, 0.2)):
        if child.poll() is None:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(child.pid, number)
                child.wait(patience)
    for stream in (child.stdin, child.stdout, child.stderr):
        if stream:
            stream.close()
