"""Feeding cases to an executor, a bounded number at a time."""

from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future
from itertools import islice
from pathlib import Path
from queue import SimpleQueue

from ...core.cases import Case
from ...core.errors import InputError
from .rows import Row
from .scan import CaseRunner

MOST_IN_FLIGHT = 512
"""Enough to keep a cluster busy; a waiting case holds only its paths."""


def outcomes_of(
    executor: Executor, tasks: Sequence[tuple[CaseRunner, Case, Path]]
) -> Generator[tuple[int, Row, bool], None, None]:
    """Each case's number and what `CaseRunner.run` returned, as they finish."""
    in_flight: dict[Future, int] = {}
    finished: SimpleQueue[Future] = SimpleQueue()
    # Model by model, because a worker holds only one.
    waiting = iter(sorted(enumerate(tasks), key=lambda task: task[1][0].model))
    try:
        for _ in tasks:
            for number, (runner, case, output) in islice(waiting, MOST_IN_FLIGHT - len(in_flight)):
                future = executor.submit(runner.run, case, output)
                in_flight[future] = number
                future.add_done_callback(finished.put)
            future = finished.get()
            yield in_flight.pop(future), *_outcome(future)
    finally:
        for future in in_flight:
            future.cancel()


def _outcome(future: Future) -> tuple[Row, bool]:
    try:
        return future.result()
    except Exception as error:
        if isinstance(error, OSError) and error.filename:
            reason = f"{error.filename}: {error.strerror}"
        else:
            reason = str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
        return {"status": "failed", "reason": "; ".join(reason.splitlines())}, False
