"""Distances from points to a triangle mesh."""

import numpy as np
from scipy.spatial import KDTree

from .mesh import Mesh, unit


class SurfaceFinder:
    """Finds the closest points on one mesh, many at a time."""

    def __init__(self, mesh: Mesh) -> None:
        self._corners = mesh.points[mesh.faces]
        self._normals = unit(mesh.face_vectors)
        self._tree = KDTree(self._corners.mean(1))

    def closest(self, points: np.ndarray, candidates: int = 8) -> tuple[np.ndarray, np.ndarray]:
        """The closest surface point (n, 3) to each point, and its face, among the faces with the nearest centres."""
        faces = self._tree.query(points, min(candidates, len(self._corners)))[1].reshape(len(points), -1)
        corners, normals = self._corners[faces], self._normals[faces]
        edges = np.roll(corners, -1, 2) - corners
        offsets = points[:, None, None] - corners
        along = np.einsum("nkei,nkei->nke", offsets, edges) / np.einsum("nkei,nkei->nke", edges, edges).clip(1e-24)
        gaps = offsets - along.clip(0, 1)[..., None] * edges
        nearest_edge = np.einsum("nkei,nkei->nke", gaps, gaps).argmin(2)
        gap = np.take_along_axis(gaps, nearest_edge[..., None, None], 2)[:, :, 0]
        above = (np.einsum("nkei,nki->nke", np.cross(edges, offsets), normals) > 0).all(2)
        gap[above] = (np.einsum("nki,nki->nk", offsets[:, :, 0], normals)[..., None] * normals)[above]
        best = np.arange(len(points)), np.einsum("nki,nki->nk", gap, gap).argmin(1)
        return points - gap[best], faces[best]

    def distance(self, points: np.ndarray, candidates: int = 8) -> np.ndarray:
        return np.linalg.norm(points - self.closest(points, candidates)[0], axis=1)
