import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from FourierSSMLib import InputError, segment_cases
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.landmarks import read_landmarks, write_landmarks
from FourierSSMLib.files.provenance import is_untouched, publish
from FourierSSMLib.files.tables import read_table
from FourierSSMLib.workflows.batch import scheduling
from FourierSSMLib.workflows.batch.scan import segment_file

TABLES = {"results.csv", "cases.csv", "review.html"}


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}


def stamp(file):
    return file.stat().st_ino, file.stat().st_mtime_ns


def edit(segmentation):
    labels = sitk.ReadImage(segmentation)
    labels[0, 0, 0] = 1
    sitk.WriteImage(labels, segmentation, True)
    return segmentation.read_bytes()


@pytest.fixture
def case(knees, tmp_path):
    """A knee whose files may be changed."""
    knee = read_cases(knees)[-1]
    image, landmarks = (Path(shutil.copy(file, tmp_path)) for file in (knee.images[0], knee.landmarks))
    return replace(knee, id="a", subject="a", images=(image,), landmarks=landmarks)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(knee_model_file, out):
    """A batch in this process, which saves starting workers."""
    with ThreadPoolExecutor(1) as pool:
        yield lambda *cases, model=knee_model_file, **options: segment_cases(
            model, cases, out, executor=pool, **options
        )


def test_bad_cases_are_failed_rows_and_the_rest_are_done(run, case, out, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduling, "MOST_IN_FLIGHT", 2)
    (tmp_path / "cut.nrrd").write_bytes(case.images[0].read_bytes()[:5000])
    bad = {"cut": (tmp_path / "cut.nrrd",), "gone": (tmp_path / "gone.nrrd",), "blank": ()}
    rows = run(*(replace(case, id=name, images=images) for name, images in bad.items()), case)
    assert [row["status"] == "failed" for row in rows] == [True, True, True, False]
    assert "cut.nrrd" in rows[0]["reason"] and "gone.nrrd" in rows[1]["reason"]
    table = read_table(out / "results.csv")
    assert [row["id"] for row in table] == ["cut", "gone", "blank", "a"]
    assert 65 < float(table[-1]["epicondylar_width_mm"]) < 95
    assert set(contents(out)) == {"a.seg.nrrd", "a_femur.vtp", "a.shape.npz", "a.review.jpg"} | TABLES
    *failed, done = read_cases(out / "cases.csv")
    assert not any(each.segmentation for each in failed)
    assert done.segmentation.samefile(out / "a.seg.nrrd") and done.images[0].samefile(case.images[0])
    assert done.covariates == case.covariates


def test_a_nonsense_side_fails_only_its_row(run, case, out):
    rows = run(replace(case, id="b", side="both"), case)
    assert [row["status"] == "failed" for row in rows] == [True, False]
    assert [each.side for each in read_cases(out)] == [None, case.side]


def test_each_case_can_have_its_own_model(run, case, out, knee_model):
    (femur,) = knee_model.structures
    other = replace(knee_model, template=replace(knee_model.template, structures=(replace(femur, value=7),)))
    run(case, replace(case, id="b"), model={"a": other, "b": knee_model})
    assert [sitk.GetArrayFromImage(sitk.ReadImage(out / f"{name}.seg.nrrd")).max() for name in "ab"] == [7, 1]


def test_the_tables_segmentations_are_never_read(run, case, tmp_path):
    (tmp_path / "labels.nrrd").write_text("not a label map")
    assert run(replace(case, segmentation=tmp_path / "labels.nrrd"))[0]["status"] != "failed"


def test_an_id_cannot_leave_the_folder(run, case, out):
    run(replace(case, id="../=up"))
    assert len(list(out.glob("*.seg.nrrd"))) == 1
    assert not list(out.parent.glob("*.seg.nrrd"))


def test_a_case_is_redone_only_when_something_it_depends_on_changes(run, case, out, knee_model):
    output = out / "a.seg.nrrd"

    def is_redone(*cases, **options):
        before = stamp(output)
        assert run(*cases, **options)[0]["status"] != "failed"
        return stamp(output) != before

    rows = run(case)
    case.images[0].touch()
    assert not is_redone(case, model=knee_model)
    assert run(case) == rows
    (out / "a_femur.vtp").unlink()
    assert is_redone(case)
    sitk.WriteImage(sitk.ReadImage(case.images[0]) + 1, case.images[0])
    assert is_redone(case)
    write_landmarks(case.landmarks, {name: at + 1 for name, at in read_landmarks(case.landmarks, None).items()})
    assert is_redone(case)
    assert is_redone(case, final_pass=False)
    assert is_redone(case, final_pass=False, model=replace(knee_model, settings=replace(knee_model.settings, seed=7)))


def test_new_voxels_behind_an_unchanged_header_are_noticed(run, case, out, tmp_path):
    scan, detached = sitk.ReadImage(case.images[0]), replace(case, images=(tmp_path / "scan.mhd",))
    stamps = []
    for image in (scan, scan + 1):
        sitk.WriteImage(image, detached.images[0])
        run(detached)
        stamps.append(stamp(out / "a.seg.nrrd"))
    assert stamps[0] != stamps[1]


