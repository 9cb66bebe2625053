"""Spreading array work over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from operator import call
from typing import TypeVar

import numpy as np

from .progress import Progress, counted, silent

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8
_thread = threading.local()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_to_one_core(has_company: bool = True) -> None:
    """Says whether this thread is one of as many as there are cores."""
    _thread.has_company = has_company


def _has_company() -> bool:
    return getattr(_thread, "has_company", False)


def has_spare_cores() -> bool:
    return not _has_company() and core_count() > 1


def one_blas_thread() -> AbstractContextManager:
    """Our matrices are too small for BLAS's own threads, which spin while they wait and so stall a busy machine.
    With one, its sums do not depend on the core count either."""
    try:
        from threadpoolctl import threadpool_limits
    except ImportError:  # Slicer lacks it, and must be able to segment
        return nullcontext()
    return nullcontext() if _has_company() else threadpool_limits(1)


def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(min(core_count(), MOST_THREADS), initializer=keep_to_one_core)


def in_threads(job: Callable[[T], R], items: Sequence[T], step: str = "", progress: Progress = silent) -> list[R]:
    """`job` of each item, in order. numpy and scipy release the interpreter's lock, so threads do share the work."""
    with one_blas_thread(), _pool() as pool:
        try:
            return list(counted(pool.map(job, items), step, len(items), progress))
        finally:
            pool.shutdown(cancel_futures=True)  # after an error or a cancel, what has not begun never does


def on_spare_cores(job: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The same for jobs of milliseconds, under the caller's `one_blas_thread`, unless the cores are taken already."""
    if not has_spare_cores():
        return list(map(job, items))
    with _pool() as pool:
        return list(pool.map(job, items))


def one_ahead(items: Iterator[T]) -> Iterator[T]:
    """Each item is made while the one before is used, if there is a core for that. None of them may be None."""
    if not has_spare_cores():
        yield from items
        return
    with ThreadPoolExecutor(1, initializer=keep_to_one_core) as maker:
        coming = maker.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = maker.submit(next, items, None)
            yield item


def seeded(jobs: Sequence[Callable[[np.random.Generator], R]], random: np.random.Generator) -> list[Callable[[], R]]:
    """Each job has its own stream of random numbers, so the order in which they finish changes nothing."""
    return list(map(partial, jobs, random.spawn(len(jobs))))


def seeded_in_threads(
    jobs: Sequence[Callable[[np.random.Generator], R]], random: np.random.Generator, step: str, progress: Progress
) -> list[R]:
    return in_threads(call, seeded(jobs, random), step, progress)
