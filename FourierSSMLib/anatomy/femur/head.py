"""Finding the femoral head in a surface of any pose: the largest sphere that the surface mostly covers."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose
from ...geometry.spheres import fitted_sphere

RADII = np.geomspace(12, 32, 7)
"""Millimetres, from a school child's head to the largest adult's, in steps that `LOOSE` bridges."""
SAMPLES, SEEDS, FINALISTS = 2500, 250, 2
"""Points spread over the bone; those that each propose a sphere of every radius; and how many of each are fitted."""
LOOSE, CLOSE = 0.15, 0.06
"""In radii, how far from a sphere the surface may lie: while it is sought, and in the end."""
LEAST_COSINE = 0.85
"""Between the surface's normal and the sphere's. It leaves out the neck."""
LEAST_COVER = 0.4
"""The share of its sphere that a head covers. Whole heads have 0.7 or more, and condyles usually under 0.4."""
FIT_ROUNDS = 3
"""At each tolerance."""


@dataclass(frozen=True)
class Head:
    centre: np.ndarray
    radius: float
    cover: float

    def refitted(self, points: np.ndarray, normals: np.ndarray, areas: np.ndarray, tolerance: float) -> "Head":
        """The sphere through the points (n, 3) that lie on this one, within `tolerance` radii."""
        centre, radius = self.centre, self.radius
        for _ in range(FIT_ROUNDS):
            arms = points - centre
            gaps = np.linalg.norm(arms, axis=1) / radius - 1
            on = (abs(gaps) < tolerance) & (np.einsum("ni,ni->n", unit(arms), normals) > LEAST_COSINE)
            if on.sum() <= len(centre):
                return Head(centre, radius, 0)
            centre, radius = fitted_sphere(points[on], areas[on] * (1 - (gaps[on] / tolerance) ** 2) ** 2)
        return Head(centre, radius, float(areas[on].sum() / (4 * np.pi * radius**2)))

    def in_frame(self, pose: Pose) -> "Head":
        return Head(pose.to_frame(self.centre), self.radius, self.cover)

    def on(self, mesh: Mesh) -> "Head":
        """Fitted closely to a surface that it already lies near."""
        near = mesh.part(np.linalg.norm(mesh.points - self.centre, axis=1) < (1 + 2 * LOOSE) * self.radius)
        return self.refitted(near.points, near.normals, near.point_areas, CLOSE)


def find_head(mesh: Mesh) -> Head | None:
    points, normals = mesh.spread(SAMPLES)
    centres = (points[:SEEDS] - RADII[:, None, None] * normals[:SEEDS]).reshape(-1, 3)
    radii, distances = np.repeat(RADII, SEEDS)[:, None], cdist(centres, points)
    facing = (points * normals).sum(1) - centres @ normals.T > LEAST_COSINE * distances
    votes = (facing & (abs(distances - radii) < LOOSE * radii)).sum(1).reshape(len(RADII), SEEDS)
    areas = np.full(SAMPLES, mesh.area / SAMPLES)
    finalists = np.argsort(-votes)[:, :FINALISTS] + SEEDS * np.arange(len(RADII))[:, None]
    proposals = (Head(centres[best], radii[best, 0], 0) for best in finalists.ravel())
    heads = [one.refitted(points, normals, areas, LOOSE).refitted(points, normals, areas, CLOSE) for one in proposals]
    # By area, since a trochanter may be as round as a damaged head.
    head = max(heads, key=lambda one: (one.cover > LEAST_COVER) * one.cover * one.radius**2)
    head = head.on(mesh) if head.cover else head
    return head if head.cover > LEAST_COVER else None
