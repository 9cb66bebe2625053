"""Spreading array work over the cores."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import numpy as np

from .progress import Progress, counted, silent

T = TypeVar("T")
R = TypeVar("R")


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _one_blas_thread() -> AbstractContextManager:
    """Our matrices are too small for BLAS's own threads, and with one its sums do not depend on the core count."""
    try:
        from threadpoolctl import threadpool_limits
    except ImportError:  # Slicer lacks it, and must be able to segment a cine
        return nullcontext()
    return threadpool_limits(1)


def in_threads(job: Callable[[T], R], items: Sequence[T], step: str = "", progress: Progress = silent) -> list[R]:
    """`job` of each item, in order. numpy and scipy release the interpreter's lock, so threads do share the work."""
    with _one_blas_thread(), ThreadPoolExecutor(min(core_count(), 8)) as pool:
        try:
            return list(counted(pool.map(job, items), step, len(items), progress))
        finally:
            pool.shutdown(cancel_futures=True)  # after an error or a cancel, what has not begun never does


def seeded_in_threads(
    jobs: Sequence[Callable[[np.random.Generator], R]], random: np.random.Generator, step: str, progress: Progress
) -> list[R]:
    """Each job has its own stream of random numbers, so the order in which threads finish changes nothing."""
    seeded = list(zip(jobs, random.spawn(len(jobs)), strict=True))
    return in_threads(lambda pair: pair[0](pair[1]), seeded, step, progress)
