"""Cines and pairs of the synthetic beating heart, whose true labels stand in for the search's."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from dicom_forms import as_study

from FourierSSMLib import Model, accept, analyze, load, segment_cases
from FourierSSMLib.cli import main
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.provenance import Provenance
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.segmentations import write_segmentation
from FourierSSMLib.files.tables import read_table
from FourierSSMLib.search.quality.review import Review
from FourierSSMLib.synthetic.beating_heart import STRUCTURES, make_beating_heart

MODEL = Path(__file__).parents[1] / "formats" / "1" / "heart" / "model.fssm"
LEFT, RIGHT = "lv_ejection_fraction_percent", "rv_ejection_fraction_percent"
BODY = {"Height (cm)": "180", "Weight (kg)": "80"}
SYSTOLE = 1
"""Of three frames, counted from 0."""


def beating(frames=3, slice_mm=10.0, **options):
    return make_beating_heart(np.random.default_rng(0), frames, slice_mm, **options)


def millilitres(labels):
    return np.bincount(labels.voxels.ravel(), minlength=4)[1:] * labels.voxel_volume / 1000


@pytest.fixture(scope="module")
def heart():
    return beating(long_axes=True)


@pytest.fixture(scope="module")
def fitted(heart):
    return load(MODEL).segment(heart.short_axis[0], heart.landmarks)


@pytest.fixture
def truths(heart, fitted, monkeypatch):
    """The hearts whose frames `Model.segment_cine` knows."""
    hearts = [heart]

    def segment(image):
        scan = read_scan(image)
        pairs = (pair for one in hearts for pair in zip(one.short_axis, one.labels, strict=True))
        labels = next(labels for frame, labels in pairs if frame.voxels.sum() == scan.voxels.sum())
        indexed = scan.with_voxels(labels.ordered_like(scan.affine).voxels)
        return replace(fitted, scan=scan, indexed=indexed, assessment=Review(), uncertainty=0 * fitted.uncertainty)

    monkeypatch.setattr(Model, "segment_cine", lambda _, frames, *__, **___: list(map(segment, frames)))
    return hearts


@pytest.fixture
def run(truths, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        yield lambda *cases: segment_cases(MODEL, cases, tmp_path / "out", executor=pool)


@pytest.fixture
def analysed(tmp_path):
    return lambda: analyze(MODEL, tmp_path / "out", tmp_path / "analysis", export=())


def as_cine(heart, folder):
    sitk.WriteImage(sitk.JoinSeries([frame.to_image() for frame in heart.short_axis]), folder / "cine.nrrd")
    return Case("cine", (folder / "cine.nrrd",))


def as_pair(heart, folder, covariates=BODY):
    for phase, frame in (("ED", 0), ("ES", SYSTOLE)):
        write_scan(folder / f"{phase}.nrrd", heart.short_axis[frame])
        yield Case(phase, (folder / f"{phase}.nrrd",), subject="a", phase=phase, covariates=covariates)


def write_labels(path, labels):
    """As an edit. Returns the cavities' volumes."""
    write_segmentation(path, labels, STRUCTURES)
    return millilitres(labels)[:2]


def test_thin_slices_give_the_known_volumes():
    heart = beating(3, 1.0, right_ml=(140, 90))
    assert heart.volumes_ml[[0, SYSTOLE]].tolist() == [[150, 140, 120], [60, 90, 120]]
    assert np.array(list(map(millilitres, heart.labels))) == pytest.approx(heart.volumes_ml, rel=0.025)


def test_the_stack_runs_past_the_apex_and_into_the_atria_and_the_base_descends(heart):
    full, emptied = (np.flatnonzero(heart.labels[frame].voxels.any((1, 2))) for frame in (0, SYSTOLE))
    assert 0 < full[0] == emptied[0] and emptied[-1] < full[-1] < len(heart.labels[0].voxels) - 2
    cavity, scan = heart.labels[0].voxels[full[-1]] == 1, heart.short_axis[0].voxels
    assert (scan[full[-1] + 2][cavity] > 0.8 * scan[full[-1]][cavity].mean()).mean() > 0.25
    for view, *_ in heart.long_axes.values():
        assert view.contains(np.array([heart.landmarks["base"], heart.landmarks["apex"]])).all()


def test_a_study_needs_no_series(heart, truths, tmp_path, capsys):
    study = as_study(heart, tmp_path / "study")
    assert main(["segment", str(MODEL), str(study), "-o", str(tmp_path / "a.seg.nrrd")]) == 0
    said = "".join(capsys.readouterr())
    assert "took series 3" in said and "series 3 was taken" in said


def test_a_cines_own_columns_come_through_but_no_stored_measure_does(heart, run, analysed, tmp_path):
    run(as_cine(heart, tmp_path))
    record = Provenance.of(output := tmp_path / "out" / "cine.seg.nrrd")
    replace(record, row=record.row | {LEFT: 55.0, "lv_cavity_volume_ml": 1.0}).save(output)
    (row,) = analysed().rows
    assert (row["frames"], row["ed_frame"], row[LEFT]) == (3, 1, 55)
    assert row["lv_cavity_volume_ml"] == pytest.approx(millilitres(heart.labels[0])[0], abs=0.1)
    assert not [column for column in row if column == "note" or column.endswith("_expected_dice")]


