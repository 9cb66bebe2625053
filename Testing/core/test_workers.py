import logging
import os
import subprocess
import sys
import time

import psutil
import pytest

from FourierSSMLib.core.workers import WorkerPool


def test_a_crash_or_an_error_fails_only_its_own_job():
    with WorkerPool(1) as pool:
        before, crash, error, after = (pool.submit(*call) for call in [(abs, -1), (os._exit, 9), (int, "x"), (abs, -2)])
    assert (before.result(), after.result()) == (1, 2)
    with pytest.raises(ChildProcessError, match="exit code 9"):
        crash.result()
    with pytest.raises(ValueError, match="'x'"):
        error.result()


def test_a_worker_is_one_lasting_process_with_one_blas_thread_whose_printing_does_no_harm(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    with WorkerPool(1) as pool:
        first = pool.submit(os.getpid).result()
        pool.submit(print, "noise", flush=True).result()
        assert pool.submit(os.getpid).result() == first != os.getpid()
        assert pool.submit(os.getenv, "OPENBLAS_NUM_THREADS").result() == "1"
    assert not psutil.pid_exists(first)


def test_a_workers_warnings_reach_the_parents_log(caplog):
    with WorkerPool(1) as pool:
        pool.submit(logging.getLogger("FourierSSMLib.files").warning, "%s looks odd", "a.nii").result()
    assert caplog.messages == ["a.nii looks odd"]


def test_leaving_by_an_exception_stops_running_jobs():
    with pytest.raises(KeyboardInterrupt), WorkerPool(1) as pool:
        worker = pool.submit(os.getpid).result()
        jobs = [pool.submit(time.sleep, 600) for _ in range(3)]
        raise KeyboardInterrupt
    assert all(job.done() for job in jobs)
    assert not psutil.pid_exists(worker)


def test_busy_workers_of_a_script_without_a_main_guard_die_when_it_is_killed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import os, time\nfrom FourierSSMLib.core.workers import WorkerPool\npool = WorkerPool(1)\n"
        "pool.submit(os.getpid).result()\njob = pool.submit(time.sleep, 600)\nprint('busy', flush=True)\njob.result()\n"
    )
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        assert parent.stdout.readline().strip() == b"busy"
        parent.kill()
        # The worker shares this pipe, so it ends only when the worker does.
        assert parent.communicate(timeout=60) == (b"", b"")
