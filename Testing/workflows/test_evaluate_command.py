import errno
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest

from FourierSSMLib import load
from FourierSSMLib.cli import main
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.tables import read_table

FROZEN = Path(__file__).parents[1] / "formats" / "1"


def table(folder, cases):
    write_cases(folder / "table.csv", cases)
    return folder / "table.csv"


def test_shapes_are_evaluated_without_images(knees, tmp_path, capsys):
    cases = table(tmp_path, [replace(case, images=()) for case in read_cases(knees)])
    options = ["--shapes", "--structure", "femur=1", "--enlarge", "nonrigid-movement", "--modes", "40", "--folds", "3"]
    assert main(["evaluate", cases, "-o", tmp_path / "out", *options]) == 0
    rows = read_table(tmp_path / "out/generalisation.csv")
    assert list(rows[0]) == ["method", "modes", "pp_mm", "pcs_mm"]
    error = {(row["method"], int(row["modes"])): float(row["pcs_mm"]) for row in rows}
    assert error["nonrigid-movement", 40] < error["none", 3]
    for name in ("generalisation", "compactness", "specificity", "learning_curve"):
        assert read_table(tmp_path / f"out/{name}.csv") and (tmp_path / f"out/{name}.png").stat().st_size
    assert len(read_table(tmp_path / "out/wilcoxon.csv")) == 2
    assert "Would more labels help?" in capsys.readouterr().out


def test_every_case_is_segmented_and_scored_with_its_subject_in_one_fold(knees, tmp_path):
    cases = [replace(case, subject=name) for case, name in zip(read_cases(knees), "aAbcd", strict=False)]
    options = ["--structure", "femur=1", "--search", "snake", "--folds", "2", "--no-learning-curve", "--effort", "0.05"]
    assert main(["evaluate", table(tmp_path, cases), "-o", tmp_path / "out", *options]) == 0
    scores = read_table(tmp_path / "out/scores.csv")
    results = read_table(tmp_path / "out/results.csv")
    assert [row["id"] for row in results] == [case.id for case in cases]
    assert [row["expected_dice"] for row in scores] == [row["femur_expected_dice"] for row in results]
    assert [row["subject"] for row in results] == list("aabcd")
    assert all((tmp_path / f"out/{case.id}.seg.nrrd").exists() for case in cases)
    assert scores[0]["fold"] == scores[1]["fold"] and {row["fold"] for row in scores} == {"1", "2"}
    assert float(read_table(tmp_path / "out/summary.csv")[0]["dice"]) > 0.8


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"images": ()}, [], "--shapes"),
        ({"subject": "one"}, [], "subjects"),
        ({}, ["--enlarge", "magic"], "magic"),
        ({}, ["--section"], "--shapes"),
        ({}, ["--shapes", "--search", "snake"], "--search"),
        ({}, ["--shapes", "--no-final-pass"], "--no-final-pass"),
    ],
)
def test_what_cannot_be_evaluated_is_refused_before_training(knees, tmp_path, capsys, change, options, message):
    cases = table(tmp_path, [replace(case, **change) for case in read_cases(knees)[:3]])
    assert main(["evaluate", cases, "-o", tmp_path / "out", *options]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_input_is_never_overwritten(knees, tmp_path, capsys):
    cases = shutil.move(table(tmp_path, read_cases(knees)), tmp_path / "summary.csv")
    assert main(["evaluate", cases, "-o", tmp_path, "--shapes"]) == 1
    assert "is an input" in capsys.readouterr().err


@pytest.fixture
def quickly(tmp_path, monkeypatch):
    """Runs `evaluate` on four tiny cases into `out`, with a ready model in place of each fold's."""
    model = load(FROZEN / "generic" / "model.fssm")
    monkeypatch.setattr("FourierSSMLib.workflows.evaluation.segmentation.train", lambda *_: model)
    monkeypatch.setattr("FourierSSMLib.workflows.batch.cohort.WorkerPool", lambda _: ThreadPoolExecutor(1))
    both = read_cases(FROZEN / "results" / "cases.csv") * 2
    cases = table(tmp_path, [replace(case, id=name, subject=name) for case, name in zip(both, "abcd", strict=True)])
    words = ["evaluate", cases, "-o", tmp_path / "out", "--enlarge", "none", "--correspondence", "registration"]
    return lambda *options: main([*words, *options])


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *((name, []) for name in ("summary.csv", "scores.csv", "verdict.txt", "b.seg.nrrd", "b_patella.vtp")),
        *((name, ["--shapes"]) for name in ("summary.csv", "specificity.png")),
    ],
)
def test_a_users_file_stops_it_before_it_starts(quickly, tmp_path, capsys, name, kind):
    (tmp_path / "out").mkdir()
    (mine := tmp_path / "out" / name).write_text("mine")
    assert quickly(*kind) == 1
    assert f"{mine}: exists and was not written by FourierSSM" in capsys.readouterr().err
    assert list(mine.parent.iterdir()) == [mine] and mine.read_text() == "mine"


def test_it_replaces_its_own_tables_all_at_once_and_edited_ones_only_if_told(quickly, tmp_path, monkeypatch, capsys):
    out = tmp_path / "out"
    assert quickly() == 0
    assert (out / "learning_curve.png").exists() and not list(out.glob(".writing*"))
    assert quickly("--shapes", "--no-learning-curve") == 0
    assert (out / "scores.csv").exists() and not (out / "learning_curve.png").exists()

    (out / "verdict.txt").write_text("mine")
    assert quickly("--shapes") == 1 and "was edited" in capsys.readouterr().err
    before = {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}
    with monkeypatch.context() as full:
        full.setattr("matplotlib.figure.Figure.savefig", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
        assert quickly("--shapes", "--overwrite") == 1
    assert ".writing" not in capsys.readouterr().err
    assert {file: file.read_bytes() for file in out.rglob("*") if file.is_file()} == before
    assert quickly("--shapes", "--overwrite") == 0 and "good enough" in (out / "verdict.txt").read_text()

    labels = read_scan(out / "a.seg.nrrd")
    write_scan(out / "a.seg.nrrd", labels.with_voxels(labels.voxels[::-1].copy()))
    assert quickly() == 1 and "a.seg.nrrd: was edited" in capsys.readouterr().err
