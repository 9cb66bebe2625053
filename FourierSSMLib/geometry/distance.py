"""Distances from points to a triangle mesh, or to a mask's edge."""

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import reference, vtkDoubleArray
from vtkmodules.vtkCommonDataModel import vtkStaticCellLocator
from vtkmodules.vtkFiltersCore import vtkImplicitPolyDataDistance

from .mesh import Mesh
from .volume import Volume, indices_in


class SurfaceFinder:
    """Finds the closest points on one mesh with VTK's cell locators."""

    def __init__(self, mesh: Mesh) -> None:
        # VTK cannot tell where on a triangle of no area a point is, and its neighbours cover it anyway.
        self._faces = np.flatnonzero(mesh.face_vectors.any(1))
        self._surface = Mesh(mesh.points, mesh.faces[self._faces]).to_polydata()

    def distance(self, points: np.ndarray) -> np.ndarray:
        """(n,) millimetres from points (n, 3)."""
        field, distances = vtkImplicitPolyDataDistance(), vtkDoubleArray()
        field.SetInput(self._surface)
        field.FunctionValue(numpy_to_vtk(np.ascontiguousarray(points, float)), distances)
        return abs(vtk_to_numpy(distances))

    def closest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The closest surface point (n, 3) to each point, and its face. VTK has no call for many at once."""
        locator = vtkStaticCellLocator()
        locator.SetDataSet(self._surface)
        locator.BuildLocator()
        found, faces, face = np.empty((len(points), 3)), [], reference(0)
        for point, place in zip(points.tolist(), found, strict=True):
            locator.FindClosestPoint(point, place, face, reference(0), reference(0.0))
            faces.append(int(face))
        return found, self._faces[faces]


def edge_points(mask: Volume) -> np.ndarray:
    """(n, 3) the centres of the faces between a mask's voxels and the others."""
    return mask.to_world(np.vstack([indices_in(np.diff(mask.voxels, axis=n)) + np.eye(3)[n] / 2 for n in range(3)]))
