"""Coordinates: the one place that knows about RAS and parent transforms."""

from dataclasses import dataclass

import numpy as np
import slicer
import vtk

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.geometry.mesh import Mesh
from FourierSSMLib.geometry.volume import Volume

from .links import unusedName

FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])
"""RAS to LPS, and back."""
REVERSE = np.eye(4)[[2, 1, 0, 3]]
"""An array's index (k, j, i) to VTK's (i, j, k), and back."""


def moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:3, :3].T + matrix[:3, 3]


def worldMatrix(node: slicer.vtkMRMLTransformableNode) -> np.ndarray:
    """From a node's own RAS to the world's, through all its parent transforms."""
    parent = node.GetParentTransformNode()
    if parent is None:
        return np.eye(4)
    if not parent.IsTransformToWorldLinear():
        raise InputError(
            f"{node.GetName()}: is under a non-linear transform ({parent.GetName()}); harden or remove it first"
        )
    matrix = vtk.vtkMatrix4x4()
    parent.GetMatrixTransformToWorld(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


@dataclass(frozen=True)
class NodeSpace:
    """The LPS millimetres in which the library sees a node and whatever goes with it.

    A rigid parent transform is left out, so that moving a scan about cannot change its result. One that scales,
    shears or mirrors is applied, because it changes the anatomy's size or side.
    """

    fromLocal: np.ndarray
    """(4, 4) from the node's own RAS."""
    fromWorld: np.ndarray
    """(4, 4) from the scene's RAS."""
    parentID: str | None = None

    @classmethod
    def of(cls, node: slicer.vtkMRMLTransformableNode) -> "NodeSpace":
        world = worldMatrix(node)
        axes = world[:3, :3]
        rigid = np.allclose(axes @ axes.T, np.eye(3), atol=1e-4) and np.linalg.det(axes) > 0
        fromLocal = FLIP if rigid else FLIP @ world
        return cls(fromLocal, fromLocal @ np.linalg.inv(world), node.GetTransformNodeID())

    def toLocal(self, points: np.ndarray) -> np.ndarray:
        """Library points as the coordinates of a node that has the same parent transform."""
        return moved(np.linalg.inv(self.fromLocal), points)

    def meshToLocal(self, mesh: Mesh) -> Mesh:
        local = Mesh(self.toLocal(mesh.points), mesh.faces)
        return local if np.linalg.det(self.fromLocal) > 0 else local.flipped()

    def meshOf(self, modelNode: slicer.vtkMRMLModelNode) -> Mesh:
        triangles = vtk.vtkTriangleFilter()
        triangles.SetInputData(modelNode.GetPolyData() or vtk.vtkPolyData())
        triangles.Update()
        if not triangles.GetOutput().GetNumberOfPolys():
            raise InputError(f"{modelNode.GetName()}: holds no surface")
        mesh, matrix = Mesh.from_polydata(triangles.GetOutput()), self.fromWorld @ worldMatrix(modelNode)
        mesh = Mesh(moved(matrix, mesh.points), mesh.faces)
        return mesh if np.linalg.det(matrix) > 0 else mesh.flipped()

    def pointsOf(self, markupsNode: slicer.vtkMRMLMarkupsNode | None) -> dict[str, np.ndarray]:
        """The placed points by label. Where labels repeat they mean nothing, and become Slicer's defaults."""
        if markupsNode is None or not markupsNode.GetNumberOfDefinedControlPoints():
            return {}
        placed = placedIndices(markupsNode)
        labels = [markupsNode.GetNthControlPointLabel(index) for index in placed]
        if len(set(labels)) < len(labels):
            labels = [f"F-{index + 1}" for index in placed]
        world = slicer.util.arrayFromMarkupsControlPoints(markupsNode, world=True)[placed]
        return dict(zip(labels, moved(self.fromWorld, world), strict=True))

    def indexToLocal(self, volume: Volume) -> vtk.vtkMatrix4x4:
        """What Slicer calls IJK to RAS."""
        return slicer.util.vtkMatrixFromArray(np.linalg.inv(self.fromLocal) @ volume.affine @ REVERSE)


WORLD = NodeSpace(FLIP, FLIP)
"""For what has no parent transform."""


def isPlaced(markupsNode: slicer.vtkMRMLMarkupsNode, index: int) -> bool:
    """Unplaced points, and the one that follows the mouse, still have coordinates."""
    return markupsNode.GetNthControlPointPositionStatus(index) == markupsNode.PositionDefined


def placedIndices(markupsNode: slicer.vtkMRMLMarkupsNode | None) -> list[int]:
    count = markupsNode.GetNumberOfControlPoints() if markupsNode else 0
    return [index for index in range(count) if isPlaced(markupsNode, index)]


def scanOf(volumeNode: slicer.vtkMRMLScalarVolumeNode | None, space: NodeSpace | None = None) -> Volume:
    """A volume node in `space`, by default its own. The voxels are the node's own, not a copy."""
    if volumeNode is None:
        raise InputError("Choose a scan.")
    name = volumeNode.GetName()
    if volumeNode.IsA("vtkMRMLSequenceNode"):
        raise InputError(f"{name}: is a 4D sequence; choose the volume that shows its current frame")
    if not volumeNode.IsA("vtkMRMLScalarVolumeNode") or volumeNode.IsA("vtkMRMLLabelMapVolumeNode"):
        raise InputError(f"{name}: is not a scan but a {volumeNode.GetClassName()}")
    image = volumeNode.GetImageData()
    if image is None or not image.GetNumberOfPoints():
        raise InputError(f"{name}: holds no image")
    if image.GetNumberOfScalarComponents() > 1:
        raise InputError(f"{name}: is a colour or 4D volume; a scan with one value per voxel is needed")
    matrix = vtk.vtkMatrix4x4()
    volumeNode.GetIJKToRASMatrix(matrix)
    affine = (space or NodeSpace.of(volumeNode)).fromLocal @ slicer.util.arrayFromVTKMatrix(matrix) @ REVERSE
    return Volume(slicer.util.arrayFromVolume(volumeNode), affine)


def scansInScene() -> list[slicer.vtkMRMLScalarVolumeNode]:
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return [
        node for node in nodes if node.GetClassName() == "vtkMRMLScalarVolumeNode" and not node.GetHideFromEditors()
    ]


def addScan(scan: Volume, name: str) -> slicer.vtkMRMLScalarVolumeNode:
    wide = scan.voxels.dtype.kind in "iu" and scan.voxels.itemsize == 8  # Slicer has no 64-bit integer volumes.
    voxels = scan.voxels.astype(float) if wide else scan.voxels
    return slicer.util.addVolumeFromArray(voxels, WORLD.indexToLocal(scan), unusedName(name))
