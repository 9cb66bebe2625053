"""Curves along which a value given at a mesh's points is constant: plane sections, and bent ones."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .mesh import Mesh


class Sections:
    """Cuts one mesh at many levels of one field (n,)."""

    def __init__(self, mesh: Mesh, field: np.ndarray) -> None:
        self._mesh, self._field = mesh, field
        a, b, c = field[mesh.faces.T]
        self._lowest, self._highest = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)

    def curves(self, level: float) -> list[np.ndarray]:
        """Polylines (m, 3), longest first, counter-clockwise seen from where the field is higher."""
        points, field = self._mesh.points, self._field
        tails = self._mesh.faces[(self._lowest < level) & (self._highest >= level)]
        if not len(tails):
            return []
        heads, below = np.roll(tails, -1, 1), field[tails] < level
        rising, falling = below & ~np.roll(below, -1, 1), ~below & np.roll(below, -1, 1)
        # A curve enters each face by its falling edge and leaves by the rising one.
        keys = np.r_[heads[falling], tails[rising]] * len(points) + np.r_[tails[falling], heads[rising]]
        edges, crossing = np.unique(keys, return_inverse=True)
        low, high = np.divmod(edges, len(points))
        share = (level - field[low]) / (field[high] - field[low])
        crossings = points[low] + share[:, None] * (points[high] - points[low])
        entries, exits = crossing.reshape(2, -1)
        graph = sparse.csr_array((np.ones(len(entries)), (entries, exits)), (len(edges),) * 2)
        left, orders = np.argsort(np.bincount(exits, minlength=len(edges)), kind="stable"), []  # loose ends first
        while len(left):
            orders.append(csgraph.depth_first_order(graph, left[0], return_predecessors=False))
            left = left[~np.isin(left, orders[-1], kind="table")]
        return sorted((crossings[order] for order in orders), key=perimeter, reverse=True)


def perimeter(curve: np.ndarray) -> float:
    return float(np.linalg.norm(curve - np.roll(curve, 1, 0), axis=1).sum())


def length_centre(curve: np.ndarray) -> np.ndarray:
    """The centroid of a closed curve (m, 3) as a wire."""
    following = np.roll(curve, -1, 0)
    return np.average((curve + following) / 2, 0, np.linalg.norm(following - curve, axis=1) + 1e-12)


def area_and_centre(curve: np.ndarray) -> tuple[float, np.ndarray]:
    """Of the region within a curve (m, 3) of constant z. The area is negative if the curve runs clockwise."""
    middle = curve.mean(0)
    arms = curve - middle
    following = np.roll(arms, -1, 0)
    fan = np.cross(arms, following)[:, 2] / 2
    area = float(fan.sum())
    return area, middle + fan @ (arms + following) / (3 * area) if area else middle


def sheet(points: np.ndarray) -> Mesh:
    """The triangles of a grid of points (rows, columns, 3), facing along the cross product of a row and a column."""
    index = np.arange(points.size // 3).reshape(points.shape[:2])
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    return Mesh(points.reshape(-1, 3), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))
