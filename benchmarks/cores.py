"""What more cores would give a build, from the processor time of each of its jobs.

It supposes that threads do not hinder each other, so it is an upper bound. The figure for this machine's own count,
beside the time that the build really took, shows by how much.
"""

import argparse
import heapq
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
    """With the longest first, each on the core that is free soonest."""
    ends = [0.0] * cores
    for job in sorted(jobs, reverse=True):
        heapq.heapreplace(ends, ends[0] + job)
    return max(ends)


def report(experiment: Experiment) -> None:
    steps: list[list[float]] = []
    cases, began, alone = experiment.training, time.perf_counter(), time.thread_time()
    with patch.object(parallel, "ThreadPoolExecutor", timed_pools(steps)):
        build(cases, **experiment.build_options)
    taken, alone = time.perf_counter() - began, time.thread_time() - alone
    print(f"{experiment.name}: built in {taken:.0f} s on {parallel.core_count()} cores, {alone:.0f} s of it on one")
    for cores in COUNTS:
        print(f"  by its jobs' times, on {cores}: {alone + sum(finishing_time(step, cores) for step in steps):.0f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    report(EXPERIMENTS[parser.parse_args().experiment])
