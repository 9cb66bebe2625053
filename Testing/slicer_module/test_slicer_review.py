"""Checking a result in the panel: its expected Dice and doubtful place, edits, Accept, and the batch's row."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import slicer
from scipy import ndimage
from slicer_harness import user, views

from FourierSSMLib import InputError, Result, load, segment_cases
from FourierSSMLib.core.cases import Case
from FourierSSMLib.files.cases import read_cases, write_cases
from FourierSSMLib.files.provenance import Provenance, Standing
from FourierSSMLib.files.scans import read_scan, write_scan
from FourierSSMLib.files.surfaces import read_surface
from FourierSSMLib.files.tables import read_table
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.workflows.review.places import doubtful_places

FROZEN = Path(__file__).parents[1] / "formats" / "1"
PATELLA, HEART = FROZEN / "generic", FROZEN / "heart"
TO_RAS = np.array([-1, -1, 1])


def apply(panel, frozen, model=None):
    user.enter_path(panel.modelEdit, model or frozen / "model.fssm")
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(frozen / "scan.nrrd"), "scan", 0)
    user.apply(panel.segment)
    return panel.segment.result, volume


def measure(box, name):
    return dict(row[:2] for row in user.cells(box.measures.widget))[name]


def enclosed_ml(box):
    return Mesh.from_polydata(box.logic.surfaces(box.node())[0].GetPolyData()).volume / 1000


def erode(panel, segment="patella"):
    """Edit the result in hand. Returns its new volume in millilitres."""
    mask = user.edit(panel.segment.result.node(), segment, ndimage.binary_erosion)
    return mask.sum() * np.prod(panel.segment.scan().GetSpacing()) / 1000


@pytest.fixture
def batch_tab(panel, tmp_path, monkeypatch):
    """On the results of cases a and b, which are to be reviewed, and c."""
    with monkeypatch.context() as patch, ThreadPoolExecutor(1) as thread:
        reasons = iter([("it looks odd",), ("it looks odd",), ()])
        judged = {}

        def review(result):
            if result not in judged:
                judged[result] = next(reasons)
            return replace(result.assessment, reasons=judged[result])

        patch.setattr(Result, "review", property(review))
        cases = [Case(name, (PATELLA / "scan.nrrd",)) for name in "abc"]
        segment_cases(PATELLA / "model.fssm", cases, tmp_path, executor=thread, export=["stl"])
    user.enter_path(panel.modelEdit, PATELLA / "model.fssm")
    user.open_tab(panel, "Batch")
    user.enter_path(panel.batch.outputEdit, tmp_path)
    return panel.batch


def statuses(tab):
    return [row[1] for row in user.cells(tab.results.widget)]


def test_each_structure_has_its_expected_dice_and_its_doubtful_place_in_turn(panel):
    box, volume = apply(panel, HEART)
    result = load(HEART / "model.fssm").segment(HEART / "scan.nrrd")
    shown = dict(part.rsplit(" ", 1) for part in box.expected.text.removeprefix("Expected Dice: ").split(", "))
    assert {name: float(dice) for name, dice in shown.items()} == pytest.approx(result.expected_dice, abs=0.03)

    matrix = user.turned_and_shifted()
    user.transform(volume, box.node(), matrix=matrix)
    places = doubtful_places(box.logic._result(box.node()))
    order = sorted(places, key=lambda name: -places[name].uncertainty_mm)
    with views.SliceView() as view:
        user.press(box.correctButton)
        for name in [*order, order[0]]:
            user.press(box.review.doubtButton)
            (mark,) = slicer.util.getNodes("* doubt", useLists=True).popitem()[1]
            centre = slicer.util.arrayFromVTKMatrix(view.node.GetSliceToRAS())[:3, 3]
            assert np.allclose(centre, (matrix @ [*places[name].position * TO_RAS, 1])[:3], atol=0.01)
            assert mark.GetNthControlPointLabel(0).startswith(name) and box.correctButton.checked


def test_surface_measures_and_status_follow_an_edit_and_its_undoing(panel):
    box, _ = apply(panel, PATELLA)
    before, history = (box.status.text, box.expected.text, enclosed_ml(box)), slicer.vtkSegmentationHistory()
    history.SetSegmentation(box.node().GetSegmentation())
    history.SaveState()
    table, (surface,) = user.cells(box.measures.widget), box.logic.surfaces(box.node())
    user.press(box.editButton)
    eroded = erode(panel)
    user.wait_until(lambda: "edited by you" in box.status.text, 20)
    assert float(measure(box, "Patella volume (ml)")) == pytest.approx(eroded, abs=0.01)
    assert enclosed_ml(box) == pytest.approx(eroded, rel=0.15) and eroded < 0.8 * before[2]
    assert "not known" in box.expected.text and not surface.GetDisplayNode().GetScalarVisibility()

    assert history.RestorePreviousState()
    panel.refresh()
    assert (box.status.text, box.expected.text, enclosed_ml(box)) == before
    assert user.cells(box.measures.widget) == table and surface.GetDisplayNode().GetScalarVisibility()


def test_a_length_is_drawn_where_it_was_taken_on_the_edit(panel, femur_result):
    box, name = femur_result, "Epicondylar width (mm)"
    before = float(measure(box, name))
    erode(panel, "femur")
    panel.refresh()
    user.click_row(box.measures.widget, [row[0] for row in user.cells(box.measures.widget)].index(name))
    (line,) = slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")
    assert line.GetLineLengthWorld() == pytest.approx(float(measure(box, name)), abs=0.01)
    assert line.GetLineLengthWorld() < before - 1


@pytest.mark.parametrize("lost", ["the model", "the voxels", "the segment"])
def test_no_measure_from_before_outlives_an_edit_that_cannot_be_measured(panel, lost, tmp_path):
    model = Path(shutil.copy(PATELLA / "model.fssm", tmp_path))
    box, _ = apply(panel, PATELLA, model)
    if lost == "the model":
        model.unlink()
        erode(panel)
    elif lost == "the voxels":
        user.edit(box.node(), "patella", np.zeros_like)
    else:
        box.node().GetSegmentation().RemoveAllSegments()
    panel.refresh()
    assert {(value, bool(why)) for _, value, why in user.cells(box.measures.widget)} == {("", True)}
    assert len(box.logic.surfaces(box.node())) == (lost == "the model")


def test_acceptance_is_saved_with_the_scene_and_lapses_with_the_next_edit(panel, tmp_path):
    box, _ = apply(panel, PATELLA)
    eroded = erode(panel)
    user.press(box.review.acceptButton)
    user.reopen_scene(tmp_path / "scene.mrb")
    assert box.status.text.startswith("Accepted") and not box.review.acceptButton.enabled
    assert box.logic.review(box.node()) == ("ok", "")
    assert float(measure(box, "Patella volume (ml)")) == pytest.approx(eroded, abs=0.01)
    erode(panel)
    panel.refresh()
    assert box.status.text.startswith("Review") and box.review.acceptButton.enabled


def test_a_cases_row_follows_its_edit_and_its_acceptance_and_keeps_its_place(panel, batch_tab, tmp_path):
    tab, box, before = batch_tab, panel.segment.result, read_table(tmp_path / "results.csv")
    assert user.cells(tab.results.widget)[0][2] == f"{float(before[0]['patella_expected_dice']):.2f}"
    assert not tab.review.acceptButton.enabled
    user.press(tab.nextButton)
    user.press(tab.review.doubtButton)
    assert user.distance_to(tab.logic.surfaces(box.node())[0], slicer.util.array("* doubt")[0]) < 1
    user.press(tab.review.acceptButton)
    assert statuses(tab) == ["accepted", "review", "ok"] and Standing(tmp_path / "a.seg.nrrd").is_accepted

    user.press(tab.nextButton)
    eroded = erode(panel)
    user.wait_until(lambda: statuses(tab)[1] == "unsaved", 20)
    user.press(tab.saveButton)
    _, b, c = read_table(tmp_path / "results.csv")
    assert float(b["patella_volume_ml"]) == pytest.approx(eroded, abs=0.01) and c == before[2]
    assert "your edit" in b["reason"] and "your edit" in (tmp_path / "review.html").read_text("utf-8")
    assert read_surface(tmp_path / "b_patella.stl").volume / 1000 == pytest.approx(eroded, rel=0.15)
    assert user.cells(tab.results.widget)[1] == ["b", "review", "", b["reason"]]

    user.press(tab.nextButton)
    user.press(tab.previousButton)
    user.open_tab(panel, "Segment")
    assert enclosed_ml(box) == pytest.approx(eroded, rel=0.15)
    assert float(measure(box, "Patella area (mm²)")) == pytest.approx(float(b["patella_area_mm2"]), abs=0.01)
    again = erode(panel)
    user.press(box.review.acceptButton)
    _, b, _ = read_table(tmp_path / "results.csv")
    assert (b["status"], float(b["patella_volume_ml"])) == ("ok", pytest.approx(again, abs=0.01))
    assert box.status.text.startswith("Accepted")


def test_what_was_not_seen_or_cannot_be_recorded_is_not_accepted(panel, batch_tab, tmp_path):
    tab, table = batch_tab, tmp_path / "results.csv"
    user.press(tab.nextButton)
    labels = read_scan(tmp_path / "a.seg.nrrd")
    write_scan(tmp_path / "a.seg.nrrd", labels.with_voxels(np.roll(labels.voxels, 1, 0)))
    user.press(tab.review.acceptButton)
    assert "has changed since you opened it" in panel.session.message.text

    user.press(tab.nextButton)
    original = table.read_bytes()
    table.write_bytes(mine := original.replace(b"looks odd", b"looks fine"))
    erode(panel)
    user.press(tab.review.acceptButton)
    assert "saved, but not accepted" in panel.session.message.text and table.read_bytes() == mine
    assert Standing(tmp_path / "b.seg.nrrd").edited
    table.write_bytes(original)
    user.press(tab.review.acceptButton)
    assert statuses(tab) == ["review", "accepted", "ok"]


def test_a_case_saved_as_the_other_side_gets_no_measures_of_the_wrong_one(logic, frozen_femur, tmp_path):
    model = FROZEN / "femur" / "model.fssm"
    with ThreadPoolExecutor(1) as thread:
        segment_cases(model, [frozen_femur], tmp_path, executor=thread)
    made = Provenance.of(output := tmp_path / "knee.seg.nrrd")
    replace(made, row=made.row | {"side": "right"}).save(output)
    opened = logic.openCase(model, tmp_path, "knee")
    node = logic.segment(model, slicer.util.getNode("knee"), side="left", replacing=opened)
    user.edit(node, "femur", ndimage.binary_erosion)
    with pytest.raises(InputError, match="the batch has it as a right one"):
        logic.acceptResult(node)
    (row,) = logic.batchResults(tmp_path)
    assert (row["status"], row["medial_condyle_depth_mm"]) == ("review", "")


def test_a_comparison_is_adjusted_for_what_is_ticked(panel, tmp_path):
    covariates = [{"arm": "ab"[n // 4], "age": str(50 + n * n % 7), "site": "xy"[n % 2]} for n in range(8)]
    cases = [
        replace(case, id=f"c{n}", subject="", images=(), covariates=covariates[n])
        for n, case in enumerate(read_cases(FROZEN / "results" / "cases.csv") * 4)
    ]
    write_cases(tmp_path / "t.csv", cases)
    tab = panel.explore
    user.enter_path(panel.modelEdit, PATELLA / "model.fssm")
    user.open_tab(panel, "Explore")
    user.enter_path(tab.cohortEdit, tmp_path / "t.csv")
    assert not tab.adjust.button.visible
    user.choose(tab.byBox, "site")
    for name in ("arm", "age", "size"):
        user.tick(tab.adjust.button, name)
    assert tab.adjust.button.text == "arm, age, size"
    user.tick(tab.adjust.button, "size")
    user.choose(tab.byBox, "arm")
    assert tab.adjust.button.text == "age"
    user.press(tab.analyseButton)
    user.wait_for_job(panel)
    assert "adjusted for age" in (tmp_path / "t-analysis" / "methods.txt").read_text("utf-8")
