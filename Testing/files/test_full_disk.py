"""Every writer and command, stopped at seeded byte counts by a limit on the size of files, in a child process."""

import io
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from FourierSSMLib import load, segment_cases
from FourierSSMLib.cli import main
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.landmarks import write_landmarks
from FourierSSMLib.files.output import copy_file, write_text
from FourierSSMLib.files.scans import WRITABLE_SUFFIXES, write_scan
from FourierSSMLib.files.surfaces import SURFACE_SUFFIXES
from FourierSSMLib.files.tables import write_table
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.workflows.evaluation.report import plot
from FourierSSMLib.workflows.export import write_shape

resource = pytest.importorskip("resource", reason="this system has no limit on the size of files")

FROZEN = Path(__file__).parents[1] / "formats" / "1"
MODEL, SCAN = FROZEN / "generic" / "model.fssm", FROZEN / "generic" / "scan.nrrd"
ROWS = [{"line": "a", "x": x, "y": x / 7} for x in range(1, 4)]
SHEARED = np.eye(4) + 0.3 * np.eye(4, k=1)


@cache
def result():
    return load(MODEL).segment(SCAN)


def surface(path):
    points = result().points
    write_shape(path, result().model.template, points, height=points[:, 2])


def noise(affine):
    return Volume(np.random.default_rng(0).integers(0, 999, (30, 30, 30), np.int16), affine)


WRITERS = {
    **{f"scan{suffix}": lambda path: write_scan(path, noise(np.eye(4))) for suffix in WRITABLE_SUFFIXES},
    **{f"sheared{suffix}": lambda path: write_scan(path, noise(SHEARED)) for suffix in (".nii", ".nii.gz")},
    **{f"labels{suffix}": lambda path: result().save(path) for suffix in WRITABLE_SUFFIXES},
    **{f"surface{suffix}": surface for suffix in SURFACE_SUFFIXES},
    "model.fssm": lambda path: result().model.save(path, overwrite=True),
    "a.shape.npz": lambda path: result().save_shape(path),
    "clicks.mrk.json": lambda path: write_landmarks(path, {"apex": np.ones(3)}),
    "table.csv": lambda path: write_table(path, ROWS),
    "page.html": lambda path: write_text(path, "words " * 9999),
    "copy.nrrd": lambda path: copy_file(SCAN, path),
    "plot.png": lambda path: plot(path, ROWS, "line", ("x", "x"), {"y": "y"}),
}
COMMANDS = {
    "build": ["build", FROZEN / "results", "-o", "{}/model.fssm"],
    "segment": ["segment", MODEL, SCAN, "-o", "{}/labels.nii"],
    "batch": ["segment", MODEL, FROZEN / "cohort.csv", "-o", "{}", "--workers", "1"],
    "analyze": ["analyze", MODEL, FROZEN / "results", "-o", "{}"],
    "complete": ["complete", MODEL, FROZEN / "results" / "knee07_patella.vtp", "-o", "{}/whole.ply"],
    "sample": ["sample", MODEL, "-o", "{}", "-n", "2", "--format", "ply"],
}


@pytest.fixture(scope="module")
def in_child():
    with ProcessPoolExecutor(1, get_context("spawn")) as child:
        yield lambda check, *arguments: child.submit(check, *arguments).result()


@pytest.fixture(autouse=True)
def no_bytecode(monkeypatch):
    """Python would keep a cut-short .pyc of a module that it first imports under a limit, and fail on it later."""
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")


def limit_files_to(size):
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), resource.getrlimit(resource.RLIMIT_FSIZE)[1]))


@contextmanager
def limit_lifted_afterwards():
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_blames(folder, message):
    assert str(folder) in message and "cannot be written" in message and ".writing" not in message, message


def check_writer(name, folder):
    WRITERS[name](path := folder / name)
    size, random = path.stat().st_size, np.random.default_rng(0)
    path.write_text("the old file")
    # A writer's last bytes are flushed as it closes, where a failure is most easily missed.
    ends = [1] if name == "plot.png" else [1, 2, 3, 5, 9, 17]
    for limit in (0, *random.integers(size, size=len(ends)), *(size - end for end in ends)):
        message = f"a cut at {limit} of {size} bytes went unnoticed"
        with limit_lifted_afterwards():
            limit_files_to(limit)
            try:
                WRITERS[name](path)
            except InputError as error:
                message = str(error)
        assert_blames(path, message)
        assert contents(folder) == {path: b"the old file"}
    with limit_lifted_afterwards():
        limit_files_to(size)
        WRITERS[name](path)


def run(words, limit=None):
    # Learning takes long, and writes nothing.
    quick = patch("FourierSSMLib.model.building.build", lambda *_, **__: load(MODEL))
    with quick, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as said, limit_lifted_afterwards():
        if limit is not None:
            limit_files_to(limit)
        return main(words), said.getvalue()


def check_command(name, folder):
    words = [str(word).replace("{}", str(folder)) for word in COMMANDS[name]]
    assert run(words)[0] == 0
    before, random = contents(folder), np.random.default_rng(0)
    sizes = sorted({len(content) for content in before.values() if content})
    for limit in (random.integers(1, sizes[0]), random.integers(1, sizes[-1]), sizes[-1] - 1):
        code, said = run(words, limit)
        assert code == 1, f"a cut at {limit} bytes went unnoticed"
        assert_blames(folder, said)
        assert contents(folder) == before


def check_demo(folder):
    code, said = run(["demo", "-o", str(folder / "demo")], 5000)
    assert code == 1 and not contents(folder)
    assert_blames(folder / "demo", said)


def check_accept(folder):
    shutil.copytree(FROZEN / "results", folder := folder / "results")
    before = contents(folder)
    code, said = run(["accept", str(folder), "knee07"], 100)
    assert code == 1 and contents(folder) == before
    assert_blames(folder, said)


def check_batch_on_a_disk_that_fills(folder):
    shutil.copytree(FROZEN / "results", folder := folder / "results")
    results = {path: content for path, content in contents(folder).items() if path.name.startswith("knee")}
    with limit_lifted_afterwards(), ThreadPoolExecutor(1) as thread:
        submit = thread.submit
        thread.submit = lambda *task: limit_files_to(20_000) or submit(*task)
        rows = segment_cases(MODEL, FROZEN / "cohort.csv", folder, executor=thread, final_pass=False)
    for row in rows:
        assert row["status"] == "failed" and "cannot be written" in row["reason"] and ".writing" not in row["reason"]
    assert len(rows) == 2 and results.items() <= contents(folder).items()


@pytest.mark.parametrize("name", WRITERS)
def test_a_writer_that_is_cut_short_says_so_and_leaves_the_old_file(in_child, tmp_path, name):
    in_child(check_writer, name, tmp_path)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_that_is_cut_short_fails_and_leaves_the_old_files(in_child, tmp_path, name):
    in_child(check_command, name, tmp_path)


def test_a_demo_that_is_cut_short_leaves_nothing(in_child, tmp_path):
    in_child(check_demo, tmp_path)


def test_an_acceptance_that_cannot_be_recorded_changes_nothing(in_child, tmp_path):
    in_child(check_accept, tmp_path)


def test_a_disk_that_fills_during_a_batch_fails_its_cases_and_keeps_their_old_results(in_child, tmp_path):
    in_child(check_batch_on_a_disk_that_fills, tmp_path)
