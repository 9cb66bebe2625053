"""A build's long jobs in worker processes. They are many small numpy calls, for which threads would queue."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from operator import call
from typing import IO, TypeVar

import numpy as np

from .parallel import MOST_THREADS, core_count, has_spare_cores, in_threads, keep_to_one_core, seeded
from .progress import Progress, counted
from .shared_arrays import SharedArrays
from .workers import WorkerPool

R = TypeVar("R")

PARCELS_PER_WORKER = 4
"""Many short jobs travel together, since they are mostly made of the same things."""

log = logging.getLogger("FourierSSMLib")


@dataclass(frozen=True)
class Crew:
    pool: WorkerPool
    size: int
    file: IO[bytes]
    arrays: SharedArrays

    def run(self, jobs: Sequence[Callable[[], R]], step: str, progress: Progress) -> list[R]:
        parts = np.array_split(range(len(jobs)), min(len(jobs), PARCELS_PER_WORKER * self.size))
        parcels = [self.arrays.dumps([jobs[number] for number in part]) for part in parts]
        answers = self.pool.map(partial(_answer, self.file.name, len(jobs) >= core_count()), parcels)
        results = (result for answer in answers for result in self.arrays.loads(answer))
        return list(counted(results, step, len(jobs), progress))


_crew: ContextVar[Crew | None] = ContextVar("crew", default=None)


@contextmanager
def crew_on_call() -> Iterator[None]:
    """Within this, `in_crew` uses processes. Their file has no name, so that no scan is left behind by a kill."""
    if not has_spare_cores():
        yield
        return
    size = min(core_count() + 1, MOST_THREADS)  # one more, lest the last of a few equal jobs run alone
    with tempfile.TemporaryFile() as file, WorkerPool(size, file) as pool:
        token = _crew.set(Crew(pool, size, file, SharedArrays(file)))
        try:
            yield
        finally:
            _crew.reset(token)


def in_crew(jobs: Sequence[Callable[[], R]], step: str, progress: Progress) -> list[R]:
    """The results, in order, which are the same whether processes or threads make them."""
    if jobs and (crew := _crew.get()):
        try:
            return crew.run(jobs, step, progress)
        except OSError as error:  # no room for the file, or no memory for the workers
            log.info("Going on in one process, which is slower: %s", error)
            crew.pool.shutdown(cancel_futures=True)
            with suppress(OSError):  # it may still hold bytes that there is no room for
                crew.file.close()
            _crew.set(None)
    return in_threads(call, jobs, step, progress)


def seeded_in_crew(
    jobs: Sequence[Callable[[np.random.Generator], R]], random: np.random.Generator, step: str, progress: Progress
) -> list[R]:
    return in_crew(seeded(jobs, random), step, progress)


def _answer(name: int | str, has_company: bool, parcel: bytes) -> bytes:
    keep_to_one_core(has_company)
    arrays = SharedArrays.opened(name)
    return arrays.dumps([job() for job in arrays.loads(parcel)])
