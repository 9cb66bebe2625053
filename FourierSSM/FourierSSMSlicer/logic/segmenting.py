"""Segmenting one scan in the scene, and correcting it."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import slicer

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.progress import Progress
from FourierSSMLib.model.result import Result

from ..job import Steps, inThread, job
from ..scene import display
from ..scene.frame import NodeSpace, scanOf
from ..scene.links import link, linked, parts, resultsOn, setVisible
from ..scene.segments import labelsOf
from .clicks import clicksOf, hintsOf
from .corrections import Corrections, Role
from .edits import isOutdated, measureSegments, trace
from .loading import ModelSource, loadModel
from .record import Record, isEdited, scanUnder
from .results import addSegmentation, doubtsOf, showContours, showFit, showLines, showNextDoubt, showResult

ALIKE_DICE = 0.97
"""Rounding alone can move a fit almost this far."""


class SegmentingLogic:
    _latest: tuple[slicer.vtkMRMLSegmentationNode, Result] | None = None
    """The uncorrected fit behind the segmentation that was last worked on. Others are fitted again when needed."""

    loadModel = staticmethod(loadModel)
    isEdited = staticmethod(isEdited)

    def addLandmarks(
        self, model: ModelSource, volumeNode: slicer.vtkMRMLScalarVolumeNode
    ) -> slicer.vtkMRMLMarkupsFiducialNode:
        """A list, named but not yet placed, of the model's landmarks or else of one point to say where to look."""
        names = dict.fromkeys(hintsOf(loadModel(model)))
        node = display.addPoints(f"{volumeNode.GetName()} landmarks", names, NodeSpace.of(volumeNode))
        node.SetFixedNumberOfControlPoints(True)  # Slicer then leaves place mode after the last one.
        link(volumeNode, "landmarks", node)
        return node

    def segment(
        self,
        model: ModelSource,
        volumeNode: slicer.vtkMRMLScalarVolumeNode,
        markupsNode: slicer.vtkMRMLMarkupsNode | None = None,
        *,
        side: str | None = None,
        search: str | None = None,
        replacing: slicer.vtkMRMLSegmentationNode | None = None,
    ) -> slicer.vtkMRMLSegmentationNode:
        """Segment a scan, from the placed points of `markupsNode` or from none.

        If `replacing` is a result for the same structures on this scan, its correction points carry over and its
        nodes are used again; but if it has been edited, it is only hidden and the result is a new node.
        """
        return self.startSegmentation(
            model, volumeNode, markupsNode, side=side, search=search, replacing=replacing
        ).wait()

    @job
    def startSegmentation(
        self,
        model: ModelSource,
        volumeNode: slicer.vtkMRMLScalarVolumeNode,
        markupsNode: slicer.vtkMRMLMarkupsNode | None = None,
        *,
        side: str | None = None,
        search: str | None = None,
        replacing: slicer.vtkMRMLSegmentationNode | None = None,
    ) -> Steps[slicer.vtkMRMLSegmentationNode]:
        """`segment` in the background. The result enters the scene only in the last step."""
        loaded, shown, space = loadModel(model), scanOf(volumeNode), NodeSpace.of(volumeNode)
        scan = replace(shown, voxels=shown.voxels.copy())  # The scene may change meanwhile.
        record = Record.begin(model, scan, clicksOf(loaded, markupsNode, space), side=side, search=search)
        link(volumeNode, "landmarks", markupsNode)

        def work(progress: Progress) -> Result:
            fit = loaded.segment(scan, record.landmarks or None, side=side, search=search)
            _ = fit.measurements  # They are kept, and this thread has the time.
            return fit

        fit = yield from inThread(work)
        if not (volumeNode.GetScene() and record.isOf(scanOf(volumeNode))):
            raise InputError(f"{volumeNode.GetName()}: was changed or removed while it was being segmented")
        if replacing and not replacing.GetScene():
            replacing = None
        if replacing and linked(replacing, "frames"):  # One frame's fit may not take the place of a cine's.
            setVisible(replacing, False)
            replacing = None
        if replacing and not _isSameJob(replacing, volumeNode, record):
            replacing = None
        return self._show(fit, record, volumeNode, replacing)

    def resultFor(self, volumeNode: slicer.vtkMRMLScalarVolumeNode | None) -> slicer.vtkMRMLSegmentationNode | None:
        """A scan's newest result."""
        return next(reversed(resultsOn(volumeNode)), None)

    def review(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> tuple[str, str]:
        """The status, ok or review, and the reason for it."""
        record = Record.current(segmentationNode)
        return record.status, record.reason

    def expectedDice(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> dict[str, float]:
        """By structure, the Dice that it would probably score. One that is not known is left out, as after an edit.

        0.1 kept no estimate. Its result is fitted again, and the new estimate holds where the labels are the same.
        """
        if (kept := Record.current(segmentationNode).expectedDice) is not None:
            return kept
        try:
            result = self._result(segmentationNode)
            structures, found = result.model.structures, result.indexed
            shown = labelsOf(segmentationNode, structures, NodeSpace.of(segmentationNode), found)
        except InputError:
            return {}
        return {
            one.name: dice
            for number, one in enumerate(structures, 1)
            if (dice := result.expected_dice.get(one.name)) is not None
            and _areAlike(shown.voxels == one.value, found.voxels == number)
        }

    def surfaces(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> list[slicer.vtkMRMLModelNode]:
        """One closed surface for each structure that is there, coloured by uncertainty unless it follows an edit."""
        contours = linked(segmentationNode, "contours")
        return [node for node in parts(segmentationNode, "vtkMRMLModelNode") if node is not contours]

    def measures(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> slicer.vtkMRMLTableNode | None:
        """A table of measure, value and note. `followEdits` brings it up to date."""
        return linked(segmentationNode, "measures")

    def followEdits(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> None:
        """Make the surfaces and measures those of the segments as they are now. The panel does this by itself."""
        if not isOutdated(segmentationNode):
            return
        record = Record.of(segmentationNode)
        if not (record.file or isEdited(segmentationNode)):  # The edits were undone.
            with suppress(InputError):
                showFit(segmentationNode, self._result(segmentationNode))
                replace(record, traced="").storeOn(segmentationNode)
                return
        trace(segmentationNode)

    def corrections(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> slicer.vtkMRMLMarkupsFiducialNode:
        """The list for a result's correction points, made on first use."""
        if linked(segmentationNode, "corrections") is None:
            node = display.addPoints(f"{segmentationNode.GetName()} corrections", {}, NodeSpace.of(segmentationNode))
            node.GetDisplayNode().SetPointLabelsVisibility(False)
            node.GetDisplayNode().SetSelectedColor(0.2, 0.9, 0.4)
            node.GetDisplayNode().SetColor(1.0, 0.6, 0.1)
            link(segmentationNode, "corrections", node)
        return linked(segmentationNode, "corrections")

    def markEnd(self, segmentationNode: slicer.vtkMRMLSegmentationNode, structure: str, index: int) -> None:
        """Make one of the correction points say that a structure ends on its slice. `correct` then moves the end."""
        names, points = Record.of(segmentationNode).structures, self.corrections(segmentationNode)
        if structure not in names:
            raise InputError(f"{structure!r} is not one of this result's structures: {', '.join(names)}.")
        if not 0 <= index < points.GetNumberOfControlPoints():
            raise InputError(f"{points.GetName()}: has no point {index}")
        replace(Role.of(points, index), structure=structure).giveTo(points, index)

    def correct(
        self, segmentationNode: slicer.vtkMRMLSegmentationNode, markupsNode: slicer.vtkMRMLMarkupsNode | None = None
    ) -> slicer.vtkMRMLSegmentationNode:
        """Refit through all the points of `markupsNode`, by default `corrections(segmentationNode)`.

        Returns the same node, or a new one if that has been edited.
        """
        if markupsNode:
            link(segmentationNode, "corrections", markupsNode)
        record, volumeNode = Record.of(segmentationNode), scanUnder(segmentationNode)
        if Corrections.placed(linked(segmentationNode, "corrections"), NodeSpace.of(volumeNode)).areIn(record):
            return segmentationNode
        return self._show(self._fit(segmentationNode), record, volumeNode, segmentationNode)

    def showContours(
        self, segmentationNode: slicer.vtkMRMLSegmentationNode, visible: bool = True
    ) -> slicer.vtkMRMLModelNode | None:
        """Draw the stack of Fourier contours, or take it away."""
        result = self._result(segmentationNode) if visible else None
        if result and not len(result.model.template.contours):
            raise InputError("This model is a registered mesh, so its results have no contours.")
        for surface in self.surfaces(segmentationNode):
            surface.GetDisplayNode().SetOpacity(0.35 if visible else 1.0)  # The contours lie in it.
        return showContours(segmentationNode, result)

    def showMeasure(
        self, segmentationNode: slicer.vtkMRMLSegmentationNode, measure: str
    ) -> list[slicer.vtkMRMLMarkupsLineNode]:
        """Draw the lines that a measure was taken along, if it has any, in place of the last measure's."""
        isTraced = Record.of(segmentationNode).traced
        measures = measureSegments(segmentationNode) if isTraced else self._result(segmentationNode).measurements
        return showLines(segmentationNode, measures.points.get(measure))

    def showDoubt(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> slicer.vtkMRMLMarkupsFiducialNode:
        """Mark where the fit is least sure. Each further call moves the mark on to the next structure."""
        return showNextDoubt(segmentationNode, doubtsOf(self._result(segmentationNode)))

    def _fit(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> Result:
        record, scan = Record.of(segmentationNode), scanOf(scanUnder(segmentationNode))
        if self._latest is None or self._latest[0] is not segmentationNode:
            if not record.model:
                raise InputError(f"{segmentationNode.GetName()}: its model was never saved; segment the scan again")
            fit = loadModel(record.model).segment(scan, record.landmarks or None, **record.options)
            self._latest = segmentationNode, fit
        return self._latest[1]

    def _result(self, segmentationNode: slicer.vtkMRMLSegmentationNode) -> Result:
        return Corrections.keptIn(Record.of(segmentationNode)).appliedTo(self._fit(segmentationNode))

    def _show(
        self,
        fit: Result,
        record: Record,
        volumeNode: slicer.vtkMRMLScalarVolumeNode,
        previous: slicer.vtkMRMLSegmentationNode | None,
    ) -> slicer.vtkMRMLSegmentationNode:
        corrections = Corrections.placed(linked(previous, "corrections"), NodeSpace.of(volumeNode))
        result, node = corrections.appliedTo(fit), previous
        # A batch's file may hold edits that were saved on an earlier day.
        if previous is None or isEdited(previous) or Record.of(previous).file:
            node = addSegmentation(volumeNode, f"{volumeNode.GetName()} segmentation")
            link(node, "corrections", linked(previous, "corrections"))
            if previous:
                setVisible(previous, False)
        showResult(node, result, corrections.addedTo(record))
        self._latest = node, fit
        return node


def _areAlike(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(2 * (one & other).sum() >= ALIKE_DICE * (one.sum() + other.sum()))


def _isSameJob(
    node: slicer.vtkMRMLSegmentationNode, volumeNode: slicer.vtkMRMLScalarVolumeNode, record: Record
) -> bool:
    earlier = Record.of(node)
    sameScan = linked(node, "scan") is volumeNode and earlier.isOf(scanOf(volumeNode))
    return sameScan and earlier.structures == record.structures
