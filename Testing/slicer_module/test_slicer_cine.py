import threading
from pathlib import Path

import numpy as np
import pytest
import slicer
from slicer_harness import user

import FourierSSMLib
from FourierSSMLib.synthetic.beating_heart import make_beating_heart

MODEL = Path(__file__).parents[1] / "formats" / "1" / "heart" / "model.fssm"
TO_RAS = np.array([-1, -1, 1])


@pytest.fixture(scope="module")
def heart():
    return make_beating_heart(np.random.default_rng(3), frames=3)


@pytest.fixture
def tab(panel, heart):
    """With the cine in a browser, as Slicer's readers leave it, and landmarks on its first frame."""
    from FourierSSMSlicer.scene.display import addPoints
    from FourierSSMSlicer.scene.frame import WORLD, addScan
    from FourierSSMSlicer.scene.links import remove

    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "cine")
    for number, frame in enumerate(heart.short_axis):
        sequence.SetDataNodeAtValue(volume := addScan(frame, "frame"), str(40 * number))
        remove(volume)
    slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode").SetAndObserveMasterSequenceNodeID(sequence.GetID())
    user.enter_path(panel.modelEdit, MODEL)
    user.choose(panel.segment.landmarksBox, addPoints("clicks", heart.landmarks, WORLD))
    return panel.segment


def go_to(frame):
    slicer.util.getNodesByClass("vtkMRMLSequenceBrowserNode")[0].SetSelectedItemNumber(frame - 1)
    user.settle()


def cavities(tab):
    """The left ventricle in each frame, as the views get it."""
    masks = []
    for frame in (1, 2, 3):
        go_to(frame)
        masks.append(user.mask_of(tab.result.node(), tab.scan(), "left_ventricle"))
    return masks


def plotted():
    (chart,) = slicer.util.getNodesByClass("vtkMRMLPlotChartNode")
    return slicer.util.arrayFromTableColumn(chart.GetPlotSeriesNode().GetTableNode(), "lv").copy()


def test_a_cine_is_segmented_whole_plays_and_keeps_an_edit_to_one_frame(panel, tab, heart, tmp_path):
    user.apply(panel.segment)
    box, masks = tab.result, cavities(tab)
    expected = panel.session.model().segment_cine(heart.short_axis, heart.landmarks)
    assert all(user.dice(mask, one.indexed.voxels == 1) > 0.97 for mask, one in zip(masks, expected, strict=True))
    assert box.cine.line.text.startswith("Frame 3 of 3; ED is frame 1; ES is frame 2.")
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1
    user.press(box.cine.curveButton)
    before = plotted()
    assert before == pytest.approx([one.measures["left_ventricle_volume_ml"] for one in expected], rel=0.03)
    shown = dict(row[:2] for row in user.cells(box.measures.widget))
    assert float(shown["Left ventricle volume (ml)"]) == pytest.approx(before[2], abs=0.01)
    assert float(shown["LV ejection fraction (%)"]) == pytest.approx(100 * (1 - before[1] / before[0]), abs=0.01)

    user.press(box.review.acceptButton)
    assert "No frame needs review" in box.cine.line.text
    go_to(2)
    user.edit(box.node(), "left_ventricle", lambda mask: mask & (np.arange(len(mask)) < len(mask) // 2)[:, None, None])
    go_to(3)
    assert "Frames to review: 2." in box.cine.line.text and box.status.text.startswith("Accepted")
    assert plotted()[1] < 0.9 * before[1] and np.array_equal(plotted()[::2], before[::2])

    edited = [mask.sum() for mask in cavities(tab)]
    user.reopen_scene(tmp_path / "scene.mrb")
    assert [mask.sum() for mask in cavities(tab)] == edited and "Frames to review: 2." in box.cine.line.text
    user.press(box.review.doubtButton)
    assert slicer.util.getNode("*doubt")
    kept = box.node()
    user.apply(panel.segment)
    assert f"Your edits are kept in '{kept.GetName()}'" in panel.session.message.text
    assert cavities(tab)[1].sum() == pytest.approx(masks[1].sum(), rel=0.03)
    go_to(2)
    assert user.mask_of(kept, tab.scan(), "left_ventricle").sum() == edited[1]


def test_a_correction_and_an_end_belong_to_the_frame_that_was_on_show(panel, tab, heart):
    user.apply(panel.segment)
    box, grid, before = tab.result, heart.short_axis[0], cavities(tab)
    node = box.node()
    go_to(2)
    voxels = np.argwhere(before[1])
    user.press(box.correctButton)
    user.click_in_view(grid.to_world(voxels[voxels[:, 2].argmax()] + np.array([0, 0, 2])) * TO_RAS)
    go_to(3)  # Without waiting for the refit.
    last = np.flatnonzero(before[2].any((1, 2)))[-2]
    user.tick(box.endButton, "left_ventricle")
    user.click_in_view(grid.to_world(np.array([last, 5, 5])) * TO_RAS)
    user.wait_until(lambda: user.settle() or panel.session.job is None)

    after, points = cavities(tab), box.logic.corrections(node)
    assert np.array_equal(after[0], before[0]) and after[1].sum() > before[1].sum()
    assert np.flatnonzero(after[2].any((1, 2)))[-1] == last
    assert [points.GetNthControlPointVisibility(index) for index in (0, 1)] == [False, True]
    user.press(box.undoButton)
    user.wait_for_job(panel)
    assert box.node() is node and all(map(np.array_equal, cavities(tab), [*after[:2], before[2]]))


def test_the_panel_lives_during_a_fit_which_can_be_cancelled_or_kept_to_one_frame(panel, tab, monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(FourierSSMLib.Model, "segment_cine", lambda *_, **__: release.wait(60) and [])
    user.press(tab.applyButton)
    assert panel.session.progressRow.visible and not tab.applyButton.enabled
    user.press(panel.session.cancelButton)
    release.set()
    assert tab.result.node() is None and panel.session.message.text == "Cancelled."

    tab.oneFrameBox.checked = True
    user.apply(tab)
    assert tab.result.status.visible and not tab.result.cine.curveButton.visible
    assert len(slicer.util.getNodesByClass("vtkMRMLSequenceNode")) == 1
