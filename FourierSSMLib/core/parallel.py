"""Spreading array work over the cores."""

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import numpy as np

from .progress import Progress, counted, silent

T = TypeVar("T")
R = TypeVar("R")

MOST_THREADS = 8
_thread = threading.local()


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def keep_to_one_core() -> None:
    """Says that this thread is one of as many as there are cores."""
    _thread.has_company = True


def _has_company() -> bool:
    return getattr(_thread, "has_company", False)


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
    if _has_company() or core_count() == 1:
        return list(map(job, items))
    with _pool() as pool:
        return list(pool.map(job, items))


def seeded_in_threads(
    jobs: Sequence[Callable[[np.random.Generator], R]], random: np.random.Generator, step: str, progress: Progress
) -> list[R]:
    """Each job has its own stream of random numbers, so the order in which threads finish changes nothing."""
    seeded = list(zip(jobs, random.spawn(len(jobs)), strict=True))
    return in_threads(lambda pair: pair[0](pair[1]), seeded, step, progress)
