"""Segmenting a sequence as one moving anatomy, and correcting it on any frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import slicer

from FourierSSMLib.anatomy.measures import Cycle
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.core.progress import Progress, counted
from FourierSSMLib.geometry.volume import Volume
from FourierSSMLib.model.moving import End, with_corrections
from FourierSSMLib.model.result import Result

from ..job import Status, Steps, inThread, job
from ..scene.frame import NodeSpace, placedIndices, scanOf
from ..scene.links import PREFIX, link, linked, setVisible
from ..scene.sequences import Played
from .clicks import clicksOf
from .corrections import Corrections, Role, sliceThrough
from .edits import measureSegments
from .frames import FrameFacts, cycleOf, followFrameEdits, framesOf, itemFor, showCurves
from .loading import loadModel
from .record import Record, isEdited
from .results import addSegmentation, clearMarks, followScan, showLines, showMeasures, showNextDoubt
from .segmenting import SegmentingLogic

Node: TypeAlias = slicer.vtkMRMLSegmentationNode
FRAMES_PER_STEP = 3
"""So many are made into segments before the panel gets its turn."""
SHOWN_FRAME = PREFIX + "shownFrame"


@dataclass(frozen=True)
class CineFit:
    """Before its correction points. Those take a moment, but another end takes a new fit."""

    node: Node | None = None
    ends: list[End] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)


class CineLogic(SegmentingLogic):
    """A cine's result is the node that shows its current frame. The methods for one scan work on that frame."""

    _latestCine = CineFit()

    def isCine(self, volumeNode: slicer.vtkMRMLScalarVolumeNode | None) -> bool:
        """Whether a volume shows one frame of a sequence."""
        return Played.behind(volumeNode) is not None

    @job
    def startCine(
        self,
        model: str | Path,
        volumeNode: slicer.vtkMRMLScalarVolumeNode,
        markupsNode: slicer.vtkMRMLMarkupsNode | None = None,
        *,
        side: str | None = None,
        search: str | None = None,
        replacing: Node | None = None,
    ) -> Steps[Node]:
        """Segment the whole sequence that a volume shows. The rest is as in `segment`.

        The landmarks are of the frame on show, unless `replacing` was made from the same ones on another.
        """
        cine, scans = _cineBehind(volumeNode)
        clicks = clicksOf(loadModel(model), markupsNode, NodeSpace.of(volumeNode))
        earlier = _recordsOn(replacing, scans) if linked(replacing, "scan") is volumeNode else []
        clicked = next((n for n, record in enumerate(earlier) if _hasClicks(record, clicks)), cine.frame - 1)
        records = [
            Record.begin(model, scan, clicks if number == clicked else {}, side=side, search=search)
            for number, scan in enumerate(scans)
        ]
        isSameJob = bool(earlier) and earlier[0].structures == records[0].structures
        link(volumeNode, "landmarks", markupsNode)
        node = yield from self._fitted(volumeNode, scans, records, replacing if isSameJob else None, CineFit())
        if replacing and replacing is not node and linked(replacing, "scan") is volumeNode:
            setVisible(replacing, False)
        return node

    @job
    def startCineCorrection(self, segmentationNode: Node) -> Steps[Node]:
        """`correct` for a cine. Points that have no frame yet belong to the one on show."""
        volumeNode = linked(segmentationNode, "scan")
        scans = _cineBehind(volumeNode)[1] if self.isCine(volumeNode) else []
        if not (records := _recordsOn(segmentationNode, scans)):
            name = segmentationNode.GetName()
            raise InputError(f"{name}: its cine has since been changed or removed; segment it again")
        self.assignFrames(segmentationNode)
        wanted = _corrections(segmentationNode, NodeSpace.of(volumeNode), len(records))
        if all(own.areIn(record) for own, record in zip(wanted, records, strict=True)):
            return segmentationNode
        known = self._latestCine if self._latestCine.node is segmentationNode else CineFit()
        return (yield from self._fitted(volumeNode, scans, records, segmentationNode, known))

    def assignFrames(self, segmentationNode: Node) -> None:
        """Give the frame on show to the correction points that have none."""
        points, frame = linked(segmentationNode, "corrections"), _frames(segmentationNode).frame
        for index in placedIndices(points):
            if not (role := Role.of(points, index)).frame:
                replace(role, frame=frame).giveTo(points, index)

    def cycle(self, segmentationNode: Node) -> Cycle:
        """A cine's volume curves, its named phases, and measures such as the ejection fraction."""
        return cycleOf(_frames(segmentationNode))

    def framesToReview(self, segmentationNode: Node) -> list[int]:
        """Counted from 1."""
        items = _frames(segmentationNode).items
        return [number for number, item in enumerate(items, 1) if Record.current(item).status != "ok"]

    def plotVolumes(self, segmentationNode: Node) -> slicer.vtkMRMLPlotChartNode:
        """A cine's volume curves. The plot then follows corrections and edits."""
        return showCurves(segmentationNode, self.cycle(segmentationNode))

    def followFrame(self, segmentationNode: Node) -> None:
        """Show the measures and correction points of the frame on show, and no other's. The panel does this itself."""
        frame, points = _frames(segmentationNode).frame, linked(segmentationNode, "corrections")
        showMeasures(segmentationNode, self.cycle(segmentationNode).measures | FrameFacts.of(segmentationNode).measures)
        table = linked(segmentationNode, "measures")
        if table.GetAttribute(SHOWN_FRAME) != str(frame):
            table.SetAttribute(SHOWN_FRAME, str(frame))
            clearMarks(segmentationNode)
        for index in placedIndices(points):
            points.SetNthControlPointVisibility(index, Role.of(points, index).frame in (0, frame))

    def measures(self, segmentationNode: Node) -> slicer.vtkMRMLTableNode | None:
        if framesOf(segmentationNode):
            self.followFrame(segmentationNode)
        return super().measures(segmentationNode)

    def followEdits(self, segmentationNode: Node) -> None:
        if (frames := framesOf(segmentationNode)) is None:
            super().followEdits(segmentationNode)
        elif followFrameEdits(frames, NodeSpace.of(segmentationNode)):
            self._followMeasures(segmentationNode)

    def correct(self, segmentationNode: Node, markupsNode: slicer.vtkMRMLMarkupsNode | None = None) -> Node:
        if not framesOf(segmentationNode):
            return super().correct(segmentationNode, markupsNode)
        if markupsNode:
            link(segmentationNode, "corrections", markupsNode)
        return self.startCineCorrection(segmentationNode).wait()

    def showMeasure(self, segmentationNode: Node, measure: str) -> list[slicer.vtkMRMLMarkupsLineNode]:
        if not framesOf(segmentationNode):
            return super().showMeasure(segmentationNode, measure)
        self.followFrame(segmentationNode)
        return showLines(segmentationNode, measureSegments(segmentationNode).points.get(measure))

    def showDoubt(self, segmentationNode: Node) -> slicer.vtkMRMLMarkupsFiducialNode:
        if not framesOf(segmentationNode):
            return super().showDoubt(segmentationNode)
        self.followFrame(segmentationNode)
        return showNextDoubt(segmentationNode, FrameFacts.of(segmentationNode).doubtfulPlaces)

    def _fit(self, segmentationNode: Node) -> Result:
        if framesOf(segmentationNode):
            raise InputError(f"{segmentationNode.GetName()}: a cine's frames keep only their segments")
        return super()._fit(segmentationNode)

    def _followMeasures(self, node: Node) -> None:
        clearMarks(node)
        self.followFrame(node)
        if linked(node, "curve"):
            self.plotVolumes(node)

    def _fitted(
        self,
        volumeNode: slicer.vtkMRMLScalarVolumeNode,
        scans: list[Volume],
        records: list[Record],
        previous: Node | None,
        known: CineFit,
    ) -> Steps[Node]:
        """The scene is changed only in the last step, so cancelling leaves it as it was."""
        model, space = loadModel(records[0].model), NodeSpace.of(volumeNode)
        corrections = _corrections(previous, space, len(scans))
        ends = _ends(previous, corrections, scans) if previous else []
        points = {frame: np.array(own.points) for frame, own in enumerate(corrections, 1) if own.points}

        def work(progress: Progress) -> tuple[list[Result], list[Result]]:
            fits, clicks = known.results, [record.landmarks or None for record in records]
            if not fits or ends != known.ends:
                fits = model.segment_cine(scans, clicks, ends=ends, progress=progress, **records[0].options)
            results = with_corrections(fits, points)
            for result in counted(results, "Measuring", len(results), progress):
                _ = result.measurements  # They are kept, and this thread has the time.
            return fits, results

        fits, results = yield from inThread(work)
        items: list[Node] = []
        for result, record, own in zip(results, records, corrections, strict=True):
            if len(items) % FRAMES_PER_STEP == 0:
                yield Status("Drawing", len(items), len(results))
            items.append(itemFor(result, replace(own.addedTo(record), traced=""), space))
        node = _show(items, volumeNode, previous)
        self._latestCine = CineFit(node, ends, fits)
        self._followMeasures(node)
        return node


