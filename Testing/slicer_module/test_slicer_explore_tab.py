from pathlib import Path

import numpy as np
import pytest
import slicer
import vtk
from slicer_harness import user

from FourierSSMLib.files.cases import read_cases, write_cases


@pytest.fixture
def tab(ready):
    user.open_tab(ready, "Explore")
    return ready.explore


def shape_points():
    return slicer.util.arrayFromModelPoints(slicer.util.getNode("Shape of femur")).copy()


def test_sliders_move_one_surface_and_keep_their_place_in_a_saved_scene(tab, knee_model, tmp_path):
    user.press(tab.modes.meanButton)
    mean, nodes = shape_points(), slicer.mrmlScene.GetNumberOfNodes()
    user.usable(tab.modes.sliders[0]).value = -1.5
    assert np.linalg.norm(shape_points() - mean) == pytest.approx(1.5 * knee_model.pca.variances[0] ** 0.5, rel=1e-3)
    assert slicer.mrmlScene.GetNumberOfNodes() == nodes
    assert sum(slider.visible for slider in tab.modes.sliders) == min(knee_model.pca.rank, 5)
    user.reopen_scene(tmp_path / "scene.mrb")
    assert tab.modes.sliders[0].value == -1.5
    user.press(tab.modes.meanButton)
    assert tab.modes.sliders[0].value == 0 and np.allclose(shape_points(), mean)


def test_the_shape_takes_the_place_of_a_result_in_the_3d_view(ready, loaded):
    user.choose(ready.segment.landmarksBox, loaded[1])
    user.apply(ready.segment)
    user.open_tab(ready, "Explore")
    user.press(ready.explore.modes.meanButton)
    shown = [node for node in slicer.util.getNodesByClass("vtkMRMLModelNode") if node.GetDisplayVisibility()]
    assert [node.GetName() for node in shown if not node.GetHideFromEditors()] == ["Shape of femur"]


def test_the_variance_plot_rises_to_all_of_it(tab):
    for _ in range(2):
        user.press(tab.modes.plotButton)
    (chart,) = slicer.util.getNodesByClass("vtkMRMLPlotChartNode")
    assert slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID() == chart.GetID()
    assert chart.GetNumberOfPlotSeriesNodes() == 2
    assert slicer.util.arrayFromTableColumn(chart.GetPlotSeriesNode().GetTableNode(), "so far")[-1] == pytest.approx(
        100
    )


def test_a_group_difference_is_painted_on_the_surface_and_the_report_opens(ready, tab, knees, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr("PySide6.QtGui.QDesktopServices.openUrl", lambda url: opened.append(url.toLocalFile()))
    write_cases(tmp_path / "cohort.csv", read_cases(knees))
    user.enter_path(tab.cohortEdit, tmp_path / "cohort.csv")
    user.choose(tab.byBox, "sex")
    assert not tab.reportButton.enabled and tab.adjust.button.text == "Nothing"
    user.press(tab.analyseButton)
    user.wait_for_job(ready)
    assert "between F and M" in tab.summary.text, ready.session.message.text

    def shown():
        node = slicer.util.getNode("Group difference")
        return slicer.util.arrayFromModelPointData(node, node.GetDisplayNode().GetActiveScalarName()).copy()

    with_size = shown()
    user.press(tab.sizeBox)
    assert with_size.any() and np.isfinite(with_size).all() and not np.allclose(shown(), with_size)
    user.press(tab.significantBox)
    assert not shown().any(), "three knees against three cannot reach significance"
    user.press(tab.reportButton)
    assert "<html" in Path(opened[0]).read_text("utf-8")


def test_a_partial_surface_is_completed_where_it_lies(ready, tab, knee_model):
    whole = tab.logic.showShape(knee_model, [1.0])[0].GetPolyData()
    points = shape_points()
    lost = points[points[:, 1].argmin()]
    clip = vtk.vtkClipPolyData(input_data=whole, clip_function=vtk.vtkSphere(center=lost, radius=15))
    clip.Update()
    partial = slicer.modules.models.logic().AddModel(clip.GetOutput())
    parent = user.transform(partial, matrix=user.turned_and_shifted())
    user.choose(tab.partialBox, partial)
    user.choose(tab.sideBox, "Right")
    user.press(tab.completeButton)
    user.wait_for_job(ready)
    assert "completed" in ready.session.message.text
    completed = slicer.util.getNode("* completed")
    assert completed.GetParentTransformNode() is parent
    assert user.distance_to(completed, lost) < 2 < user.distance_to(partial, lost)
    found = tab.logic.completion(completed)
    assert found.details["Side"] == "right" and (found.status == "review") == bool(found.reason)
    assert tab.completionStatus.visible and found.details["Restored"] in tab.completionStatus.text


def test_a_completion_on_the_wrong_side_is_doubted_with_the_reason(ready, tab, knee_model, tmp_path):
    partial = slicer.modules.models.logic().AddModel(tab.logic.showShape(knee_model)[0].GetPolyData())
    user.choose(tab.partialBox, partial)
    user.choose(tab.sideBox, "Left")
    user.press(tab.completeButton)
    user.wait_for_job(ready)
    reason, shown = tab.logic.completion(slicer.util.getNode("* completed")).reason, tab.completionStatus.text
    assert reason and shown.startswith(f"Review: {reason}") and shown.count(reason) == 1
    user.reopen_scene(tmp_path / "scene.mrb")
    assert tab.completionStatus.text == shown
    user.choose(tab.partialBox, None)
    assert not tab.completionStatus.visible
