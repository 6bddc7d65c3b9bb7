"""Runs one function on many items in worker processes, and always ends, also when a worker is killed."""

from __future__ import annotations

import gc
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
_USUAL_WORKERS = 8  # each takes memory, and one parent takes in all their results
_MAX_WORKERS = 64
_MIN_ITEMS_FOR_WORKERS = 24
_SMALLEST_BATCH, _LARGEST_BATCH = 8, 32
_BATCHES_FOR_EACH_WORKER = 12  # so that the workers end at about the same time

# The workers are forked, so they inherit the task and its policies through this name. A closure cannot be pickled.
_task: Callable[[Any], Any] = str


def in_parallel(task: Callable[[Any], T], items: Sequence[Any], max_workers: int | None) -> Iterator[T]:
    """Yield the result of `task` for each item, in order. Raises `BrokenExecutor` if a worker dies."""
    workers = min(max_workers or _USUAL_WORKERS, len(os.sched_getaffinity(0)), _MAX_WORKERS)
    if workers == 1 or len(items) < _MIN_ITEMS_FOR_WORKERS:
        yield from map(task, items)
        return
    import multiprocessing
    from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor

    global _task  # noqa: PLW0603
    _task = task
    other_children = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), initializer=gc.freeze)
    try:
        # `pool.map` would cancel the other batches after an error. In Python 3.11, that can crash the pool's thread.
        batches: deque[Future[list[Any]]] = deque()
        batch_size = _batch_size(len(items), workers)
        for start in range(0, len(items), batch_size):
            batches.append(pool.submit(_run_batch, items[start : start + batch_size]))
        while batches:
            yield from batches.popleft().result()
    except BrokenExecutor:
        # The pool sends SIGTERM to the other workers and waits for them. One that is just starting loses that signal.
        for worker in set(multiprocessing.active_children()) - other_children:
            worker.kill()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def _batch_size(item_count: int, workers: int) -> int:
    """Return how many items a worker gets at once. What the results of a batch share is sent back only once."""
    size = item_count // (workers * _BATCHES_FOR_EACH_WORKER)
    return min(max(size, _SMALLEST_BATCH), _LARGEST_BATCH)


def _run_batch(items: Sequence[Any]) -> list[Any]:
    return [_task(item) for item in items]