def _frames(node: Node) -> Played:
    if (frames := framesOf(node)) is None:
        raise InputError(f"{node.GetName()}: is not the result of a cine")
    return frames


def _cineBehind(volumeNode: slicer.vtkMRMLScalarVolumeNode) -> tuple[Played, list[Volume]]:
    """With a copy of each frame, because the scene may change while they are fitted."""
    scanOf(volumeNode)
    if (cine := Played.behind(volumeNode)) is None:
        raise InputError(f"{volumeNode.GetName()}: is not a frame of a sequence")
    scans = [scanOf(item, NodeSpace.of(volumeNode)) for item in cine.items]
    if not all(scan.shares_grid_with(scans[0]) for scan in scans):
        raise InputError(f"{cine.sequence.GetName()}: its frames lie on different grids, so segment them one by one")
    return cine, [scan.with_voxels(scan.voxels.copy()) for scan in scans]


def _recordsOn(node: Node | None, scans: Sequence[Volume]) -> list[Record]:
    """Its frames' records, if it is the result of just these scans."""
    frames = framesOf(node)
    records = [Record.of(item) for item in frames.items] if frames else []
    return records if len(records) == len(scans) and all(map(Record.isOf, records, scans)) else []


def _hasClicks(record: Record, clicks: dict[str, np.ndarray]) -> bool:
    kept = record.landmarks
    return list(kept) == list(clicks) and np.allclose(list(kept.values()), list(clicks.values()), atol=1e-3)


