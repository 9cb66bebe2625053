"""A result as nodes: a segmentation, which owns a surface for each structure, a table and perhaps contours."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import slicer

from FourierSSMLib.anatomy.measures import Measures
from FourierSSMLib.core.errors import InputError
from FourierSSMLib.model.result import Result
from FourierSSMLib.workflows.batch.rows import row_of
from FourierSSMLib.workflows.review.places import DoubtfulPlace, doubtful_places

from ..scene import display
from ..scene.frame import NodeSpace
from ..scene.links import PREFIX, addNode, link, linked, part, parts, remove
from ..scene.segments import setSegments
from .record import Record

UNCERTAINTY_ARRAY = "uncertainty_mm"
RANK = PREFIX + "rank"


def addSegmentation(volumeNode: slicer.vtkMRMLScalarVolumeNode, name: str) -> slicer.vtkMRMLSegmentationNode:
    node = addNode("vtkMRMLSegmentationNode", name)
    adopt(node, volumeNode)
    return node


def adopt(node: slicer.vtkMRMLSegmentationNode, volumeNode: slicer.vtkMRMLScalarVolumeNode) -> None:
    """Make a new segmentation a scan's newest result."""
    link(node, "scan", volumeNode)
    node.GetDisplayNode().SetOpacity2DFill(0.2)
    node.GetDisplayNode().SetSliceIntersectionThickness(2)
    followScan(node)


def followScan(node: slicer.vtkMRMLSegmentationNode) -> None:
    # In this order, or the grid would include the transform, and saving would resample the segments onto it.
    node.SetAndObserveTransformNodeID(linked(node, "scan").GetTransformNodeID())
    node.SetReferenceImageGeometryParameterFromVolumeNode(linked(node, "scan"))


def showResult(node: slicer.vtkMRMLSegmentationNode, result: Result, record: Record) -> None:
    followScan(node)
    space = NodeSpace.of(node)
    node.SetDisplayVisibility(True)
    setSegments(node, result.indexed, result.model.structures, space)
    showFit(node, result)
    showContours(node, result if linked(node, "contours") and len(result.model.template.contours) else None)
    replace(record.judged(row_of(result)), traced="").keepOn(node, file="")


def showFit(node: slicer.vtkMRMLSegmentationNode, result: Result) -> None:
    """The fit's own surfaces and measures."""
    surfaces = {name: None if name in result.absent else display.unpacked(one) for name, one in result.surfaces.items()}
    showSurfaces(node, surfaces, NodeSpace.of(node))
    showMeasures(node, result.measurements)
    clearMarks(node)


def surfacePart(owner: slicer.vtkMRMLNode, number: int, name: str) -> slicer.vtkMRMLModelNode:
    return part(owner, f"surface{number}", "vtkMRMLModelNode", f"{owner.GetName()} {name}")


def showSurfaces(owner: slicer.vtkMRMLNode, surfaces: Mapping[str, display.Surface | None], space: NodeSpace) -> None:
    """None is a structure that is absent."""
    nodes = []
    for number, (name, surface) in enumerate(surfaces.items()):
        if surface is None:
            remove(surfacePart(owner, number, name))
            continue
        mesh, arrays = surface
        nodes.append(surfacePart(owner, number, name))
        display.setSurface(nodes[-1], mesh, space, **arrays)
        nodes[-1].SetDisplayVisibility(True)
    colourByUncertainty(nodes)


def colourByUncertainty(nodes: Sequence[slicer.vtkMRMLModelNode]) -> None:
    """The scale ends at a whole millimetre, so that like results can be compared by eye."""
    arrays = [display.pointArrays(node.GetPolyData()) for node in nodes]
    values = np.concatenate([each[UNCERTAINTY_ARRAY] for each in arrays])
    top = max(1.0, float(np.ceil(np.percentile(values, 90))))
    display.colourBy(nodes, UNCERTAINTY_ARRAY, display.UNCERTAINTY, (0.0, top))


def showContours(owner: slicer.vtkMRMLSegmentationNode, result: Result | None) -> slicer.vtkMRMLModelNode | None:
    node = linked(owner, "contours")
    if result:
        node = part(owner, "contours", "vtkMRMLModelNode", f"{owner.GetName()} contours")
        stacks = [stack for name, stack in result.contours.items() if len(stack) and name not in result.absent]
        display.setContours(node, stacks, NodeSpace.of(owner))
        return node
    if node:
        remove(node)
    return None


def showLines(owner: slicer.vtkMRMLSegmentationNode, points: np.ndarray | None) -> list[slicer.vtkMRMLMarkupsLineNode]:
    """A measure's points: two make a line, three an angle, and four two lines."""
    clearMarks(owner)
    if points is None:
        return []
    pairs = [points[:2]] if len(points) == 2 else [points[:2], points[-2:]]
    lines = [display.addLine(f"{owner.GetName()} measure", pair, NodeSpace.of(owner)) for pair in pairs]
    for line in lines:
        link(line, "owner", owner)
    return lines


def doubtsOf(result: Result) -> dict[str, DoubtfulPlace]:
    return {name: place for name, place in doubtful_places(result).items() if name not in result.absent}


def showNextDoubt(
    owner: slicer.vtkMRMLSegmentationNode, doubts: Mapping[str, DoubtfulPlace]
) -> slicer.vtkMRMLMarkupsFiducialNode:
    """Mark the least certain place of all or, if one is marked already, that of the next structure."""
    places = sorted(doubts.items(), key=lambda named: -named[1].uncertainty_mm)
    if not places:
        raise InputError(f"{owner.GetName()}: lies wholly outside its scan")
    earlier = linked(owner, "doubt")
    rank = (int(earlier.GetAttribute(RANK)) + 1) % len(places) if earlier else 0
    name, place = places[rank]
    clearMarks(owner)
    label = f"{name} ±{place.uncertainty_mm:.2g} mm"
    mark = display.addMark(f"{owner.GetName()} doubt", label, place.position, NodeSpace.of(owner))
    mark.SetAttribute(RANK, str(rank))
    link(owner, "doubt", mark)
    link(mark, "owner", owner)
    return mark


def clearMarks(owner: slicer.vtkMRMLSegmentationNode) -> None:
    """Take away a measure's lines or a doubtful place."""
    for mark in parts(owner, "vtkMRMLMarkupsNode"):
        remove(mark)


def showMeasures(owner: slicer.vtkMRMLNode, measures: Measures) -> None:
    rows = [
        {"measure": name, "value": _written(value), "note": measures.reasons.get(name) or measures.doubts.get(name, "")}
        for name, value in measures.values.items()
    ]
    display.setRows(part(owner, "measures", "vtkMRMLTableNode", f"{owner.GetName()} measures"), rows)


def _written(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}" if abs(value) >= 1 else f"{value:.4g}"
