"""What a whole command costs in time and memory."""

import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import psutil

PROGRAM = (sys.executable, "-m", "FourierSSMLib")


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak resident memory of the command and its workers together."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(*words: object, program: tuple = PROGRAM, output: Any = subprocess.DEVNULL) -> Cost:
    started, peak = time.perf_counter(), 0
    with psutil.Popen([*program, *map(str, words)], stdout=output) as command:
        while command.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (command, *command.children(recursive=True))))
            time.sleep(0.02)
        if command.returncode:
            sys.exit(f"Failed: {words}")
    return Cost(time.perf_counter() - started, peak / 1e6)
