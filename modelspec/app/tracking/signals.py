"""Ctrl-C and SIGTERM, at a moment when they do no harm."""

import signal
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def handled_by(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Send both signals to `handler` for a while, unless the process ignores them."""
    previous = {}
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                previous[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, original in previous.items():
            signal.signal(number, original)


@contextmanager
def interrupting() -> Iterator[None]:
    """Both signals raise `KeyboardInterrupt`, though never inside an import.

    A half-imported pandas stays broken, and MLflow needs it to record the run as killed.
    """
    outer_imports = _import_depth()

    def interrupt(number: int, frame: FrameType | None) -> None:
        if _import_depth() == outer_imports:
            raise KeyboardInterrupt
        threading.Timer(0.02, signal.raise_signal, [number]).start()

    with handled_by(interrupt):
        yield


def _import_depth() -> int:
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return sum(file.startswith("<frozen importlib") for file in files)


@contextmanager
def postponed() -> Iterator[None]:
    """Hold a signal back until the end.

    An interrupt inside one of MLflow's transactions can leave the database locked, and then the
    run cannot be ended. A second signal is not held back.
    """
    waiting: list[int] = []

    def hold(number: int, frame: FrameType | None) -> None:
        if waiting:
            raise KeyboardInterrupt
        waiting.append(number)

    try:
        with handled_by(hold):
            yield
    finally:
        if waiting:
            signal.raise_signal(waiting[0])
