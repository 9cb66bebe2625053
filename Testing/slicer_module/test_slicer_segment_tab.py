import shutil
import threading
from pathlib import Path

import numpy as np
import pytest
import slicer
from slicer_harness import user, views

from FourierSSMLib import Model
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.scans import read_scan


@pytest.fixture
def applied(ready, loaded):
    user.choose(ready.segment.landmarksBox, loaded[1])
    user.apply(ready.segment)
    return ready.segment.result


def segmentations():
    return slicer.util.getNodesByClass("vtkMRMLSegmentationNode")


def test_apply_says_why_it_is_disabled_until_it_can_run(panel, knee_model_file, unseen, tmp_path):
    tab = panel.segment

    def reason():
        user.settle()
        assert tab.applyButton.enabled != tab.reason.visible
        return tab.reason.text

    assert "Choose a scan" in reason() and "starter" in panel.modelNote.text
    (tmp_path / "other.fssm").write_text("not a model")
    user.enter_path(panel.modelEdit, tmp_path / "other.fssm")
    assert "other.fssm" in reason()
    user.enter_path(panel.modelEdit, knee_model_file)
    assert "Choose a scan" in reason()
    _, landmarks = user.load_case(unseen)
    assert not reason()
    user.choose(tab.landmarksBox, landmarks)
    landmarks.UnsetNthControlPointPosition(2)
    assert "Still to place: shaft" in reason()


def test_a_knee_needs_only_apply_and_a_saved_scene_still_finds_the_starter_model(panel, unseen, tmp_path):
    from FourierSSMSlicer.logic.record import ATTRIBUTE

    volume, _ = user.load_case(unseen)
    user.settle()
    user.apply(panel.segment)
    truth = read_scan(unseen.segmentation).voxels
    for value, name in enumerate(("femur", "tibia"), 1):
        assert user.dice(user.mask_of(panel.segment.result.node(), volume, name), truth == value) > 0.88
    user.reopen_scene(tmp_path / "scene.mrb")
    assert '"model": "starter:knee"' in panel.segment.result.node().GetAttribute(ATTRIBUTE)
    assert panel.session.logic.showDoubt(panel.segment.result.node()).GetNumberOfControlPoints() == 1


def test_landmarks_are_asked_for_one_after_another_then_apply_shows_a_result(ready, loaded, knee_model):
    tab, (volume, known) = ready.segment, loaded
    user.press(tab.placeButton)
    for name, hint in knee_model.hints.items():
        assert name in tab.hint.text and hint[1:] in tab.hint.text
        user.click_in_view(known.GetNthControlPointPosition(known.GetControlPointIndexByLabel(name)))
    assert not tab.placeButton.checked and not tab.hint.visible

    user.apply(tab)
    (node,) = segmentations()
    assert user.mask_of(node, volume).any()
    assert tab.result.status.visible and tab.result.status.text.startswith(("OK", "Review"))
    assert float(dict(row[:2] for row in user.cells(tab.result.measures.widget))["Epicondylar width (mm)"]) > 50
    user.apply(tab)
    assert segmentations() == [node]


def test_apply_needs_no_landmarks_and_the_result_is_seen_in_both_views(ready, loaded):
    def coloured(view):
        return (np.ptp(view.picture().astype(int), axis=2) > 25).mean()

    with views.SliceView() as slices, views.ThreeDView() as space:
        loaded[1].SetDisplayVisibility(False)
        user.choose(ready.segment.scanBox, None)
        user.choose(ready.segment.scanBox, loaded[0])
        empty = space.picture()
        assert coloured(slices) == 0
        user.apply(ready.segment)
        assert coloured(slices) > 0.002
        assert (space.picture() != empty).any(2).mean() > 0.1


@pytest.mark.parametrize(("meanwhile", "said"), [("cancel", "Cancelled"), ("filter", "changed"), ("delete", "removed")])
def test_the_panel_lives_during_apply_and_shows_no_result_of_a_scan_that_is_gone(
    ready, loaded, knee_model, unseen, monkeypatch, meanwhile, said
):
    release, fit = threading.Event(), knee_model.segment(unseen.images[0], unseen.landmarks)
    monkeypatch.setattr(Model, "segment", lambda *_, **__: release.wait(60) and fit)
    user.press(ready.segment.applyButton)
    assert ready.session.progressRow.visible and not ready.segment.applyButton.enabled
    if meanwhile == "cancel":
        user.press(ready.session.cancelButton)
    elif meanwhile == "filter":
        slicer.util.arrayFromVolume(loaded[0])[:] //= 2
    else:
        slicer.mrmlScene.RemoveNode(loaded[0])
    release.set()
    user.wait_for_job(ready)
    assert said in ready.session.message.text and not segmentations()


