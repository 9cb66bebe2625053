"""Surfaces, contours, points, plots and tables in the scene."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.files.inputs import existing_file
from FourierSSMLib.geometry.mesh import Mesh

from .frame import NodeSpace
from .links import addNode

Surface = tuple[Mesh, dict[str, np.ndarray]]
"""A mesh and its point arrays."""


@dataclass(frozen=True)
class Colouring:
    title: str
    colours: tuple[tuple[float, float, float], ...]
    """Evenly spaced, from the lowest value to the highest."""


UNCERTAINTY = Colouring("Uncertainty (mm)", ((0.35, 0.6, 0.9), (0.95, 0.92, 0.6), (0.85, 0.2, 0.15)))
DIFFERENCE = Colouring("Outwards (mm)", ((0.15, 0.35, 0.8), (0.93, 0.93, 0.93), (0.8, 0.15, 0.15)))
MARK_PERCENT_OF_VIEW = 5.0


def setSurface(node: slicer.vtkMRMLModelNode, mesh: Mesh, space: NodeSpace, **pointArrays: np.ndarray) -> None:
    local = space.meshToLocal(mesh)
    polydata = local.to_polydata(**pointArrays, Normals=local.normals.astype(np.float32))
    polydata.GetPointData().SetActiveNormals("Normals")
    node.SetAndObserveTransformNodeID(space.parentID)
    node.SetAndObservePolyData(polydata)


def readSurface(path: Path) -> Surface:
    """One of the library's own .vtp files, with its points and their arrays just as they were written."""
    if (surface := readSurfaceIfAny(path)) is None:
        raise InputError(f"{path}: holds no surface")
    return surface


def readSurfaceIfAny(path: Path) -> Surface | None:
    """None for a sound file without points, as an absent structure has."""
    reader = vtk.vtkXMLPolyDataReader()
    reader.SetFileName(str(existing_file(path)))
    reader.Update()
    if reader.GetOutput().GetNumberOfPolys():
        return unpacked(reader.GetOutput())
    if reader.GetNumberOfPieces() and not reader.GetNumberOfPoints():
        return None
    raise InputError(f"{path}: holds no surface")


def unpacked(polydata: vtk.vtkPolyData) -> Surface:
    return Mesh.from_polydata(polydata), pointArrays(polydata)


def pointArrays(polydata: vtk.vtkPolyData) -> dict[str, np.ndarray]:
    """The arrays that hold one number per point."""
    data = polydata.GetPointData()
    arrays = (data.GetArray(index) for index in range(data.GetNumberOfArrays()))
    return {array.GetName(): vtk_to_numpy(array).copy() for array in arrays if array.GetNumberOfComponents() == 1}


def colourBy(
    nodes: Sequence[slicer.vtkMRMLModelNode], array: str, colouring: Colouring, limits: tuple[float, float]
) -> None:
    """Colour surfaces by a point array, on one scale with one legend."""
    for node in nodes:
        display = node.GetDisplayNode()
        display.SetActiveScalar(array, vtk.vtkAssignAttribute.POINT_DATA)
        display.SetAndObserveColorNodeID(_colourNode(colouring).GetID())
        display.SetScalarRangeFlag(display.UseManualScalarRange)
        display.SetScalarRange(*limits)
        display.SetScalarVisibility(True)
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(nodes[0])
    legend.SetTitleText(colouring.title)
    legend.SetLabelFormat("%.2f")
    for text in (legend.GetTitleTextProperty(), legend.GetLabelTextProperty()):
        text.SetFontFamilyToArial()
        text.SetFontSize(10)


def colourPlainly(node: slicer.vtkMRMLModelNode, colour: Sequence[float]) -> None:
    node.GetDisplayNode().SetScalarVisibility(False)
    node.GetDisplayNode().SetColor(*colour)
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(node):
        slicer.mrmlScene.RemoveNode(legend)


def _colourNode(colouring: Colouring) -> slicer.vtkMRMLProceduralColorNode:
    name = f"FourierSSM {colouring.title}"
    node = slicer.mrmlScene.GetFirstNode(name, "vtkMRMLProceduralColorNode")
    if node is None:
        function = vtk.vtkColorTransferFunction()
        for position, colour in enumerate(colouring.colours):
            function.AddRGBPoint(position, *colour)
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLProceduralColorNode", name)
        node.SetType(node.User)
        node.SetAndObserveColorTransferFunction(function)
    return node


