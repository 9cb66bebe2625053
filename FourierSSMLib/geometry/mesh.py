"""Triangle meshes, and the way to and from VTK and voxels."""

from dataclasses import dataclass

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, numpy_to_vtkIdTypeArray, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData

from .pose import Pose
from .volume import Volume


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors (..., 3) scaled to length one; zero stays zero."""
    return vectors / np.sqrt(np.maximum(np.einsum("...i,...i", vectors, vectors), 1e-24))[..., None]


def radius_of(points: np.ndarray) -> float:
    """The root-mean-square distance of points (n, 3) from their centre."""
    return float(np.sqrt(points.var(0).sum()))


@dataclass(frozen=True)
class Mesh:
    points: np.ndarray
    """(n, 3) millimetres."""
    faces: np.ndarray
    """(m, 3) point indices, counter-clockwise seen from outside."""

    @classmethod
    def from_polydata(cls, polydata: vtkPolyData) -> "Mesh":
        """From VTK triangles."""
        faces = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3)
        return cls(vtk_to_numpy(polydata.GetPoints().GetData()).astype(float), faces.astype(np.int64))

    def to_polydata(self, **point_arrays: np.ndarray) -> vtkPolyData:
        points, cells, polydata = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(np.ascontiguousarray(self.points, float), deep=True))
        offsets, corners = np.arange(0, self.faces.size + 1, 3, dtype=np.int64), self.faces.astype(np.int64).ravel()
        cells.SetData(numpy_to_vtkIdTypeArray(offsets, deep=True), numpy_to_vtkIdTypeArray(corners, deep=True))
        polydata.SetPoints(points)
        polydata.SetPolys(cells)
        for name, values in point_arrays.items():
            array = numpy_to_vtk(np.ascontiguousarray(values), deep=True)
            array.SetName(name)
            polydata.GetPointData().AddArray(array)
        return polydata

    @property
    def face_vectors(self) -> np.ndarray:
        """(m, 3): each face's outward normal, as long as its area."""
        a, b, c = self.points.T.take(self.faces.T, 1).swapaxes(0, 1)  # so that each coordinate is contiguous
        (x, y, z), (u, v, w) = (b - a) / 2, c - a
        return np.array([y * w - z * v, z * u - x * w, x * v - y * u]).T

    @property
    def normals(self) -> np.ndarray:
        """(n, 3): the outward unit normal at each point."""
        corners, vectors = self.faces.T.ravel(), np.tile(self.face_vectors.T, 3)
        return unit(np.stack([np.bincount(corners, part, len(self.points)) for part in vectors], 1))

    @property
    def point_areas(self) -> np.ndarray:
        """(n,): each point's share of the area."""
        thirds = np.linalg.norm(self.face_vectors, axis=1) / 3
        return np.bincount(self.faces.ravel(), np.repeat(thirds, 3), len(self.points))

    @property
    def area(self) -> float:
        return float(np.linalg.norm(self.face_vectors, axis=1).sum())

    @property
    def volume(self) -> float:
        """Cubic millimetres enclosed; negative if the faces look inwards."""
        return float((self.face_vectors * self.points[self.faces[:, 0]]).sum() / 3)

    def spread(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Points (count, 3) and their normals, spread by area. Any leading part of them is spread too."""
        vectors = self.face_vectors
        areas = np.linalg.norm(vectors, axis=1).cumsum()
        faces = np.searchsorted(areas, areas[-1] * (np.arange(count) * (5**0.5 - 1) / 2 % 1))
        return self.points[self.faces[faces]].mean(1), unit(vectors[faces])

    def flipped(self) -> "Mesh":
        return Mesh(self.points, self.faces[:, ::-1])

    def in_frame(self, pose: Pose) -> "Mesh":
        """This LPS mesh in a pose's frame, still facing outwards."""
        return Mesh(pose.to_frame(self.points), self.faces[:, ::-1] if pose.mirrored else self.faces)

    def part(self, kept: np.ndarray) -> "Mesh":
        """The points marked in `kept` (n,), in their order, and the faces among them."""
        return Mesh(self.points[kept], (kept.cumsum() - 1)[self.faces[kept[self.faces].all(1)]])

    def inside(self, grid: Volume) -> np.ndarray:
        """Which of a grid's voxel centres this closed surface encloses."""
        from vtkmodules.vtkImagingStencil import vtkImageStencilToImage, vtkPolyDataToImageStencil

        mask = np.zeros(grid.voxels.shape, bool)
        window = grid.window(self.points, 0)
        part = grid.cropped(window)
        if part.voxels.size:
            # VTK cuts the mesh once per plane of its last axis, so make that the shortest one.
            order = np.argsort(part.voxels.shape, kind="stable")
            size = np.array(part.voxels.shape)[order]
            stencil, image = vtkPolyDataToImageStencil(), vtkImageStencilToImage()
            # The nudge keeps points off the cutting planes, where VTK loses whole contours.
            stencil.SetInputData(Mesh(part.to_index(self.points)[:, order[::-1]] + 1.3e-4, self.faces).to_polydata())
            stencil.SetOutputWholeExtent(0, size[2] - 1, 0, size[1] - 1, 0, size[0] - 1)
            stencil.SetTolerance(0)
            image.SetInputConnection(stencil.GetOutputPort())
            image.Update()
            filled = vtk_to_numpy(image.GetOutput().GetPointData().GetScalars()).reshape(size)
            mask[window] = filled.transpose(np.argsort(order))
        return mask
