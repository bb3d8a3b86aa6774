"""An ordered, bounded map on threads, for work that releases the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from imgconv.core import notation

T = TypeVar("T")
R = TypeVar("R")


def worker_count(jobs: int | None) -> int:
    if jobs is not None:
        return min(notation.integer("-j", jobs), 1024)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_freed_memory() -> None:
    """glibc hands freed images back to the system, and then pays a page fault for every 4 kB of the next.

    It keeps blocks up to the size of the largest one freed so far, so free one untouched block of 16 MB.
    """
    np.empty(1 << 24, np.uint8)


def ordered_map(function: Callable[[T], R], items: Iterable[T], jobs: int) -> Generator[R, None, None]:
    """Like `map`, on threads, with only a few results waiting at a time."""
    keep_freed_memory()
    executor = ThreadPoolExecutor(jobs)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(executor.submit(function, item))
            if len(pending) > 2 * jobs:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        executor.shutdown(cancel_futures=True)