def test_an_edited_segmentation_is_kept_until_the_user_says_otherwise(run, case, out):
    run(case)
    output = out / "a.seg.nrrd"
    original = output.read_bytes()
    assert is_untouched(output)
    edited = edit(output)
    assert not is_untouched(output)
    for options in ({}, {"final_pass": False}):
        (row,) = run(case, **options)
        assert row["status"] == "review" and "edit" in row["reason"]
        assert ("--overwrite" in row["reason"]) == bool(options)
        assert read_cases(out)[0].segmentation.samefile(output)
        assert output.read_bytes() == edited
    run(case, overwrite=True)
    assert output.read_bytes() == original
    output.write_bytes(edited)
    assert "edit" in run(case)[0]["reason"] and output.read_bytes() == edited


def test_one_scan_replaces_its_own_result_but_not_an_edit_or_a_strangers_file(knee_model, case, out):
    segment_file(knee_model, case, out / "a.seg.nrrd")
    segment_file(knee_model, case, out / "a.seg.nrrd", final_pass=False)
    edit(out / "a.seg.nrrd")
    (out / "b_femur.vtp").write_text("mine")
    before = contents(out)
    for name, cause in (("a", "a.seg.nrrd: was edited"), ("b", "b_femur.vtp: exists and was not written")):
        with pytest.raises(InputError, match=cause):
            segment_file(knee_model, case, out / f"{name}.seg.nrrd")
    assert contents(out) == before


def test_a_batch_keeps_a_result_that_was_redone_alone_with_the_users_clicks(run, knee_model, case, out):
    alone = segment_file(knee_model, case, out / "a.seg.nrrd")
    before = stamp(out / "a.seg.nrrd")
    (row,) = run(replace(case, landmarks=None))
    assert stamp(out / "a.seg.nrrd") == before
    assert "your own clicks" in row["reason"] and row["femur_volume_ml"] == alone["femur_volume_ml"]
    assert "your own clicks" not in run(case)[0]["reason"]


def test_a_strangers_table_stops_the_batch_before_it_starts(run, case, out):
    out.mkdir()
    (out / "results.csv").write_text("mine")
    with pytest.raises(InputError, match=r"results\.csv"):
        run(case)
    assert contents(out) == {"results.csv": b"mine"}


def test_inputs_are_not_replaced_even_on_request(run, knee_model, case, out):
    out.mkdir()
    labels = Path(shutil.copy(case.segmentation, out / "a.seg.nrrd"))
    write_cases(out / "cases.csv", [case])
    before = contents(out)
    with pytest.raises(InputError, match="is an input"):
        run(case, replace(case, id="b", segmentation=labels), overwrite=True)
    with pytest.raises(InputError, match="is an input"):
        segment_cases(knee_model, out / "cases.csv", out, overwrite=True)
    with pytest.raises(InputError, match="is an input"):
        segment_file(knee_model, case, case.images[0], overwrite=True)
    assert contents(out) == before


def test_files_of_a_run_killed_while_moving_them_in_are_still_ours(tmp_path, out):
    def publish_version(text, *names):
        (tmp_path / text).mkdir()
        for name in names:
            (tmp_path / text / name).write_text(text)
        publish(tmp_path / text, out / "main", overwrite=False)

    publish_version("first", "main", "dropped")
    publish_version("second", "main")
    (out / "main").write_text("first")
    publish_version("third", "main")
    assert contents(out) == {"main": b"third"}


def test_a_killed_batch_resumes_to_the_same_files_as_a_dask_cluster_writes(knee_model_file, case, out, tmp_path):
    distributed = pytest.importorskip("distributed")

    table = tmp_path / "many.csv"
    write_cases(table, [replace(case, id=name, subject=name) for name in "abc"])
    command = [sys.executable, "-m", "FourierSSMLib", "segment", knee_model_file, table, "-o", out, "--workers", "1"]
    with subprocess.Popen([*command, "--progress", "json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as batch:
        next(line for line in batch.stdout if b'"done": 1' in line)
        batch.kill()
        batch.communicate()
    first = stamp(out / "a.seg.nrrd")
    segment_cases(knee_model_file, table, out, workers=2)
    assert stamp(out / "a.seg.nrrd") == first
    assert not list(out.glob(".writing*"))
    # No scheduler or worker of this cluster serves anything beyond the loopback address.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        segment_cases(knee_model_file, table, tmp_path / "dask", executor=client.get_executor())
    assert contents(out) == contents(tmp_path / "dask")


def test_every_frame_of_a_cine_is_segmented(run, case, out, tmp_path):
    scan = sitk.ReadImage(case.images[0])
    sitk.WriteImage(sitk.JoinSeries([scan, scan]), tmp_path / "cine.nii")
    (row,) = run(replace(case, images=(tmp_path / "cine.nii",)))
    assert row["frames"] == 2
    volumes = [float(frame["femur_volume_ml"]) for frame in read_table(out / "a.frames" / "volume_curve.csv")]
    assert np.allclose(volumes, row["femur_volume_ml"], rtol=0.05)
    assert (out / "a.seg.nrrd").read_bytes() == (out / "a.frames" / "frame01.seg.nrrd").read_bytes()
    assert (out / "a.frames" / "frame02.seg.nrrd").exists()
