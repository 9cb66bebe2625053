"""Pointing Slicer's views, mouse and other modules at what the panel has made."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import qt
import slicer

from ..scene.links import linked, resultsOn, setVisible


def showScan(volumeNode: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Show a scan with its landmarks and newest result, and no other scan's."""
    stopPlacing()
    slicer.util.setSliceViewerLayers(background=volumeNode, fit=True)
    for scan in sorted(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode"), key=lambda scan: scan is volumeNode):
        results = resultsOn(scan)
        for result in results:
            setVisible(result, scan is volumeNode and result is results[-1])
        for points in {linked(scan, "landmarks"), *(linked(result, "corrections") for result in results)} - {None}:
            points.SetDisplayVisibility(scan is volumeNode)


def lookAt(nodes: Sequence[slicer.vtkMRMLDisplayableNode], slices: bool = True) -> None:
    """Centre the views on some surfaces, and hide our other surfaces and lines, unless they are of the same scan."""
    scans = {linked(linked(node, "owner"), "scan") for node in nodes} - {None}
    for node in slicer.util.getNodesByClass("vtkMRMLDisplayableNode"):
        ours = linked(node, "owner") or linked(node, "completes")
        if ours and node not in nodes and linked(linked(node, "owner"), "scan") not in scans:
            node.SetDisplayVisibility(False)
    if not nodes:
        return
    bounds = np.zeros((len(nodes), 6))
    for node, nodeBounds in zip(nodes, bounds, strict=True):
        node.GetRASBounds(nodeBounds)
    low, high = bounds[:, ::2].min(0), bounds[:, 1::2].max(0)
    if (low > high).any():  # They are empty.
        return
    centre = (low + high) / 2
    if slices:
        jumpSlices(centre)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        backwards = -np.array(camera.GetCamera().GetDirectionOfProjection())
        distance = 0.55 * np.linalg.norm(high - low) / np.sin(np.radians(camera.GetViewAngle() / 2))
        camera.SetFocalPoint(centre)
        camera.SetPosition(centre + distance * backwards)
        camera.ResetClippingRange()


def jumpSlices(world: np.ndarray) -> None:
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.JumpSliceByOffsetting(*world)


def centreSlices(world: np.ndarray) -> None:
    """Unlike a jump, this also brings the point into a view that is zoomed in elsewhere."""
    for view in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        view.JumpSliceByCentering(*world)


def interactionNode() -> slicer.vtkMRMLInteractionNode:
    return slicer.app.applicationLogic().GetInteractionNode()


def isPlacing(markupsNode: slicer.vtkMRMLMarkupsNode | None) -> bool:
    interaction, selection = interactionNode(), slicer.app.applicationLogic().GetSelectionNode()
    active = markupsNode is not None and selection.GetActivePlaceNodeID() == markupsNode.GetID()
    return active and interaction.GetCurrentInteractionMode() == interaction.Place


def startPlacing(markupsNode: slicer.vtkMRMLMarkupsNode) -> None:
    """Clicks in the views go to this list until the user right-clicks."""
    markupsNode.SetDisplayVisibility(True)
    slicer.modules.markups.logic().SetActiveList(markupsNode)
    slicer.modules.markups.logic().StartPlaceMode(True)


def stopPlacing() -> None:
    interactionNode().SwitchToViewTransformMode()


def openEditor(segmentationNode: slicer.vtkMRMLSegmentationNode) -> None:
    stopPlacing()
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.modules.segmenteditor.widgetRepresentation().self().editor
    editor.setSegmentationNode(segmentationNode)
    editor.setSourceVolumeNode(linked(segmentationNode, "scan"))


def openFile(path: Path) -> None:
    """In the system's browser or file manager."""
    qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(path)))
