"""Feeding cases to an executor, a bounded number at a time."""

from collections.abc import Generator, Sequence
from concurrent.futures import Executor, Future
from itertools import islice
from pathlib import Path
from queue import SimpleQueue

from ...core.cases import Case
from ...core.phases import standard_phase
from .rows import Outcome, Row, failure
from .scan import CaseRunner

MOST_IN_FLIGHT = 512
"""Enough to keep a cluster busy; a waiting case holds only its paths."""


def outcomes_of(
    executor: Executor, tasks: Sequence[tuple[CaseRunner, Case, Path]], pairs_phases: bool = False
) -> Generator[tuple[int, Row, bool], None, None]:
    """Each case's number and its `Outcome`, as they finish."""
    in_flight: dict[Future, list[int]] = {}
    finished: SimpleQueue[Future] = SimpleQueue()
    groups = _paired(tasks) if pairs_phases else [[number] for number in range(len(tasks))]
    # Model by model, because a worker holds only one.
    waiting = iter(sorted(groups, key=lambda group: tasks[group[0]][0].model))
    try:
        for _ in groups:
            for group in islice(waiting, MOST_IN_FLIGHT - len(in_flight)):
                future = executor.submit(tasks[group[0]][0].run, [tasks[number][1:] for number in group])
                in_flight[future] = group
                future.add_done_callback(finished.put)
            future = finished.get()
            group = in_flight.pop(future)
            for number, outcome in zip(group, _outcomes(future, len(group)), strict=True):
                yield number, *outcome
    finally:
        for future in in_flight:
            future.cancel()


def _paired(tasks: Sequence[tuple[CaseRunner, Case, Path]]) -> list[list[int]]:
    """A subject's ED and ES rows together, in that order, if it has just one of each. All others alone."""
    phases: dict[object, list[tuple[str, int]]] = {}
    for number, (runner, case, _) in enumerate(tasks):
        phase = standard_phase(case.phase) or ""
        is_end = phase in ("ED", "ES") and case.subject and len(case.images) == 1
        phases.setdefault((runner.model, case.subject, case.side) if is_end else number, []).append((phase, number))
    groups = []
    for rows in map(sorted, phases.values()):
        numbers = [number for _, number in rows]
        groups += [numbers] if [phase for phase, _ in rows] == ["ED", "ES"] else [[number] for number in numbers]
    return groups


def _outcomes(future: Future, count: int) -> list[Outcome]:
    try:
        return future.result()
    except Exception as error:
        return [failure(error) for _ in range(count)]