def _corrections(node: Node | None, space: NodeSpace, count: int) -> list[Corrections]:
    return [Corrections.placed(linked(node, "corrections"), space, frame) for frame in range(1, count + 1)]


def _ends(node: Node, corrections: Sequence[Corrections], scans: Sequence[Volume]) -> list[End]:
    return [
        End(structure, sliceThrough(place, scans[number], FrameFacts.of(item).stackAxis), number + 1)
        for number, item in enumerate(_frames(node).items)
        for structure, place in corrections[number].ends
    ]


def _show(items: Sequence[Node], volumeNode: slicer.vtkMRMLScalarVolumeNode, previous: Node | None) -> Node:
    """In `previous`, unless any of its frames has been edited."""
    cine = Played.behind(volumeNode) if volumeNode.GetScene() else None
    if cine is None or len(cine.items) != len(items):
        raise InputError(f"{volumeNode.GetName()}: its sequence was changed or removed while it was being segmented")
    frames = framesOf(previous) if previous and previous.GetScene() else None
    if previous and frames and not any(map(isEdited, frames.items)):
        followScan(previous)
        previous.SetDisplayVisibility(True)
        frames.fill(cine.indexValues, items)
        frames.updateProxies()
        return previous
    node = addSegmentation(volumeNode, f"{cine.sequence.GetName()} segmentation")
    link(node, "frames", cine.joinedBy(node, items).sequence)
    if previous and frames:
        link(node, "corrections", linked(previous, "corrections"))
        setVisible(previous, False)
    return node
