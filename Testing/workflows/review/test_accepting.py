"""What becomes of a result that the user checks, edits, saves again or corrects."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from FourierSSMLib import InputError, accept
from FourierSSMLib.anatomy import anatomy_named
from FourierSSMLib.cli import main
from FourierSSMLib.core.cases import Structure
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.imprints import are_same, imprints_of
from FourierSSMLib.files.landmarks import write_landmarks
from FourierSSMLib.files.locking import locked
from FourierSSMLib.files.provenance import Provenance, standing_doubt
from FourierSSMLib.files.tables import read_table
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.workflows.batch.scan import segment_file
from FourierSSMLib.workflows.batch.tables import completed, write_tables

FORMAT_1 = Path(__file__).parents[2] / "formats" / "1"


def trim(path):
    """Take the last slices off. Returns the millilitres that are left."""
    image = sitk.ReadImage(path)
    voxels = sitk.GetArrayFromImage(image)
    top = np.flatnonzero(voxels.any((1, 2)))[-1]
    image[:, :, int(top) - 3 :] = 0
    sitk.WriteImage(image, path, True)
    return np.count_nonzero(sitk.GetArrayFromImage(image)) * np.prod(image.GetSpacing()) / 1000


def save_again(path):
    """Cropped, turned, in another number type and without names."""
    image = sitk.ReadImage(path)
    box = sitk.LabelShapeStatisticsImageFilter()
    box.Execute(image > 0)
    cropped = sitk.RegionOfInterest(image, box.GetBoundingBox(1)[3:], box.GetBoundingBox(1)[:3])
    sitk.WriteImage(sitk.Cast(sitk.DICOMOrient(cropped, "IAR"), sitk.sitkInt16), path)


def tables(folder):
    return [(folder / name).read_bytes() for name in ("results.csv", "cases.csv", "review.html")]


def test_imprints_tell_any_change_of_a_voxel_or_a_name_from_another_way_of_storing_them():
    random, two = np.random.default_rng(0), (Structure("a", 1, (1, 1, 1)), Structure("b", 2, (1, 1, 1)))
    for _ in range(20):
        labels = Volume(random.integers(0, 3, (4, 5, 6), np.uint8), np.diag([*random.uniform(0.02, 5, 3), 1]))
        before, moved, changed = imprints_of(labels, two), labels.affine.copy(), labels.voxels.copy()
        stored = labels.reoriented(random.permutation(3), random.integers(0, 2, 3))
        assert are_same(before, imprints_of(Volume(stored.voxels, stored.affine.astype(np.float32)), two))
        assert are_same(before, imprints_of(labels, [replace(one, value=3 - one.value) for one in two]))
        assert not are_same(before, imprints_of(labels, two[::-1]))
        voxel = tuple(random.integers(0, 4, 3))
        changed[voxel], moved[0, 3] = (changed[voxel] + 1) % 3, labels.spacing[0]
        assert not are_same(before, imprints_of(labels.with_voxels(changed), two))
        assert not are_same(before, imprints_of(Volume(labels.voxels, moved), two))


def test_acceptance_shows_at_once_and_outlives_resuming_and_copying(run, search, case, out, tmp_path, capsys):
    cases = replace(case, id="-a/b", subject="-a/b"), case
    before = run(*cases)
    assert main(["accept", out, "--", "-a/b"]) == 0 and capsys.readouterr().out == "accepted: -a/b\n"
    first, second = read_table(out / "results.csv")
    assert (first["status"], first["reason"], second["status"]) == ("ok", "", "review")
    assert "accepted" in first["note"] and "weak boundaries" in first["note"]
    assert float(first["femur_volume_ml"]) == before[0]["femur_volume_ml"]
    assert "1 accepted" in (out / "review.html").read_text("utf-8")
    assert [bool(standing_doubt(each.segmentation)) for each in read_cases(out)] == [False, True]
    written, copy = tables(out), shutil.copytree(out, tmp_path / "copy")
    accept(out, "-a/b")
    run(*cases, folder=copy)
    assert tables(out) == tables(copy) == written and search.calls == 2


def test_acceptance_lapses_only_if_the_labels_differ(run, search, case, out):
    run(case)
    accept(out, ["a"])
    assert run(case, modes=3)[0]["status"] == "ok" and search.calls == 2
    search.change_labels()
    (row,) = run(case)
    assert row["status"] == "review" and "accepted" not in row["note"]
    assert "weak boundaries" in standing_doubt(out / "a.seg.nrrd")


def test_saving_again_neither_lifts_a_doubt_nor_undoes_an_acceptance(run, case, out):
    (before,), output = run(case), out / "a.seg.nrrd"
    save_again(output)
    assert standing_doubt(output) == before["reason"]
    (row,) = run(case)
    assert row | {"note": ""} == before and "saved again" in row["note"]
    accept(out, "a")
    sitk.WriteImage(sitk.ReadImage(output), output, True)
    assert not standing_doubt(output) and run(case)[0]["status"] == "ok"


def test_an_edit_is_measured_and_drawn_and_stays_whatever_the_options(run, search, case, out):
    (before,), output = run(case), out / "a.seg.nrrd"
    picture, original = (out / "a.review.jpg").read_bytes(), output.read_bytes()
    accept(out, "a")
    volume, edited = trim(output), output.read_bytes()
    assert not standing_doubt(output) and volume < before["femur_volume_ml"] - 1
    (row,) = run(case, final_pass=False)
    assert row["status"] == "review" and "edit" in row["reason"] and "weak" not in row["reason"]
    assert row["femur_volume_ml"] == pytest.approx(volume, abs=0.01) and row["femur_expected_dice"] is None
    assert (out / "a.review.jpg").read_bytes() != picture and output.read_bytes() == edited
    assert read_cases(out)[0].segmentation.samefile(output) and search.calls == 1
    (accepted,) = accept(out, "a")
    assert (accepted["status"], accepted["femur_volume_ml"]) == ("ok", row["femur_volume_ml"])
    sitk.WriteImage(sitk.ReadImage(case.images[0]) + 1, case.images[0])
    assert run(case)[0]["status"] == "review"
    output.write_bytes(original)
    assert run(case) == [before] and (out / "a.review.jpg").read_bytes() == picture


def test_an_accepted_edit_never_shows_the_measures_from_before_it(run, case, out):
    run(case)
    volume = trim(out / "a.seg.nrrd")
    accept(out, "a")
    (row,) = read_table(out / "results.csv")
    assert (row["status"], row["femur_volume_ml"], row["femur_expected_dice"]) == ("ok", "", "")
    assert "edited" in row["not_measured"]
    (row,) = run(case)
    assert row["status"] == "ok" and row["femur_volume_ml"] == pytest.approx(volume, abs=0.01)


def test_an_edit_takes_its_subjects_ejection_fraction_with_it(run, case, out):
    run(case)
    rows = [
        {"id": name, "status": status, "reason": "", "subject": "s", "phase": phase, "lv_cavity_volume_ml": volume}
        for name, status, phase, volume in (("a", "review", "ED", 100), ("b", "ok", "ES", 40))
    ]
    write_tables(out, completed(rows, [anatomy_named("heart")]))
    assert [row["lv_ejection_fraction_percent"] for row in read_table(out / "results.csv")] == ["60.0"] * 2
    assert "another phase" in read_table(out / "results.csv")[1]["note"]
    trim(out / "a.seg.nrrd")
    accept(out, "a")
    assert [row["lv_ejection_fraction_percent"] for row in read_table(out / "results.csv")] == [""] * 2
    assert not read_table(out / "results.csv")[1]["note"]


@pytest.mark.parametrize("overwrite", [False, True])
def test_an_edit_stays_in_the_tables_when_its_case_fails(run, case, out, overwrite):
    cases = case, replace(case, id="b", subject="b")
    run(*cases)
    trim(out / "a.seg.nrrd")
    case.images[0].unlink()
    edited, plain = run(*cases, overwrite=overwrite)
    assert (edited["status"], plain["status"]) == ("review", "failed")
    assert "no such file" in edited["reason"] and edited["femur_volume_ml"] is None
    assert [bool(each.segmentation) for each in read_cases(out)] == [True, False]
    assert case.images[0].name not in (out / "review.html").read_text("utf-8")


def test_an_edited_frame_changes_the_curve_and_a_cine_is_accepted_whole(run, cine, out):
    run(cine)
    volume = trim(out / "a.frames" / "frame02.seg.nrrd")
    (row,) = run(cine)
    assert "frame02" in row["reason"] and "frames 1, 3: weak boundaries" in row["reason"]
    curve = [float(frame["femur_volume_ml"]) for frame in read_table(out / "a.frames" / "volume_curve.csv")]
    assert curve[1] == pytest.approx(volume, abs=0.01) and curve[0] == curve[2] > volume
    assert standing_doubt(out / "a.seg.nrrd")
    accept(out, "a")
    assert "3 accepted" in (out / "a.frames" / "review.html").read_text("utf-8")
    written = tables(out)
    assert run(cine)[0]["status"] == "ok" and tables(out) == written


def test_one_scan_is_accepted_by_its_file_or_its_name(knee_model, search, case, out):
    for name, words in (("a.nii.gz", [out / "a.nii.gz"]), ("b.seg.nrrd", [out, "b"])):
        assert segment_file(knee_model, case, out / name)["status"] == "review" and standing_doubt(out / name)
        assert main(["accept", *words]) == 0 and not standing_doubt(out / name)
    assert segment_file(knee_model, case, out / "a.nii.gz")["status"] == "ok"
    assert not (out / "results.csv").exists()


def test_nothing_is_accepted_unless_all_can_be(run, case, out):
    run(case, replace(case, id="lost", images=()), replace(case, id="cut"))
    (out / "cut.seg.nrrd").write_text("NRRD")
    before = tables(out)
    for ids, cause in ((["a", "z"], "no result 'z'"), (["a", "lost"], "'lost'"), (["cut"], "damaged"), ([], "name")):
        with pytest.raises(InputError, match=cause):
            accept(out, ids)
    with locked(out), pytest.raises(InputError, match="in use"):
        accept(out, "a")
    assert tables(out) == before and standing_doubt(out / "a.seg.nrrd") and standing_doubt(out / "cut.seg.nrrd")
    (out / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="was edited"):
        accept(out, "a")
    assert (out / "results.csv").read_text() == "mine"


def test_a_folder_of_format_1_knows_a_resave_from_an_edit_and_can_be_accepted(tmp_path):
    folder = shutil.copytree(FORMAT_1 / "results", tmp_path / "results")
    outputs = sorted(folder.glob("*.seg.nrrd"))
    for output in outputs:
        file = folder / ".fourierssm" / f"{output.name}.json"
        record = json.loads(file.read_bytes())
        file.write_text(json.dumps(record | {"row": record["row"] | {"status": "review", "reason": "weak"}}))
    save_again(outputs[0])
    trim(outputs[1])
    assert list(map(standing_doubt, outputs)) == ["weak", ""]
    before = read_table(folder / "results.csv")
    accept(folder, "knee07")
    first, second = read_table(folder / "results.csv")
    assert first.items() >= before[0].items() and "accepted" in first["note"] and second.items() >= before[1].items()
    assert not standing_doubt(outputs[0]) and (folder / "review.html").is_file()


def test_a_plain_run_does_not_replace_a_corrected_result(run, knee_model, search, case, out, tmp_path):
    output, corrections = out / "a.seg.nrrd", tmp_path / "corrections.mrk.json"
    for position in (1.0, 2.0):
        write_landmarks(corrections, {"a": np.full(3, position)})
        segment_file(knee_model, case, output, corrections=corrections)
    with pytest.raises(InputError, match="made with corrections"):
        segment_file(knee_model, case, output)
    assert "your own clicks" in run(case)[0]["reason"] and search.calls == 2
    segment_file(knee_model, case, output, overwrite=True)
    assert not Provenance.of(output).corrections
    # Clicks are moved and given again all the time, and are no correction.
    segment_file(knee_model, replace(case, landmarks=corrections), output)
    segment_file(knee_model, case, output)


def test_a_second_batch_is_refused_and_leaves_the_first_ones_files(run, case, out):
    refusals = []

    def start_another(step, done, total):
        scratch = list(out.glob(".writing-batch-*"))
        with pytest.raises(InputError, match="in use") as refusal:
            run(case)
        refusals.append(refusal)
        assert scratch and all(folder.exists() for folder in scratch)

    assert run(case, progress=start_another)[0]["status"] == "review" and refusals
