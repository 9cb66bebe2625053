"""Worker processes that can be started from anywhere, and that fail one at a time.

`ProcessPoolExecutor` would re-run a script that has no `__main__` guard (or, in Slicer, has no script at all), fail
every waiting job when one worker crashes, and leave its workers running when the parent is killed.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import IO, Any

from .parallel import core_count, keep_to_one_core

_ONE_THREAD = dict.fromkeys(
    (
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
        "VTK_SMP_MAX_THREADS",
    ),
    "1",
)
# Ctrl-C reaches the whole process group, but it is the parent's to handle.
_START = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); sys.path[:] = sys.argv[1:]; "
    f"from {__name__} import serve; serve()"
)


class WorkerPool(ThreadPoolExecutor):
    """Each thread hands its jobs to a process of its own. Jobs must be functions of an importable module."""

    def __init__(self, workers: int | None = None, inherited: IO[bytes] | None = None) -> None:
        """Except on Windows, the processes have the `inherited` file open too."""
        super().__init__(workers or core_count())
        self._processes: dict[int, subprocess.Popen] = {}
        self._inherited = [inherited.fileno()] if inherited and os.name == "posix" else []
        self._lock = threading.Lock()
        self._abandoned = False

    def submit(self, job: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        return super().submit(self._call, (job, args, kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Unless asked to finish everything, also stops the jobs that are running."""
        if wait and not cancel_futures:
            super().shutdown()
        with self._lock:
            self._abandoned = True
            for process in self._processes.values():
                _hang_up(process.stdin)
        super().shutdown(cancel_futures=True)
        while self._processes:
            _reap(self._processes.popitem()[1])

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=failure is not None)

    def _own_process(self) -> Any:
        with self._lock:
            if self._abandoned:
                raise ChildProcessError("the workers were stopped")
            if threading.get_ident() not in self._processes:
                self._processes[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-P", "-c", _START, *map(str, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    pass_fds=self._inherited,
                    env=os.environ | _ONE_THREAD,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
            return self._processes[threading.get_ident()]

    def _call(self, call: tuple) -> Any:
        request, process = pickle.dumps(call), self._own_process()
        try:
            _send(request, process.stdin)
            value, error, notes = pickle.load(process.stdout)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            with self._lock:
                del self._processes[threading.get_ident()]
            raise ChildProcessError(f"the worker died (exit code {_reap(process)}), perhaps out of memory") from None
        for note in notes:
            if (log := logging.getLogger(note.name)).isEnabledFor(note.levelno):
                log.handle(note)
        if error is not None:
            raise error
        return value


def _send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _hang_up(pipe: Any) -> None:
    with suppress(OSError):
        pipe.close()


def _reap(process: subprocess.Popen) -> int:
    _hang_up(process.stdin)
    _hang_up(process.stdout)
    return process.wait()


def serve() -> None:
    """A worker's life: answer requests until the parent closes the pipe or dies, even in the middle of a job."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Keep the libraries off our pipes: they print, and on Windows they hang on loading while standard input is read.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    waiting: SimpleQueue[bytes] = SimpleQueue()
    notes: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.getLogger("FourierSSMLib").addHandler(QueueHandler(notes))
    logging.getLogger("FourierSSMLib").setLevel(logging.INFO)

    def listen() -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                waiting.put(pickle.load(requests))
        os._exit(0)

    threading.Thread(target=listen).start()
    keep_to_one_core()
    try:
        while True:
            _send((*_outcome(waiting.get()), [notes.get() for _ in range(notes.qsize())]), answers)
    finally:
        os._exit(1)


def _outcome(request: bytes) -> tuple[Any, Exception | None]:
    try:
        job, args, kwargs = pickle.loads(request)
        return job(*args, **kwargs), None
    except Exception as error:
        return None, error
