"""Ctrl-C ends any command promptly, with status 130 and no traceback."""

import atexit
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread
from types import FrameType

from lakegate.threads import interrupt, interrupted

INTERRUPTED = 130


@contextmanager
def ending_on_interrupt() -> Iterator[None]:
    """Libraries turn a KeyboardInterrupt into errors of their own. So after Ctrl-C, any ending is an interruption."""
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as a shell starts a job in the background
        yield
        return
    interrupted.clear()
    try:
        with _watching():
            yield
    finally:
        atexit.register(signal.signal, signal.SIGINT, signal.SIG_IGN)  # by then, nothing is left to stop
        if interrupted.is_set():
            sys.exit(INTERRUPTED)


@contextmanager
def _watching() -> Iterator[None]:
    """Python's handler must wait for the main thread to come out of DuckDB. A thread hears of the signal at once."""
    heard, told = os.pipe()
    os.set_blocking(told, False)

    def watch() -> None:
        while number := os.read(heard, 1):
            if number[0] == signal.SIGINT:
                interrupt()
        os.close(heard)

    watcher = Thread(target=watch, daemon=True)
    watcher.start()
    with ExitStack() as undo:
        undo.callback(watcher.join)
        undo.callback(os.close, told)
        undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(told))
        undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, _stop))
        yield


def _stop(number: int, frame: FrameType | None) -> None:
    sys.unraisablehook = lambda _: None  # a finalizer cannot pass the exception on, and Python would print it
    raise KeyboardInterrupt
