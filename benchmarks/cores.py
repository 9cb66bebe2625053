"""What more cores would give a build, from the processor time of each of its jobs when they run one at a time.

It supposes that jobs do not hinder each other, and leaves out starting the workers. It also leaves out the further
thread in which a network's examples are made where there are cores to spare.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from unittest.mock import patch

from FourierSSMLib import build
from FourierSSMLib.core import parallel

from .datasets import EXPERIMENTS, Experiment

COUNTS = (1, 2, 4, 8)


def timed_pools(steps: list[list[float]]) -> type[ThreadPoolExecutor]:
    """A pool that notes its jobs' times as one of the `steps`."""

    class TimedPool(ThreadPoolExecutor):
        def submit(self, job: Callable, /, *arguments: Any) -> Future:
            def timed() -> Any:
                began = time.thread_time()
                result = job(*arguments)
                steps[-1].append(time.thread_time() - began)
                return result

            return super().submit(timed)

        def __enter__(self) -> "TimedPool":
            steps.append([])
            return self

    return TimedPool


def finishing_time(jobs: Sequence[float], cores: int) -> float:
    """The cores share the work, but no job is quicker than it is alone."""
    return max([sum(jobs) / cores, *jobs])


def report(experiment: Experiment) -> None:
    steps: list[list[float]] = []
    cases, began = experiment.training, time.thread_time()
    with patch.multiple(parallel, ThreadPoolExecutor=timed_pools(steps), core_count=lambda: 1):
        build(cases, **experiment.build_options)
    alone, longest = time.thread_time() - began, sorted(map(max, filter(None, steps)), reverse=True)[:4]
    print(f"{experiment.name}: {alone:.0f} s in no job; steps' longest jobs {', '.join(f'{s:.0f}' for s in longest)} s")
    for cores in COUNTS:
        print(f"  on {cores}: {alone + sum(finishing_time(step, cores) for step in steps):.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    report(EXPERIMENTS[parser.parse_args().experiment])
