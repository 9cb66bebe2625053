"""What a user does: open the module, load files, press buttons, click in a view, and wait."""

import time

import numpy as np
import slicer
import vtk
from PySide6 import QtCore, QtTest, QtWidgets
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy

from .pythonqt import Proxy, unwrap

PANEL_WIDTH = 440


def open_module():
    from FourierSSM import FourierSSMWidget

    parent = QtWidgets.QWidget()
    QtWidgets.QVBoxLayout(parent)
    parent.setFixedWidth(PANEL_WIDTH)
    widget = FourierSSMWidget(Proxy(parent))
    widget.setup()
    parent.show()
    widget.enter()
    return widget


def settle():
    """Let the panel's timers and layouts run; one may start another."""
    for _ in range(8):
        slicer.app.processEvents()


def load_case(case):
    """Its scan and landmarks, through Slicer's own readers."""
    volume = slicer.modules.volumes.logic().AddArchetypeVolume(str(case.images[0]), case.id, 0)
    landmarks = slicer.mrmlScene.GetNodeByID(slicer.modules.markups.logic().LoadMarkups(str(case.landmarks)))
    return volume, landmarks


def usable(widget):
    settle()
    assert widget.visible and widget.enabled, f"the control is hidden or disabled: {widget.toolTip}"
    return widget


def press(button):
    usable(button).click()
    settle()


def enter_path(edit, path):
    usable(edit).currentPath = str(path)
    settle()


def choose(box, choice):
    """An item's text, or a node."""
    if isinstance(choice, str):
        assert usable(box).findText(choice) >= 0, f"{choice} is not offered"
        box.setCurrentText(choice)
    else:
        unwrap(usable(box)).pick(choice)
    settle()


def tick(button, text):
    """An item of a button's menu."""
    (action,) = [action for action in unwrap(usable(button)).menu().actions() if action.text() == text]
    action.trigger()
    settle()


def open_tab(panel, title):
    panel.tabs.setCurrentIndex([panel.tabs.tabText(n) for n in range(panel.tabs.count)].index(title))
    settle()


def click_row(table, row):
    target = unwrap(usable(table))
    target.scrollToItem(target.item(row, 0))
    QtTest.QTest.mouseClick(
        target.viewport(), QtCore.Qt.LeftButton, pos=target.visualItemRect(target.item(row, 0)).center()
    )
    settle()


def cells(table):
    return [[table.item(row, column).text() for column in range(table.columnCount)] for row in range(table.rowCount)]


def click_in_view(ras):
    """Move the mouse to a point and click, through the Markups widget that Slicer's views use."""
    logic = slicer.app.applicationLogic()
    assert logic.GetInteractionNode().GetCurrentInteractionMode() == slicer.vtkMRMLInteractionNode.Place
    node = slicer.mrmlScene.GetNodeByID(logic.GetSelectionNode().GetActivePlaceNodeID())
    view = slicer.mrmlScene.GetSingletonNode("Clicked", "vtkMRMLViewNode")
    if view is None:
        view = slicer.mrmlScene.AddNode(slicer.vtkMRMLViewNode(layout_name="Clicked"))
    widget, event = slicer.vtkSlicerPointsWidget(), slicer.vtkMRMLInteractionEventData()
    widget.SetMRMLApplicationLogic(logic)
    widget.CreateDefaultRepresentation(node.GetDisplayNode(), view, None)
    event.SetWorldPosition(np.asarray(ras, float).tolist(), True)
    widget.UpdatePreviewPoint(event, "", node.PositionPreview)
    settle()
    assert widget.PlacePoint(event)
    settle()


def wait_until(condition, seconds=900):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
        slicer.app.processEvents()
    settle()


def wait_for_job(panel):
    wait_until(lambda: panel.session.job is None)


def apply(tab):
    """Press the Segment tab's Apply, and wait for the result."""
    press(tab.applyButton)
    wait_for_job(tab)


def paint(segmentation, volume, segment="femur"):
    """An edit as the Segment Editor makes it: a cube added in a corner of the scan. Returns the edited mask."""
    mask = mask_of(segmentation, volume, segment)
    mask[1:3, 2:6, 2:6] = True
    key = segmentation.GetSegmentation().GetSegmentIdBySegmentName(segment)
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), segmentation, key, volume)
    return mask


def edit(segmentation, segment, change):
    """Replace a segment's voxels by `change(mask)`, by the call that the Segment Editor's effects end in."""
    key, image = segmentation.GetSegmentation().GetSegmentIdBySegmentName(segment), slicer.vtkOrientedImageData()
    segmentation.GetBinaryLabelmapRepresentation(key, image)
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    voxels[:] = mask = change(voxels > 0)
    logic = slicer.vtkSlicerSegmentationsModuleLogic
    assert logic.SetBinaryLabelmapToSegment(image, segmentation, key, logic.MODE_REPLACE)
    return mask


def reopen_scene(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear()
    settle()
    assert slicer.mrmlScene.ReadFromMRB(str(path), True)
    settle()


def mask_of(segmentation, volume, segment="femur"):
    key = segmentation.GetSegmentation().GetSegmentIdBySegmentName(segment)
    return slicer.util.arrayFromSegmentBinaryLabelmap(segmentation, key, volume) > 0


def dice(one, other):
    return 2 * np.sum(one & other) / (one.sum() + other.sum())


def transform(*nodes, matrix):
    parent = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(parent, matrix)
    for node in nodes:
        node.SetAndObserveTransformNodeID(parent.GetID())
    return parent


def turned_and_shifted():
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec([1.1, -0.7, 1.9]).as_matrix(), (40, -25, 90)
    return matrix


def beside_surface(model_node, millimetres=2.5):
    """A point just outside the lowest part of a surface."""
    points = slicer.util.arrayFromModelPoints(model_node)
    return points[points[:, 2].argmin()] - (0, 0, millimetres)


def distance_to(model_node, point):
    distance = vtk.vtkImplicitPolyDataDistance()
    distance.SetInput(model_node.GetPolyData())
    return abs(distance.EvaluateFunction(point))
