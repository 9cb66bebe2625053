from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from slicer_harness import user

import FourierSSMLib
from FourierSSMLib.files.cases import read_cases
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.surfaces import read_surface

FROZEN = Path(__file__).parents[1] / "formats" / "1"
TO_RAS = np.array([-1, -1, 1])


def opened(panel, kind, scan=None):
    user.enter_path(panel.modelEdit, FROZEN / kind / "model.fssm")
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(scan or FROZEN / kind / "scan.nrrd"), kind, 0)


def slices_reached(mask):
    return np.flatnonzero(mask.any((1, 2)))


@pytest.fixture
def save_as(monkeypatch):
    """Answer the file dialog. PythonQt's gives just the name."""
    return lambda path: monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getSaveFileName", lambda *_: str(path))


def test_one_click_chooses_between_two_bones_and_is_no_landmark_for_training(panel, decline, tmp_path):
    one = read_scan(FROZEN / "generic" / "scan.nrrd")
    write_scan(tmp_path / "two.nrrd", one.with_voxels(np.concatenate([one.voxels, one.voxels], 2)))
    volume, tab = opened(panel, "generic", tmp_path / "two.nrrd"), panel.segment
    labels = read_scan(FROZEN / "generic" / "expected-default.seg.nrrd").resampled(one)
    middle, width = np.argwhere(labels.voxels).mean(0), one.voxels.shape[2]
    for half in (0, 1):
        user.press(tab.placeButton)
        assert "within the patella" in tab.hint.text
        user.click_in_view(one.to_world(np.add(middle, (0, 0, half * width))) * TO_RAS)
        assert not tab.placeButton.checked
        user.apply(tab)
        found = np.argwhere(user.mask_of(tab.result.node(), volume, "patella"))
        assert found[:, 2].mean() == pytest.approx(middle[2] + half * width, abs=2)
    user.enter_path(tab.result.tableEdit, tmp_path / "cases.csv")
    user.press(tab.result.addButton)
    assert read_cases(tmp_path / "cases.csv")[0].landmarks is None


def test_an_absent_structure_has_no_surface_doubt_or_file(panel, monkeypatch, save_as, tmp_path):
    from FourierSSMSlicer.scene.display import readSurfaceIfAny

    volume, box = opened(panel, "heart"), panel.segment.result
    whole = panel.session.model().segment(FROZEN / "heart" / "scan.nrrd")
    review = replace(whole.assessment.doubting("right_ventricle: not found"), absent=("right_ventricle",))
    labels = whole.indexed.with_voxels(whole.indexed.voxels * (whole.indexed.voxels != 2))
    lacking = replace(whole, indexed=labels, assessment=review)
    for result in (whole, lacking):  # No frozen model has separate organs, one of which it could miss.
        monkeypatch.setattr(FourierSSMLib.Model, "segment", lambda *_, result=result, **__: result)
        user.apply(panel.segment)
    assert "right_ventricle: not found" in box.status.text and not panel.session.message.text
    assert [node.GetName().split()[-1] for node in box.logic.surfaces(box.node())] == ["left_ventricle", "myocardium"]
    assert not user.mask_of(box.node(), volume, "right_ventricle").any()
    for _ in range(3):
        user.press(box.review.doubtButton)
        assert "right" not in slicer.util.getNode("*doubt").GetNthControlPointLabel(0)
    save_as(tmp_path / "heart")
    user.press(box.exportButton)
    assert {file.stem for file in tmp_path.glob("*.stl")} == {"heart", "heart_left_ventricle", "heart_myocardium"}
    lacking.save_surfaces(tmp_path, "batch")
    assert readSurfaceIfAny(tmp_path / "batch_right_ventricle.vtp") is None


def test_an_end_is_clicked_kept_through_apply_and_a_saved_scene_and_undone(panel, tmp_path):
    from FourierSSMSlicer.scene.frame import scanOf

    volume, box = opened(panel, "heart"), panel.segment.result
    user.apply(panel.segment)

    def mask():
        return user.mask_of(box.node(), panel.segment.scan(), "right_ventricle")

    before = mask()
    last = slices_reached(before)[-2]
    user.tick(box.endButton, "right_ventricle")
    assert "right_ventricle" in box.clicks.hint.text and not box.correctButton.checked
    user.click_in_view(scanOf(volume).to_world(np.array([last, 3, 3])) * TO_RAS)
    ended = mask()
    assert slices_reached(ended)[-1] == last and not box.clicks.hint.visible and not box.correctButton.checked
    user.apply(panel.segment)
    user.reopen_scene(tmp_path / "scene.mrb")
    assert np.array_equal(mask(), ended)
    user.press(box.undoButton)
    # The scan that was read back is fitted afresh, and rounding may move a few voxels.
    assert list(slices_reached(mask())) == list(slices_reached(before)) and user.dice(mask(), before) > 0.97


def test_the_stl_is_the_librarys_wherever_the_scan_is_moved_and_follows_an_edit(
    panel, femur_result, frozen_femur, save_as, decline, tmp_path
):
    node = femur_result.node()
    panel.session.model().segment(frozen_femur.images[0], frozen_femur.landmarks).save(tmp_path / "library.stl")
    user.transform(node, panel.segment.scan(), matrix=user.turned_and_shifted())
    save_as(tmp_path / "bone.stl")
    user.press(femur_result.exportButton)
    ours, theirs = read_surface(tmp_path / "bone.stl"), read_surface(tmp_path / "library.stl")
    assert np.allclose(ours.points.mean(0), theirs.points.mean(0), atol=0.3)
    assert ours.area == pytest.approx(theirs.area, rel=0.02)

    user.edit(node, "femur", lambda mask: mask & (np.arange(len(mask)) < len(mask) // 2)[:, None, None])
    save_as(tmp_path / "bone")
    user.press(femur_result.exportButton)
    assert decline == ["Replace bone.stl?"] and read_surface(tmp_path / "bone.stl").area == ours.area
    save_as(tmp_path / "bone.stl")
    user.press(femur_result.exportButton)
    assert read_surface(tmp_path / "bone.stl").area < 0.9 * ours.area
