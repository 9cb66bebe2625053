import re
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Barrier, BrokenBarrierError
from unittest.mock import Mock

import numpy as np
import pytest
import SimpleITK as sitk
from lumps import lump
from PIL import Image
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from FourierSSMLib import InputError, __version__, analyze, segment_cases
from FourierSSMLib.cli import main
from FourierSSMLib.core.cases import Case
from FourierSSMLib.core.progress import silent
from FourierSSMLib.files.cases import file_stem, read_cases, write_cases
from FourierSSMLib.files.provenance import Provenance
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.segmentations import write_segmentation
from FourierSSMLib.files.surfaces import read_surface
from FourierSSMLib.files.tables import read_table, write_table
from FourierSSMLib.model.labelled import MOST_SCANS_OPEN
from FourierSSMLib.shapes.fourier import contours, frequencies
from FourierSSMLib.workflows.batch.rows import measures_in
from FourierSSMLib.workflows.privacy import without_paths
from FourierSSMLib.workflows.statistics.atlas import Atlas
from FourierSSMLib.workflows.statistics.members import read_members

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
    cases = [
        replace(case, covariates={"status": MARKUP if n < 3 else "_b", "source": str(folder)})
        for n, case in enumerate(cases)
    ]
    cases[1] = replace(cases[1], subject=cases[0].subject.upper(), id=f"../{MARKUP}")
    cases[2] = replace(cases[2], images=(folder / "Jane Doe",))
    cases.append(replace(cases[5], id="bad", subject="bad", segmentation=folder / "bad.nrrd"))
    write_cases(folder / "cases.csv", cases)
    options = ["--by", "status", "--export", "vtp", "stl", "ply", "particles", "descriptors"]
    code = main(["analyze", knee_model_file, folder / "cases.csv", "-o", folder / "out", *options])
    return code, cases, folder / "out"


def test_a_bad_case_is_a_failed_row_and_the_rest_are_measured(analysed):
    code, cases, folder = analysed
    rows = read_table(folder / "measures.csv")
    assert code == 1
    assert [row["id"] for row in rows] == [case.id for case in cases]
    assert (rows[-1]["status"], "bad.nrrd" in rows[-1]["reason"]) == ("failed", True)
    assert rows[0]["covariate_status"] == MARKUP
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
    assert page.count("data:image/jpeg") == 5
    assert sorted(path.name for path in folder.parent.iterdir()) == ["bad.nrrd", "cases.csv", "out"]


def test_exports_hold_the_same_points(analysed, knee_model):
    _, cases, folder = analysed
    left, template = cases[1], knee_model.template
    stem = f"{file_stem(left.id)}_femur"
    spaces = ("mirrored_world", "local")
    aligned, local = (np.loadtxt(folder / "particles" / f"{stem}_{space}.particles") for space in spaces)
    assert (folder / "meshes" / f"{cases[0].id}_femur.stl").is_file()
    assert (folder / "particles" / f"{stem}_local.particles").read_bytes().endswith(b"\n")
    for suffix in ("vtp", "stl", "ply"):
        mesh = read_surface(folder / "meshes" / f"{stem}_mirrored.{suffix}")
        assert mesh.volume == pytest.approx(template.surface(aligned, 0).volume, rel=1e-3)
    labels, seen = read_scan(left.segmentation), point_arrays(folder / "meshes" / f"{stem}_mirrored.vtp")["seen"] > 0
    assert 0.3 < labels.with_voxels((labels.voxels == 1).astype(np.uint8)).sample(local[seen]).mean() < 0.7
    row = [row for row in read_table(folder / "descriptors.csv") if row["id"] == left.id][20]
    harmonics = [
        complex(float(row[f"xy_{k}_re_mm"]), float(row[f"xy_{k}_im_mm"])) for k in frequencies(template.descriptors)
    ]
    contour = contours(np.array(harmonics)[:, None], template.contours.shape[1])
    assert np.abs(contour - aligned[template.contours[20], :2]).mean() < 0.1


