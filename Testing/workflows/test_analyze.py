import re
from dataclasses import replace

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from FourierSSMLib import InputError, analyze, segment_cases
from FourierSSMLib.cli import main
from FourierSSMLib.files.cases import file_stem, read_cases, write_cases
from FourierSSMLib.files.scans import read_scan
from FourierSSMLib.files.segmentations import write_segmentation
from FourierSSMLib.files.surfaces import read_surface
from FourierSSMLib.files.tables import read_table
from FourierSSMLib.shapes.fourier import contours, frequencies

MARKUP = r"<script>$\x{$</script>"


def point_arrays(path):
    reader = vtkXMLPolyDataReader()
    reader.SetFileName(str(path))
    reader.Update()
    data = reader.GetOutput().GetPointData()
    return {data.GetArrayName(n): vtk_to_numpy(data.GetArray(n)) for n in range(data.GetNumberOfArrays())}


@pytest.fixture(scope="module")
def analysed(knees, knee_model_file, tmp_path_factory):
    """Six knees, of which the first two are one subject's, with markup for names, and a seventh whose file is bad."""
    folder, cases = tmp_path_factory.mktemp("analysis"), read_cases(knees)
    (folder / "bad.nrrd").write_text("not a label map")
    cases = [replace(case, covariates={"arm": MARKUP if n < 3 else "_b"}) for n, case in enumerate(cases)]
    cases[1] = replace(cases[1], subject=cases[0].subject, id=f"../{MARKUP}")
    cases.append(replace(cases[5], id="bad", subject="bad", segmentation=folder / "bad.nrrd"))
    write_cases(folder / "cases.csv", cases)
    options = ["--by", "arm", "--export", "vtp", "stl", "ply", "particles", "descriptors"]
    code = main(["analyze", knee_model_file, folder / "cases.csv", "-o", folder / "out", *options])
    return code, cases, folder / "out"


def test_a_bad_case_is_a_failed_row_and_the_rest_are_measured(analysed):
    code, cases, folder = analysed
    rows = read_table(folder / "measures.csv")
    assert code == 1
    assert [row["id"] for row in rows] == [case.id for case in cases]
    assert (rows[-1]["status"], "bad.nrrd" in rows[-1]["reason"]) == ("failed", True)
    labels = read_scan(cases[0].segmentation)
    assert float(rows[0]["femur_volume_ml"]) == pytest.approx(
        (labels.voxels == 1).sum() * labels.voxel_volume / 1e3, rel=0.01
    )
    assert all(60 < float(row["epicondylar_width_mm"]) < 100 for row in rows[:-1])
    assert len(read_table(folder / "scores.csv")) == 6


def test_the_comparison_counts_subjects_and_writes_its_map(analysed):
    folder = analysed[2]
    tests = read_table(folder / "tests.csv")
    assert [(row["test"], row["subjects"]) for row in tests] == [("shape with size", "5"), ("shape without size", "5")]
    assert min(float(row["p"]) for row in tests) > 0.07  # Five subjects split only ten ways.
    assert {"difference_mm", "p_corrected", "p_corrected_without_size"} <= set(point_arrays(folder / "difference.vtp"))
    assert "femur_volume_ml" not in [row["measure"] for row in read_table(folder / "measure_tests.csv")]
    assert [row["left"] for row in read_table(folder / "asymmetry.csv")] == [analysed[1][1].id]


def test_the_report_holds_everything_and_users_text_stays_text(analysed):
    folder = analysed[2]
    page = (folder / "report.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    assert page.count("data:image/jpeg") == 6
    assert sorted(path.name for path in folder.parent.iterdir()) == ["bad.nrrd", "cases.csv", "out"]


def test_exports_hold_the_same_points(analysed, knee_model):
    _, cases, folder = analysed
    left, template = cases[1], knee_model.template
    stem = f"{file_stem(left.id)}_femur"
    aligned, local = (np.loadtxt(folder / "particles" / f"{stem}_{space}.particles") for space in ("world", "local"))
    assert (folder / "particles" / f"{stem}_local.particles").read_bytes().endswith(b"\n")
    for suffix in ("vtp", "stl", "ply"):
        mesh = read_surface(folder / "meshes" / f"{stem}.{suffix}")
        assert mesh.volume == pytest.approx(template.surface(aligned, 0).volume, rel=1e-3)
    labels, seen = read_scan(left.segmentation), point_arrays(folder / "meshes" / f"{stem}.vtp")["seen"] > 0
    assert 0.3 < labels.with_voxels((labels.voxels == 1).astype(np.uint8)).sample(local[seen]).mean() < 0.7
    row = [row for row in read_table(folder / "descriptors.csv") if row["id"] == left.id][20]
    harmonics = [
        complex(float(row[f"xy_{k}_re_mm"]), float(row[f"xy_{k}_im_mm"])) for k in frequencies(template.descriptors)
    ]
    contour = contours(np.array(harmonics)[:, None], template.contours.shape[1])
    assert np.abs(contour - aligned[template.contours[20], :2]).mean() < 0.1


def test_a_segment_folder_is_analysed_as_it_is_until_a_segmentation_is_edited(knees, knee_model, tmp_path):
    results = segment_cases(knee_model, read_cases(knees)[:2], tmp_path)
    edited = read_cases(tmp_path / "cases.csv")[1].segmentation
    labels = read_scan(edited)
    grown = np.maximum(labels.voxels, np.roll(labels.voxels, 1, 1))
    write_segmentation(edited, labels.with_voxels(grown), knee_model.structures)
    rows = analyze(knee_model, tmp_path, tmp_path / "analysis", export=()).rows
    assert rows[0]["epicondylar_width_mm"] == results[0]["epicondylar_width_mm"]
    assert rows[1]["femur_volume_ml"] == pytest.approx(grown.sum() * labels.voxel_volume / 1000, rel=0.002)
    assert rows[1]["femur_area_mm2"] > results[1]["femur_area_mm2"]


def test_a_users_own_file_is_not_replaced(knees, knee_model, tmp_path):
    (tmp_path / "measures.csv").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        analyze(knee_model, read_cases(knees)[:1], tmp_path, export=())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("measures.csv", "mine")]


def test_a_mistyped_column_or_a_table_of_scans_is_refused_and_nothing_is_written(knees, knee_model, tmp_path):
    with pytest.raises(InputError, match=r"no such column; they have .*sex"):
        analyze(knee_model, knees, tmp_path / "out", "gender")
    with pytest.raises(InputError, match="fourierssm segment"):
        analyze(knee_model, [replace(case, segmentation=None) for case in read_cases(knees)], tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_samples_come_from_the_plain_model_and_repeat_with_the_seed(knee_model, knee_model_file, tmp_path):
    for folder in ("a", "b"):
        assert main(["sample", knee_model_file, "-o", tmp_path / folder, "-n", "2"]) == 0
    first, second, again = (
        read_surface(tmp_path / name) for name in ("a/sample001.vtp", "a/sample002.vtp", "b/sample001.vtp")
    )
    assert np.array_equal(first.points, again.points)
    assert first.volume != pytest.approx(second.volume, rel=1e-4)
    pca, scores = knee_model.pca, np.array(list(read_table(tmp_path / "a/samples.csv")[0].values())[1:], float)
    expected = knee_model.template.surface(pca.instance(scores * np.sqrt(pca.variances)), 0)
    assert first.volume == pytest.approx(expected.volume, rel=1e-3)
