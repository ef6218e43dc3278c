"""A progress bar for long work: on a terminal, and never in a pipe."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def progress(steps: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    if not (sys.stderr and sys.stderr.isatty()):
        return steps
    from tqdm import tqdm

    bar: Iterable[T] = tqdm(steps, desc=label, total=total, delay=1.5, leave=False)
    return bar