def test_another_scan_does_not_inherit_the_landmarks_or_the_result(ready, applied, knees):
    first = ready.segment.scan()
    user.choose(ready.segment.scanBox, user.load_case(read_cases(knees)[0])[0])
    assert ready.segment.landmarksBox.currentNode() is None and not applied.status.visible
    assert not segmentations()[0].GetDisplayVisibility()
    user.choose(ready.segment.scanBox, first)
    assert ready.segment.landmarksBox.currentNode() and applied.status.visible


def test_a_correction_click_refits_at_once_and_can_be_undone(applied, loaded):
    node = applied.node()
    (surface,) = applied.logic.surfaces(node)
    before, point = user.mask_of(node, loaded[0]), user.beside_surface(surface)
    user.press(applied.correctButton)
    user.click_in_view(point)
    assert user.distance_to(surface, point) < 0.7
    assert user.mask_of(node, loaded[0]).sum() > before.sum() and segmentations() == [node]
    user.press(applied.undoButton)
    assert np.array_equal(user.mask_of(node, loaded[0]), before)


@pytest.mark.parametrize("then", ["apply", "correct"])
def test_edits_are_never_lost_to_a_new_fit(ready, applied, loaded, then):
    edited = applied.node()
    user.press(applied.editButton)
    assert slicer.app.current_module == "SegmentEditor"
    assert (slicer.app.editor.segmentation, slicer.app.editor.source) == (edited, loaded[0])
    point = user.beside_surface(applied.logic.surfaces(edited)[0])
    mask = user.paint(edited, loaded[0])
    if then == "apply":
        user.apply(ready.segment)
    else:
        user.press(applied.correctButton)
        assert "edited by you" in applied.status.text
        user.click_in_view(point)
    assert segmentations() == [edited, applied.node()]
    assert np.array_equal(user.mask_of(edited, loaded[0]), mask)
    assert f"Your edits are kept in '{edited.GetName()}'" in ready.session.message.text


def test_contours_and_a_measures_line_are_drawn_on_request(applied, knee_model):
    user.press(applied.contoursBox)
    assert slicer.util.getNode("*contours").GetPolyData().GetNumberOfLines() == len(knee_model.template.contours)
    user.press(applied.contoursBox)
    assert not slicer.util.getNodes("*contours")

    rows = user.cells(applied.measures.widget)
    row = [name for name, *_ in rows].index("Epicondylar width (mm)")
    user.click_row(applied.measures.widget, row)
    (line,) = slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")
    assert line.GetLineLengthWorld() == pytest.approx(float(rows[row][1]), abs=0.01)


def test_an_accepted_result_joins_the_training_set_once_with_its_edits(applied, loaded, unseen, decline, tmp_path):
    assert not applied.addButton.enabled
    mask = user.paint(applied.node(), loaded[0])
    user.enter_path(applied.tableEdit, tmp_path / "cases.csv")
    user.press(applied.addButton)
    assert "Rebuild" in decline[0]
    user.press(applied.addButton)
    assert "added before" in decline[1]
    (case,) = read_cases(tmp_path / "cases.csv")
    assert (case.id, case.side) == (unseen.id, unseen.side) and case.landmarks.is_file()
    assert np.array_equal(read_scan(case.segmentation).voxels == 1, mask)
    original = read_scan(unseen.images[0])
    assert np.array_equal(read_scan(case.images[0]).resampled(original).voxels, original.voxels)


def test_the_offered_rebuild_learns_the_new_case_and_keeps_the_old_model(
    ready, applied, knees, knee_model_file, quick_builds, monkeypatch, tmp_path
):
    monkeypatch.setattr(slicer.util, "confirmYesNoDisplay", lambda text: True)
    model = Path(shutil.copy(knee_model_file, tmp_path / "femur.fssm"))
    write_cases(tmp_path / "cases.csv", read_cases(knees)[:2])
    user.enter_path(ready.modelEdit, model)
    user.apply(ready.segment)
    user.enter_path(applied.tableEdit, tmp_path / "cases.csv")
    user.press(applied.addButton)
    user.wait_for_job(ready)
    assert ready.modelNote.text == "femur-2.fssm: femur, from 3 cases.", ready.session.message.text
    assert model.read_bytes() == knee_model_file.read_bytes()


def test_settings_and_the_result_survive_saving_and_reopening(ready, applied, knee_model_file, tmp_path):
    tab = ready.segment
    user.choose(tab.sideBox, "Left")
    status, measures = applied.status.text, user.cells(applied.measures.widget)
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    slicer.mrmlScene.Clear()
    user.settle()
    assert (ready.modelEdit.currentPath, tab.sideBox.currentText, applied.status.visible) == ("", "Automatic", False)

    assert slicer.mrmlScene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    user.settle()
    assert (ready.modelEdit.currentPath, tab.sideBox.currentText) == (str(knee_model_file), "Left")
    assert tab.scanBox.currentNode() and tab.landmarksBox.currentNode() and tab.applyButton.enabled
    assert (applied.status.text, user.cells(applied.measures.widget)) == (status, measures)
    assert applied.status.visible
