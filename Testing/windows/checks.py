"""What only Windows gets wrong. test_windows.py runs these under Wine; on Windows, name this file to pytest."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from FourierSSMLib.files.landmarks import read_landmarks, write_landmarks
from FourierSSMLib.files.scans import WRITABLE_SUFFIXES, read_scan, write_scan
from FourierSSMLib.files.surfaces import read_surface, write_surface
from FourierSSMLib.files.tables import read_table, write_table
from FourierSSMLib.geometry.isosurface import mask_surface

ROOT = Path(__file__).parents[2]
FROZEN = ROOT / "Testing" / "formats" / "1" / "generic"
NAMES = ("Müller", "患者")
"""One that the Western code page has, and one that it lacks."""


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / " ".join(NAMES)).mkdir()
    return folder


def fourierssm(*words):
    """Its output goes to a console, or a file, that can show nothing but ASCII."""
    command, plain = [sys.executable, "-m", "FourierSSMLib", *words], os.environ | {"PYTHONIOENCODING": "ascii"}
    return subprocess.run(command, cwd=ROOT, env=plain, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_this_is_windows_without_pythons_utf8_mode():
    assert sys.platform == "win32" and not sys.flags.utf8_mode


@pytest.mark.parametrize("suffix", WRITABLE_SUFFIXES)
def test_a_scan_goes_through_a_path_beyond_ascii(folder, suffix):
    scan = read_scan(FROZEN / "scan.nrrd")
    write_scan(path := folder / f"{NAMES[1]}{suffix}", scan)
    assert path.is_file() and np.array_equal(read_scan(path).voxels, scan.voxels)


@pytest.mark.parametrize("suffix", [".stl", ".ply", ".obj", ".vtk", ".vtp"])
def test_a_surface_goes_through_a_path_beyond_ascii(folder, suffix):
    mesh = mask_surface(read_scan(FROZEN / "expected-default.seg.nrrd"))
    write_surface(path := folder / f"{NAMES[1]}{suffix}", mesh.to_polydata())
    assert path.is_file() and read_surface(path).volume == pytest.approx(mesh.volume, rel=1e-3)


def test_landmarks_keep_names_beyond_ascii(folder):
    write_landmarks(folder / "clicks.mrk.json", dict(zip(NAMES, np.eye(3), strict=False)))
    assert [name.casefold() for name in read_landmarks(folder / "clicks.mrk.json")] == [n.casefold() for n in NAMES]


def test_a_batch_runs_on_workers_resumes_and_names_its_cases_to_a_console_that_cannot_show_them(folder):
    model, table, results = shutil.copy(FROZEN / "model.fssm", folder), folder / "cases.csv", folder / "Ergebnisse"
    write_table(table, [{"id": name, "image": f"{name}.nrrd"} for name in NAMES])
    first, second = (results / f"{name}.seg.nrrd" for name in NAMES)

    shutil.copy(FROZEN / "scan.nrrd", folder / f"{NAMES[0]}.nrrd")
    run = fourierssm("segment", model, table, "-o", results, "--workers", "2")
    assert run.returncode == 1 and ascii(NAMES[1]).strip("'") in run.stderr and "Traceback" not in run.stderr
    assert [row["status"] == "failed" for row in read_table(results / "results.csv")] == [False, True]
    written = first.stat().st_mtime_ns

    shutil.copy(FROZEN / "scan.nrrd", folder / f"{NAMES[1]}.nrrd")
    run = fourierssm("segment", model, table, "-o", results, "--workers", "1")
    assert run.returncode == 0 and "1 of 2 results were already there" in run.stderr, run.stderr
    assert ascii(folder.name).strip("'") in run.stdout
    assert first.stat().st_mtime_ns == written and not list(results.glob(".writing*"))
    expected, found = read_scan(FROZEN / "expected-default.seg.nrrd").voxels > 0, read_scan(second).voxels > 0
    assert 2 * (expected & found).sum() / (expected.sum() + found.sum()) > 0.97
    assert [row["id"] for row in read_table(results / "results.csv")] == list(NAMES)
