import os
import tempfile
from contextlib import suppress
from dataclasses import replace

import psutil
import pytest
import slicer
from slicer_harness import user

from FourierSSMLib.files.cases import read_cases, write_cases


@pytest.fixture
def running_batch(ready, knees, tmp_path, monkeypatch):
    """A long batch that has started its workers. Returns the child's process group and the folder that it writes in."""
    from FourierSSMSlicer import job

    write_cases(tmp_path / "many.csv", [replace(read_cases(knees)[0], id=f"copy{n}") for n in range(200)])
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    started, start = [], job._start
    monkeypatch.setattr(job, "_start", lambda *arguments: started.append(start(*arguments)) or started[0])
    user.open_tab(ready, "Batch")
    user.enter_path(ready.batch.source.tableEdit, tmp_path / "many.csv")
    user.enter_path(ready.batch.outputEdit, scratch / "results")
    user.press(ready.batch.runButton)
    user.wait_until(lambda: ready.session.progressBar.maximum == 200)
    assert not ready.batch.runButton.enabled and "running job" in ready.batch.reason.text
    return started[0].pid, scratch


def living(group):
    """Once the launcher is dead, what it started may stay a zombie for as long as the system pleases."""
    count = 0
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            count += os.getpgid(process.pid) == group and process.status() != psutil.STATUS_ZOMBIE
    return count


@pytest.mark.parametrize("how", ["cancel", "close the scene"])
def test_stopping_a_job_ends_its_processes_and_leaves_nothing_behind(ready, running_batch, how):
    group, scratch = running_batch
    assert living(group)
    if how == "cancel":
        user.press(ready.session.cancelButton)
    else:
        slicer.mrmlScene.Clear()
    assert not living(group)
    assert {path.name for path in scratch.iterdir()} <= {"results"}, "only finished cases may stay"
    assert not list(scratch.rglob(".writing*"))
    assert ready.session.job is None and not ready.session.progressBar.visible
    assert ready.batch.runButton.enabled == (how == "cancel")


def test_a_child_that_ignores_the_request_is_killed_and_cleared_up_after(logic, monkeypatch, tmp_path):
    stubborn = """
import os, pathlib, signal, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
output = pathlib.Path(sys.argv[sys.argv.index("-o") + 1])
(output / ".writing-batch").mkdir(parents=True)
(output / ".writing-results.csv").touch()
print('{"step": "Stuck", "done": %d, "total": 1}' % os.getpgrp())
time.sleep(60)
"""
    monkeypatch.setattr("FourierSSMSlicer.job.PROGRAM", ("-u", "-c", stubborn))
    job = logic.startBatch("femur.fssm", "cases.csv", tmp_path / "results")
    user.wait_until(lambda: job.poll() and job.status.step == "Stuck", 60)
    job.cancel()
    assert not living(job.status.done) and not any(tmp_path.iterdir())


def test_cancelling_a_build_ends_its_crew(logic, monkeypatch, tmp_path):
    training = """
import functools, os, time
from FourierSSMLib.core import crew, progress
crew.has_spare_cores = lambda: True
print('{"step": "Training", "done": %d, "total": 1}' % os.getpgrp())
with crew.crew_on_call():
    crew.in_crew([functools.partial(time.sleep, 60)] * 2, "", progress.silent)
"""
    monkeypatch.setattr("FourierSSMSlicer.job.PROGRAM", ("-u", "-c", training))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    job = logic.startBuild("cases.csv", tmp_path / "femur.fssm")
    user.wait_until(lambda: job.poll() and job.status.step == "Training", 60)
    user.wait_until(lambda: living(job.status.done) == 4, 60)  # The launcher, Python and two workers.
    job.cancel()
    assert not living(job.status.done) and not any(tmp_path.iterdir())


def test_declining_the_packages_starts_nothing(panel, monkeypatch, tmp_path):
    def declined(*_, **__):
        raise RuntimeError("User declined package installation")

    monkeypatch.setattr(slicer.packaging, "pip_ensure", declined)
    monkeypatch.setattr(slicer.app, "temporaryPath", str(tmp_path))
    user.press(panel.tryButton)
    assert "scikit-learn" in panel.session.message.text
    assert panel.session.job is None and not any(tmp_path.iterdir())


def test_try_it_goes_from_an_empty_scene_to_a_result(panel):
    user.press(panel.tryButton)
    user.wait_for_job(panel)
    assert panel.segment.result.status.text.startswith("OK"), panel.session.message.text
    assert "synthetic" in panel.session.message.text
    assert user.mask_of(panel.segment.result.node(), panel.segment.scan()).any()


def test_the_modules_own_self_test_passes():
    from FourierSSM import FourierSSMTest

    FourierSSMTest().runTest()
