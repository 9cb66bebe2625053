"""Long work that the caller can watch and cancel.

A job is written as a generator that yields its progress between short steps. Cancelling closes the generator,
so its `with` and `finally` blocks are what stop the child process and clear up.
"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import wraps
from itertools import count
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

import FourierSSMLib
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.progress import Progress

PROGRAM = ("-u", "-m", "FourierSSMLib")
"""What Python is told to run."""
GRACE_SECONDS = 0.5
"""How long a job's processes are given to end."""
TURN_SECONDS = 0.08
"""Slicer keeps the interpreter's lock while it is idle, so a thread gets on only while a step waits for it."""

T = TypeVar("T")
P = ParamSpec("P")


@dataclass(frozen=True)
class Status:
    step: str = "Starting"
    done: int = 0
    total: int = 0


@dataclass(frozen=True)
class Said:
    """What a command told the user."""

    notes: str
    fields: dict[str, str]
    """The names and values that it printed in two columns."""


Steps = Generator[Status, None, T]


class Job(Generic[T]):
    """Starts at once. Call `wait`, or `poll` from a timer; a job that nothing refers to any more is cancelled."""

    result: T

    def __init__(self, steps: Steps[T]) -> None:
        self._steps = steps
        self.status = Status()
        self.running = True
        self.poll()

    def poll(self) -> bool:
        """Take the next short step, and say whether there is more to do. Raises what the job raises."""
        if self.running:
            self.running = False
            try:
                self.status = next(self._steps)
                self.running = True
            except StopIteration as end:
                self.result = end.value
        return self.running

    def wait(self, meanwhile: Callable[[], object] = lambda: None) -> T:
        """The result. Pass `slicer.app.processEvents` to keep the application responsive."""
        while self.poll():
            meanwhile()
            time.sleep(0.02)
        return self.result

    def cancel(self) -> None:
        self.running = False
        self._steps.close()


def job(steps: Callable[P, Steps[T]]) -> Callable[P, Job[T]]:
    """Make a generator function return a `Job`."""

    @wraps(steps)
    def start(*args: P.args, **kwargs: P.kwargs) -> Job[T]:
        return Job(steps(*args, **kwargs))

    return start


def inThread(work: Callable[[Progress], T]) -> Steps[T]:
    """For work whose result must stay in memory. It may not touch the scene, and a cancel ends it at a report."""
    status, isWanted = Status("Fitting"), True

    def report(step: str, done: int, total: int) -> None:
        nonlocal status
        if not isWanted:
            raise CancelledError
        status = Status(step, done, total)

    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, report)
    try:
        while wait([future], TURN_SECONDS).not_done:
            yield status
    finally:
        isWanted = False
        pool.shutdown(wait=False)
    return future.result()


def command(name: str, *inputs: Path, output: Path, **options: Any) -> Steps[Said]:
    """Run `fourierssm NAME INPUTS -o OUTPUT --OPTION=VALUE` in a child process.

    An option is left out if None or False, is a flag if True, and is repeated for each item of a list or a mapping.
    """
    arguments = [name, *(path.absolute() for path in inputs), "-o", output.absolute(), "--progress=json"]
    for option, values in options.items():
        flag = "--" + option.replace("_", "-")
        for value in _each(values):
            arguments += [] if value is None or value is False else [flag if value is True else f"{flag}={value}"]
    existed, leftovers = output.exists(), _unfinishedWrites(output)
    with tempfile.TemporaryDirectory(prefix="FourierSSM-", ignore_cleanup_errors=True) as scratch:
        # Files, not pipes: reading one never blocks, and the child never waits for us.
        progress, notes = Path(scratch, "progress"), Path(scratch, "notes")
        process = _start(arguments, progress, notes)
        try:
            with progress.open(encoding="utf-8", errors="replace") as lines:
                status = Status()
                while process.poll() is None:
                    for line in lines.readlines():
                        with suppress(ValueError, TypeError):
                            status = Status(**json.loads(line))
                    yield status
        finally:
            if process.poll() is None:
                _stop(process)
                _clearUp(output, existed, leftovers)
        said = re.sub(r"(?m)^error: ", "", notes.read_text(encoding="utf-8", errors="replace")).strip()
        fields = re.findall(r"(?m)^(\w.*?)  +(.+)$", progress.read_text(encoding="utf-8", errors="replace"))
    if process.returncode:
        raise InputError(said or f"fourierssm {name} stopped with status {process.returncode}")
    return Said(said, dict(fields))


def _each(values: Any) -> Sequence[Any]:
    """An option's values. A mapping's are written as `--structure` takes them: femur=1+7."""
    if isinstance(values, Mapping):
        return [f"{name}={'+'.join(map(str, _each(parts)))}" for name, parts in values.items()]
    return values if isinstance(values, list | tuple) else [values]


def despiteFailedCases(steps: Steps[Said], written: Path) -> Steps[None]:
    """A command over many cases fails if any case does. If it still wrote this file, that says which and why."""

    def writtenAt() -> int | None:
        return written.stat().st_mtime_ns if written.exists() else None

    before = writtenAt()
    try:
        yield from steps
    except InputError:
        if writtenAt() == before:
            raise


@contextmanager
def keptOnSuccess(wanted: Path) -> Iterator[Path]:
    """A new folder, named like `wanted`, that is removed if the job fails or is cancelled."""
    folder = unusedPath(wanted)
    try:
        yield folder
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def unusedPath(wanted: Path) -> Path:
    """`wanted`, or the same with the first number that is free."""
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted for number in count(1))
    return next(path for path in numbered if not path.exists())


def _python() -> str:
    """As Slicer finds it. While its home module opens, `sys.executable` is still the application itself."""
    return shutil.which("PythonSlicer") or sys.executable


def _start(arguments: list[Any], progress: Path, notes: Path) -> subprocess.Popen[bytes]:
    scratch = str(progress.parent)
    with progress.open("wb") as stdout, notes.open("wb") as stderr:
        return subprocess.Popen(
            [_python(), *PROGRAM, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            cwd=Path(FourierSSMLib.__file__).parent.parent,
            env=os.environ | {"PYTHONIOENCODING": "utf-8", "TMPDIR": scratch},
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _stop(process: subprocess.Popen[bytes]) -> None:
    """End the whole tree: PythonSlicer is only a launcher, and a batch or a build has workers."""
    if sys.platform == "win32":
        kill = ["taskkill", "/T", "/F", "/PID", str(process.pid)]
        subprocess.run(kill, capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW, check=False)
    else:
        # The launcher dies at once and leaves Python running, so wait for the group and not for our child.
        with suppress(ProcessLookupError, PermissionError):  # macOS gives the second for a group of zombies.
            for request in (signal.SIGTERM, signal.SIGKILL):
                os.killpg(process.pid, request)
                deadline = time.monotonic() + GRACE_SECONDS
                while time.monotonic() < deadline:
                    time.sleep(0.01)
                    process.poll()
                    os.killpg(process.pid, 0)  # Raises once none is left.
    process.wait()


def _unfinishedWrites(output: Path) -> set[Path]:
    """The files and folders in which the library writes before it moves the result into place."""
    return set((output if output.is_dir() else output.parent).glob(".writing-*"))


def _clearUp(output: Path, existed: bool, leftovers: set[Path]) -> None:
    """Do what a child that was killed had no time to."""
    with suppress(OSError):
        for path in _unfinishedWrites(output) - leftovers:
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink()
        if not existed:
            output.rmdir()  # Only if it is an empty folder.