def setContours(node: slicer.vtkMRMLModelNode, stacks: Iterable[np.ndarray], space: NodeSpace) -> None:
    """Draw stacks of closed contours, each (c, n, 3)."""
    contours = np.concatenate(list(stacks))
    count, length, _ = contours.shape
    rings = np.arange(count * length).reshape(count, length)
    points, lines, polydata = vtk.vtkPoints(), vtk.vtkCellArray(), vtk.vtkPolyData()
    points.SetData(numpy_to_vtk(space.toLocal(contours.reshape(-1, 3)), deep=True))
    lines.SetData(length + 1, numpy_to_vtkIdTypeArray(np.c_[rings, rings[:, 0]].ravel(), deep=True))
    polydata.SetPoints(points)
    polydata.SetLines(lines)
    node.SetAndObserveTransformNodeID(space.parentID)
    node.SetAndObservePolyData(polydata)
    node.GetDisplayNode().SetColor(0.1, 0.1, 0.1)
    node.GetDisplayNode().SetLineWidth(1)


def addPoints(
    name: str, points: Mapping[str, np.ndarray | None], space: NodeSpace
) -> slicer.vtkMRMLMarkupsFiducialNode:
    """A point list, in which None is a point still to be placed."""
    node = addNode("vtkMRMLMarkupsFiducialNode", name)
    node.SetAndObserveTransformNodeID(space.parentID)
    for label, position in points.items():
        index = node.AddControlPoint([0.0, 0.0, 0.0] if position is None else space.toLocal(position).tolist(), label)
        if position is None:
            node.UnsetNthControlPointPosition(index)
    return node


def addLine(name: str, ends: np.ndarray, space: NodeSpace) -> slicer.vtkMRMLMarkupsLineNode:
    """A fixed line that also shows through surfaces."""
    with _keepingTheMouse():
        node = addNode("vtkMRMLMarkupsLineNode", name)
    node.SetAndObserveTransformNodeID(space.parentID)
    slicer.util.updateMarkupsControlPointsFromArray(node, space.toLocal(ends))
    node.SetLocked(True)
    node.GetDisplayNode().SetPropertiesLabelVisibility(False)
    node.GetDisplayNode().SetOccludedVisibility(True)
    node.GetDisplayNode().SetOccludedOpacity(0.8)
    return node


def addMark(name: str, label: str, position: np.ndarray, space: NodeSpace) -> slicer.vtkMRMLMarkupsFiducialNode:
    """A fixed, labelled point that is drawn as a cross, so that the boundary under it can be seen."""
    with _keepingTheMouse():
        node = addPoints(name, {label: position}, space)
    node.SetLocked(True)
    display = node.GetDisplayNode()
    display.SetGlyphType(display.Cross2D)
    display.SetGlyphScale(MARK_PERCENT_OF_VIEW)
    display.SetSelectedColor(1.0, 0.2, 0.9)
    display.SetOccludedVisibility(True)
    return node


@contextmanager
def _keepingTheMouse() -> Iterator[None]:
    """Slicer makes every new markup the one that clicks go to, even while the user is placing other points."""
    selection = slicer.app.applicationLogic().GetSelectionNode()
    className, nodeID = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
    yield
    selection.SetReferenceActivePlaceNodeClassName(className)
    selection.SetReferenceActivePlaceNodeID(nodeID)


def setCurves(
    chart: slicer.vtkMRMLPlotChartNode,
    table: slicer.vtkMRMLTableNode,
    curves: Mapping[str, np.ndarray | Sequence[float | None]],
    title: str,
    xTitle: str,
    yTitle: str,
) -> None:
    """Plot each against 1, 2, 3 and so on, with the series that the chart has already."""
    values = np.array(list(curves.values()), float).T
    series = [chart.GetNthPlotSeriesNode(index) for index in range(chart.GetNumberOfPlotSeriesNodes())]
    nodes = {"chart": chart, "table": table, "series": series}
    slicer.util.plot(np.c_[np.arange(1, len(values) + 1), values], 0, [xTitle, *curves], title, show=False, nodes=nodes)
    chart.SetXAxisTitle(xTitle)
    chart.SetYAxisTitle(yTitle)


def setRows(node: slicer.vtkMRMLTableNode, rows: Sequence[Mapping[str, str]]) -> None:
    table = vtk.vtkTable()
    for name in rows[0] if rows else ():
        column = vtk.vtkStringArray()
        column.SetName(name)
        for row in rows:
            column.InsertNextValue(row[name])
        table.AddColumn(column)
    node.SetAndObserveTable(table)
    node.SetUseColumnTitleAsColumnHeader(True)


def rowsOf(node: slicer.vtkMRMLTableNode | None) -> list[dict[str, str]]:
    if node is None:
        return []
    names = [node.GetColumnName(column) for column in range(node.GetNumberOfColumns())]
    return [
        {name: node.GetCellText(row, column) for column, name in enumerate(names)}
        for row in range(node.GetNumberOfRows())
    ]
