"""Parallel work over a stream. Arrow, DuckDB and hashlib release the GIL, so threads use every core."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, Lock
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each worker holds a few blocks of a file, so the cap keeps memory the same on a large machine.
WORKERS = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 6)

# Python raises KeyboardInterrupt in the main thread only, and not while that is inside a library.
interrupted = Event()
_cancellers: list[Callable[[], None]] = []
_cancelling = Lock()


def interrupt() -> None:
    """Tells all threads to stop."""
    interrupted.set()
    with _cancelling:
        for cancel in _cancellers:
            cancel()


def stop_if_interrupted() -> None:
    if interrupted.is_set():
        raise KeyboardInterrupt


@contextmanager
def on_interrupt(cancel: Callable[[], None]) -> Iterator[None]:
    """Within the block, an interrupt calls `cancel`, from another thread."""
    _cancellers.append(cancel)
    try:
        yield
    finally:
        with _cancelling:
            _cancellers.remove(cancel)


def map_ahead(work: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS) -> Iterator[Result]:
    """Like `map`, in order, but runs up to `workers` items ahead of the consumer and no further."""
    with ThreadPoolExecutor(workers) as pool:
        running: deque[Future[Result]] = deque()
        for item in items:
            stop_if_interrupted()
            running.append(pool.submit(work, item))
            if len(running) > workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