@pytest.fixture(scope="module")
def batch(knees, knee_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("batch") / "results"
    segment_cases(knee_model, read_cases(knees), folder)
    for case in read_cases(folder):
        rewrite_record(case, status="ok", reason="")
    return folder


@pytest.fixture
def results(batch, tmp_path, monkeypatch):
    """A copy of the batch, whose scans are left out, as is the drawing of the report: both take time."""
    monkeypatch.setattr("FourierSSMLib.workflows.analysis.write_report", lambda findings, path: path.write_text(""))
    folder = shutil.copytree(batch, tmp_path / "results")
    write_cases(folder / "cases.csv", [replace(case, images=(), landmarks=None) for case in read_cases(folder)])
    return folder


def rewrite_record(case, **cells):
    record = Provenance.of(case.segmentation)
    replace(record, row=record.row | cells).save(case.segmentation)


def grow(path, structures):
    """Edit a label map, and give its new volume."""
    labels = read_scan(path)
    grown = np.maximum(labels.voxels, np.roll(labels.voxels, 1, 1))
    write_segmentation(path, labels.with_voxels(grown), structures)
    return grown.sum() * labels.voxel_volume / 1000


def test_twins_that_were_saved_again_have_the_points_and_measures_of_their_results(batch, knee_model, tmp_path):
    originals = read_cases(batch)[:2]
    twins = [Case(f"{case.id}b", (), tmp_path / f"{case.id}.mha", side=case.side) for case in originals]
    for original, twin in zip(originals, twins, strict=True):
        sitk.WriteImage(sitk.ReadImage(original.segmentation), twin.segmentation)
    findings = analyze(knee_model, originals + twins, tmp_path / "out", export=())
    for number, written in enumerate(read_table(batch / "results.csv")[:2]):
        assert np.array_equal(findings.shapes[number].points, findings.shapes[number + 2].points)
        measures = measures_in(written)
        for row in findings.rows[number::2]:
            assert {column: row[column] for column in measures} == measures
    assert len(measures) > 10


def test_flagged_results_count_only_once_edited_accepted_or_asked_for(results, knee_model, knee_model_file, capsys):
    cases, out = read_cases(results), results.parent / "out"
    for case in cases[:4]:
        rewrite_record(case, status="review", reason="the scan is blank")
    volume = grow(cases[0].segmentation, knee_model.structures)
    assert main(["accept", results, cases[1].id, cases[2].id]) == 0
    findings = analyze(knee_model, results, out, "sex", export=())
    assert [row["included"] for row in findings.rows] == ["yes"] * 3 + ["no"] + ["yes"] * 2
    assert findings.rows[0]["femur_volume_ml"] == pytest.approx(volume, rel=0.002)
    assert findings.comparison.design.group_sizes == {"F": 3, "M": 2}
    assert "left out: 1 (F: 0 of 3, M: 1 of 3)" in findings.summary[1]
    assert "5 from 5 subjects were analysed; 1 left out" in findings.methods
    assert main(["analyze", knee_model_file, "-o", out, results, "--by", "sex", "--include-review"]) == 0
    assert "smallest possible p is 0.10" in capsys.readouterr().out
    assert read_table(out / "tests.csv")[0]["subjects"] == "6" and (out / "meshes").is_dir()
    analyze(knee_model, cases[:1], out, export=())
    assert not (out / "meshes").exists()


def test_a_flagged_result_that_cannot_be_included_is_counted_as_failed(results, knee_model):
    cases = read_cases(results)[:2]
    rewrite_record(cases[0], status="review", reason="the scan is blank")
    cases[0].segmentation.write_bytes(b"")
    findings = analyze(knee_model, cases, results.parent / "out", export=(), include_review=True)
    assert "Failed: 1" in findings.summary[0] and "included all the same" not in " ".join(findings.summary)
    assert "1 left out for want of a usable segmentation" in findings.methods


def test_a_flag_outlives_a_copy_that_loses_the_hidden_records(results, knee_model, monkeypatch):
    shutil.rmtree(results / ".fourierssm")
    write_table(results / "results.csv", [row | {"status": "review"} for row in read_table(results / "results.csv")])
    cases = read_cases(results)[:2]
    grow(cases[0].segmentation, knee_model.structures)
    monkeypatch.setattr("FourierSSMLib.core.parallel.core_count", lambda: 1)
    monkeypatch.setattr("FourierSSMLib.workflows.statistics.members.read_table", reads := Mock(wraps=read_table))
    assert list(analyze(knee_model, cases, results.parent / "out", export=()).included) == [True, False]
    assert reads.call_count == 1  # Once for the folder, not for each of its cases.


def test_no_segmentation_in_a_results_folder_drops_out_in_silence(results, knee_model, caplog):
    edited, stale, fine, *_ = read_cases(results)
    volume = grow(edited.segmentation, knee_model.structures)
    write_cases(results / "cases.csv", [replace(edited, segmentation=None), replace(stale, segmentation=None), fine])
    findings = analyze(knee_model, results, results.parent / "out", export=())
    assert findings.rows[0]["femur_volume_ml"] == pytest.approx(volume, rel=0.002)
    assert findings.unlisted == [f"knee0{n}.seg.nrrd" for n in (2, 4, 5, 6)]
    assert "knee02.seg.nrrd" in caplog.text
    assert "not analysed: 4" in findings.summary[1]


def test_labels_with_other_values_are_refused_by_cause_until_they_are_named(knees, knee_model, results):
    case = read_cases(knees)[0]
    labels, folder = read_scan(case.segmentation), results.parent
    femur = labels.voxels == 1
    crust = femur & ~np.roll(femur, 1, 0)
    cases = []
    for name, voxels in {"absent": 7 * femur, "cartilage": np.where(crust, 1, 7 * femur)}.items():
        write_scan(folder / f"{name}.nrrd", labels.with_voxels(voxels.astype(np.uint8)))
        cases.append(Case(name, (), folder / f"{name}.nrrd", side=case.side))
    with pytest.raises(InputError) as refusal:
        analyze(knee_model, cases, folder / "out")
    absent, cartilage = str(refusal.value).splitlines()
    assert re.search("labels are 7.*--structure", absent)
    assert re.search(r"mL is usual.*labels are 1, 7 and were read as femur=1.*--structure", cartilage)
    rows = analyze(knee_model, cases, folder / "out", structures={"Femur": (7, 1)}, export=()).rows
    assert rows[0]["femur_volume_ml"] == rows[1]["femur_volume_ml"] > 100
    with pytest.raises(InputError, match="no such structure; it has femur"):
        analyze(knee_model, cases, folder / "out", structures={"tibia": 7})


@pytest.mark.parametrize(
    ("model", "table", "values", "cause"),
    [
        ("knee_model_file", "knee-labels/cases.csv", [0, 3, 2, 1, 4, 5, 6, 3, 1, 9], "far better as femur=3"),
        ("heart_model_file", "heart/test.csv", [0, 3, 2, 1], "myocardium stays"),
    ],
)
def test_a_neighbour_under_the_models_value_is_refused(model, table, values, cause, data, request, tmp_path):
    case = read_cases(data / table)[0]
    labels = read_scan(case.segmentation)
    write_scan(tmp_path / "a.nrrd", labels.with_voxels(np.uint8(values)[labels.voxels.astype(int)]))
    with pytest.raises(InputError, match=cause):
        analyze(request.getfixturevalue(model), [Case("a", (), tmp_path / "a.nrrd", side=case.side)], tmp_path / "out")


@pytest.fixture
def heart_model_file():
    return Path(__file__).parents[1] / "formats/1/heart/model.fssm"


def test_a_folder_of_label_maps_needs_no_model_and_trains_no_search(tmp_path, monkeypatch):
    monkeypatch.setattr("FourierSSMLib.search.learned.training.Trainer.train", None)
    random, folder = np.random.default_rng(0), tmp_path / "my lumps"
    for number, size in enumerate((0.85, 0.9, 1, 1.1, 1.15)):
        write_scan(folder / f"{number}.nii.gz", lump("", random, size=size).reference.labels)
    (folder / "cut short.nii.gz").write_bytes(b"")
    assert main(["analyze", folder, "-o", tmp_path / "out"]) == 1
    rows, scores = (read_table(tmp_path / "out" / name) for name in ("measures.csv", "scores.csv"))
    assert [row["included"] for row in rows] == ["yes"] * 5 + ["no"]
    volumes, first = (
        [float(row[name]) for row in own[:5]]
        for own, name in ((rows, "label_1_volume_ml"), (scores, "cohort_mode_1_sd"))
    )
    assert abs(np.corrcoef(volumes, first)[0, 1]) > 0.95
    assert "<h1>Shape analysis: 2 unnamed structures</h1>" in (tmp_path / "out/report.html").read_text("utf-8")


def test_no_more_scans_are_open_at_once_than_the_limit(batch, knee_model, monkeypatch):
    crowd, counts = Barrier(MOST_SCANS_OPEN + 1), []

    def read(*_):
        with suppress(BrokenBarrierError):
            counts.append(crowd.wait(2))
        raise InputError("not read")

    monkeypatch.setattr("FourierSSMLib.core.parallel.core_count", lambda: 8)
    monkeypatch.setattr("FourierSSMLib.workflows.statistics.members.read_scan", read)
    cases = read_cases(batch)[: MOST_SCANS_OPEN + 1]
    assert all(
        "no overlay" in each.row["reason"]
        for each in read_members(Atlas.of_model(knee_model, cases, None), cases, silent)
    )
    assert not counts


def test_what_is_written_holds_no_path(analysed):
    _, cases, folder = analysed
    for file in (file for file in folder.rglob("*") if file.suffix in (".html", ".txt", ".csv")):
        assert not re.search(rf"Jane Doe|{re.escape(folder.parent.name)}", file.read_text("utf-8")), file
    message = r"C:\scans\Jane Doe\1.dcm: is damaged; see '/data/Jane Doe/2.dcm'; 3 mm/s and/or more"
    assert without_paths(message, cases[0]) == "a file: is damaged; see 'a file'; 3 mm/s and/or more"
    for name in ("O'Doe, Jane", "Jane; Doe", "James' scans"):
        assert without_paths(f"/data/{name}/1.dcm: is damaged", cases[0]) == "a file: is damaged"
        assert without_paths(f"OSError('/data/{name}/1.dcm')", cases[0]) == "OSError('a file')"


def test_the_report_names_the_anatomy_and_saves_its_figures_and_methods(analysed):
    folder = analysed[2]
    assert "<title>Shape analysis: distal femur</title>" in (folder / "report.html").read_text("utf-8")
    methods = (folder / "methods.txt").read_text("utf-8")
    assert all(words in methods for words in (__version__, "Of 7 cases, 6 from 5 subjects", "possible p is 0.10"))
    for name in ("difference_with_size", "cohort_modes", "model_scores"):
        with Image.open(folder / "figures" / f"{name}.png") as picture:
            assert picture.info["dpi"][0] == pytest.approx(300, abs=1)
            assert picture.width > 1500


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


def test_samples_come_from_the_pca_model_and_repeat_with_the_seed(knee_model, knee_model_file, tmp_path):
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
