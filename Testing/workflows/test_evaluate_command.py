import shutil
from dataclasses import replace

import pytest

from FourierSSMLib.cli import main
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.tables import read_table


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
    cases = [replace(case, subject=name) for case, name in zip(read_cases(knees), "aabcd", strict=False)]
    options = ["--structure", "femur=1", "--search", "snake", "--folds", "2", "--no-learning-curve", "--effort", "0.05"]
    assert main(["evaluate", table(tmp_path, cases), "-o", tmp_path / "out", *options]) == 0
    scores = read_table(tmp_path / "out/scores.csv")
    assert [row["id"] for row in read_table(tmp_path / "out/results.csv")] == [case.id for case in cases]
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
