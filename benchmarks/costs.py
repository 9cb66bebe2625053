"""What a whole command costs in time and memory, in this version or in another."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from shutil import unpack_archive
from tempfile import TemporaryFile

import psutil

from .common import output_folder

PROGRAM = ("-m", "FourierSSMLib")
CHECKOUT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak resident memory of the command and its workers together."""
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(*words: object, program: tuple = PROGRAM, checkout: Path = CHECKOUT) -> Cost:
    """Python, with a checkout's library."""
    command, environment = [sys.executable, *map(str, (*program, *words))], os.environ | {"PYTHONPATH": str(checkout)}
    started, peak = time.perf_counter(), 0
    with (
        TemporaryFile("w+") as log,
        psutil.Popen(command, stdout=log, stderr=log, cwd=checkout, env=environment) as job,
    ):
        while job.poll() is None:
            with suppress(psutil.NoSuchProcess, psutil.AccessDenied):
                peak = max(peak, sum(map(_bytes_of, (job, *job.children(recursive=True)))))
            # Looking costs processor time, which a long job should not lose.
            with suppress(psutil.TimeoutExpired):
                job.wait(min(0.05 + (time.perf_counter() - started) / 20, 0.5))
        seconds = time.perf_counter() - started
        log.seek(0)
        if job.returncode:
            sys.exit(f"Failed: {words}\n{log.read()}")
        return Cost(seconds, peak / 1e6, log.read())


def _bytes_of(process: psutil.Process) -> int:
    """Where the system can tell, pages that several processes share are divided among them."""
    memory = process.memory_full_info()
    return getattr(memory, "pss", memory.rss)


def checkout_of(commit: str) -> Path:
    folder = output_folder(commit)
    subprocess.run(["git", "archive", "-o", folder / "all.tar", commit], cwd=CHECKOUT, check=True)
    unpack_archive(folder / "all.tar", folder)
    return folder


def warm_up(checkout: Path) -> None:
    """So that no timed command pays for compiling."""
    run("-q", "FourierSSMLib", "FourierSSM", program=("-m", "compileall"), checkout=checkout)
