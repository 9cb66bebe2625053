"""A cine's result as nodes: a sequence of segmentations, each with its own record and measures.

The record and the measures are attributes, which Slicer copies to the proxy along with the segments. So the proxy is
at any time an ordinary result, that of the frame on show.
"""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, replace

import numpy as np
import slicer

from FourierSSMLib.anatomy.measures import Cycle, Measures
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.model.result import Result
from FourierSSMLib.workflows.batch.rows import row_of
from FourierSSMLib.workflows.review.places import DoubtfulPlace

from ..scene.display import setCurves
from ..scene.frame import NodeSpace
from ..scene.links import PREFIX, linked, part
from ..scene.segments import fingerprint, setGrid, setSegments
from ..scene.sequences import Played
from .edits import isOutdated, remeasured
from .loading import loadModel
from .record import Record
from .results import doubtsOf

FRAME = PREFIX + "frame"
VOLUME_SUFFIX = "_volume_ml"


@dataclass(frozen=True)
class FrameFacts:
    """What would otherwise take fitting the whole cine again."""

    values: dict[str, float | None]
    reasons: dict[str, str]
    doubts: dict[str, str]
    places: dict[str, tuple[list[float], float]]
    """By structure, where the fit is least sure, and by how many millimetres."""
    stackAxis: int

    @classmethod
    def of(cls, item: slicer.vtkMRMLSegmentationNode) -> "FrameFacts":
        if not (kept := item.GetAttribute(FRAME)):
            raise InputError(f"{item.GetName()}: has a frame that FourierSSM did not make; segment the cine again")
        return cls(**json.loads(kept))

    @property
    def measures(self) -> Measures:
        return Measures(self.values, self.reasons, doubts=self.doubts)

    @property
    def doubtfulPlaces(self) -> dict[str, DoubtfulPlace]:
        return {name: DoubtfulPlace(np.array(place), size) for name, (place, size) in self.places.items()}

    def storeOn(self, item: slicer.vtkMRMLSegmentationNode) -> None:
        item.SetAttribute(FRAME, json.dumps(asdict(self), default=float))


def framesOf(node: slicer.vtkMRMLSegmentationNode | None) -> Played | None:
    """None unless it is a cine's result."""
    return Played.behind(node) if linked(node, "frames") else None


def itemFor(result: Result, record: Record, space: NodeSpace) -> slicer.vtkMRMLSegmentationNode:
    """One frame's segmentation, outside the scene."""
    item, measures = slicer.vtkMRMLSegmentationNode(), result.measurements
    item.SetName("frame")
    setGrid(item, result.indexed, space)
    setSegments(item, result.indexed, result.model.structures, space)
    item.CreateClosedSurfaceRepresentation()
    places = {name: (place.position.tolist(), place.uncertainty_mm) for name, place in doubtsOf(result).items()}
    FrameFacts(measures.values, measures.reasons, measures.doubts, places, int(result.stack_axis)).storeOn(item)
    record.judged(row_of(result)).keepOn(item, file="")
    return item


def followFrameEdits(frames: Played, space: NodeSpace) -> bool:
    """Measure the frames that have been edited since they were last measured, and say whether there were any."""
    outdated = [item for item in frames.items if item.GetAttribute(FRAME) and isOutdated(item)]
    for item in outdated:
        facts = FrameFacts.of(item)
        measures = remeasured(item, NodeSpace(space.fromLocal, space.fromLocal), list(facts.values))
        replace(facts, values=measures.values, reasons=measures.reasons, doubts=measures.doubts).storeOn(item)
        replace(Record.of(item), traced=fingerprint(item), editDoubts=list(measures.concerns)).storeOn(item)
    if outdated:
        frames.updateProxies()
    return bool(outdated)


def acceptFrames(frames: Played) -> None:
    for item in frames.items:
        replace(Record.of(item), accepted=fingerprint(item)).storeOn(item)
    frames.updateProxies()


def cycleOf(frames: Played) -> Cycle:
    """What the frames' measures say together. That takes the model's file; the structures' volumes do not."""
    measures, cycle = [FrameFacts.of(item).measures for item in frames.items], Cycle()
    with suppress(InputError):
        cycle = loadModel(Record.of(frames.items[0]).model).anatomy.cycle(measures)
    columns = [column for column in measures[0].values if column.endswith(VOLUME_SUFFIX)]
    volumes = {column.removesuffix(VOLUME_SUFFIX): [one.values.get(column) for one in measures] for column in columns}
    return replace(cycle, curves=cycle.curves or volumes)


def showCurves(owner: slicer.vtkMRMLSegmentationNode, cycle: Cycle) -> slicer.vtkMRMLPlotChartNode:
    if not cycle.curves:
        raise InputError(f"{owner.GetName()}: has no volumes to plot")
    chart = part(owner, "curve", "vtkMRMLPlotChartNode", "Volume")
    table = part(owner, "volumes", "vtkMRMLTableNode", "Volume")
    setCurves(chart, table, cycle.curves, owner.GetName(), "Frame", "Volume (ml)")
    return chart