def test_every_edit_of_a_cine_reaches_the_analysis_and_then_the_batch(heart, run, analysed, tmp_path):
    case, out = Case("a", (as_study(heart, tmp_path / "study"),), covariates=BODY), tmp_path / "out"
    (row,) = run(case)
    assert (row["status"], row["note"]) == ("ok", "series 3 was taken, as the study's only cine of several slices")
    assert (row[LEFT], row[RIGHT]) == pytest.approx((60, 56.25), abs=4)
    assert row["lv_edv_ml_per_m2"] == pytest.approx(row["lv_edv_ml"] / 2, abs=0.001)
    other = beating(left_ml=(180, 40), right_ml=(170, 80))

    emptied = write_labels(out / "a.frames" / "frame02.seg.nrrd", other.labels[SYSTOLE])
    full = write_labels(out / "a.frames" / "frame01.seg.nrrd", other.labels[0])
    (row,) = analysed().rows
    assert [row[LEFT], row[RIGHT]] == pytest.approx(100 * (1 - emptied / full), abs=0.1)
    assert [row["lv_cavity_volume_ml"], 2 * row["lv_edv_ml_per_m2"]] == pytest.approx([full[0]] * 2, abs=0.1)
    assert row["included"] == "yes" and "frames 1-2: edited" in row["note"] and "unequal" in row["note"]
    curve = read_table(tmp_path / "analysis" / "curves" / "a.frames" / "volume_curve.csv")
    assert float(curve[SYSTOLE]["lv_cavity_volume_ml"]) == pytest.approx(emptied[0], abs=0.1)

    write_labels(out / "a.seg.nrrd", heart.labels[2])
    full = write_labels(out / "a.frames" / "frame03.seg.nrrd", other.labels[0])
    for (row,) in (analysed().rows, run(case)):
        assert (row["ed_frame"], row["lv_edv_ml"]) == (3, pytest.approx(full[0], abs=0.1))
        assert "ED is now frame 3" in row["note"] and "edited differently" in row["reason"]
    assert "series 3" in row["note"] and row["note"].count("unequal") == 1

    (out / "a.frames" / "frame02.seg.nrrd").write_text("NRRD")
    (row,) = analysed().rows
    assert row[LEFT] is row["lv_esv_ml_per_m2"] is None and "frame 2: its labels are missing" in row["reason"]


def test_a_pair_follows_an_edit_and_is_indexed_throughout(heart, run, analysed, tmp_path):
    cases = list(as_pair(heart, tmp_path))
    rows = run(*cases)
    assert [(row["status"], row["note"], row["bsa_m2"]) for row in rows] == [("ok", "", 2)] * 2
    assert rows[1]["lv_mass_g_per_m2"] == pytest.approx(1.05 * 120 / 2, rel=0.08)
    emptied = write_labels(tmp_path / "out" / "ES.seg.nrrd", beating(right_ml=(160, 130)).labels[SYSTOLE])
    findings = analysed()
    for row in (*findings.rows, *run(*cases)):
        assert row["rv_esv_ml_per_m2"] == pytest.approx(emptied[1] / 2, abs=0.1) and "leaking valve" in row["note"]
    assert {"bsa_m2", "lv_edv_ml_per_m2", "lv_cavity_volume_ml_per_m2 ES"} <= findings.measures.keys()
    report = (tmp_path / "analysis" / "report.html").read_text("utf-8")
    assert all(words in report for words in ("LV EDV (mL/m²)", "Mosteller", "leaking valve"))
    accept(tmp_path / "out", "ES")
    for row in read_table(tmp_path / "out" / "results.csv"):
        assert (row["status"], row["note"].count("unequal")) == ("ok", 1)
        assert float(row["rv_esv_ml_per_m2"]) == pytest.approx(emptied[1] / 2, abs=0.1)


def test_sparse_slices_are_doubted_in_a_cine_and_in_a_pair(run, truths, tmp_path):
    truths.append(sparse := beating(slice_mm=18))
    rows = run(as_cine(sparse, tmp_path), *as_pair(sparse, tmp_path, {"height": "180", "weight": "?"}))
    assert all(row["status"] == "review" and "slices 18 mm apart are too sparse" in row["reason"] for row in rows)
    accept(tmp_path / "out", "ED")
    assert read_table(tmp_path / "out" / "results.csv")[1]["not_measured"].count("no weight is given") == 1


@pytest.mark.parametrize(("slice_mm", "kept", "is_sparse"), [(12, slice(None), False), (10, slice(5, 8), True)])
def test_only_slices_beyond_routine_are_sparse(fitted, slice_mm, kept, is_sparse):
    labels = beating(1, slice_mm).labels[0]
    voxels = np.zeros_like(labels.voxels)
    voxels[kept] = labels.voxels[kept]
    measures = fitted.model.anatomy.measure(fitted.model.template, fitted.shape, labels.with_voxels(voxels))
    assert ("too sparse" in measures.doubts.get("lv_cavity_volume_ml", "")) == is_sparse
