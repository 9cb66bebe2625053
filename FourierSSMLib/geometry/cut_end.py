"""Where a scan, a label or a saw has cut a long bone off."""

from dataclasses import dataclass

import numpy as np

from .mesh import Mesh, unit

DEPTH = 2.5
"""Millimetres below the cut face that its steps, and labels that fade out there, reach."""
SEED_DEPTH, SEED_COSINE = 6, 0.6
"""Faces within these millimetres of the top, whose normals have this much z, give the first guess at the cut."""
FACE_DEPTH, FACE_COSINE = 25, 0.3
"""The same limits once there is a plane: looser, to take in all of an oblique cut."""
LEAST_FACE_SHARE = 1e-3
"""Of the mesh's area. A smaller end gives no plane, and is taken to be level."""
REACHES = (3.0, 1.5)
"""Millimetres below the plane within which faces count, narrowing as it is refitted."""
FLOOR_DEPTHS = 2
"""How far the floor lies below the cut face's lowest point, in `DEPTH`s, so as to stay under the plane there."""


@dataclass(frozen=True)
class CutEnd:
    """A plane just below the flat, perhaps oblique, end at the top of a closed mesh."""

    normal: np.ndarray
    offset: float
    floor: float
    """The z below which nothing counts as cut: a steep plane would meet the bone again further down."""

    @classmethod
    def of(cls, mesh: Mesh) -> "CutEnd":
        vectors, centres = mesh.face_vectors, mesh.points.take(mesh.faces.T, 0).mean(0)
        top, upness = mesh.points[:, 2].max(), unit(vectors)[:, 2]
        end = (centres[:, 2] > top - SEED_DEPTH) & (upness > SEED_COSINE)
        if vectors[end, 2].sum() < LEAST_FACE_SHARE * mesh.area:
            return cls(np.array([0, 0, 1.0]), top - DEPTH, top - DEPTH)
        for reach in REACHES:
            normal = unit(vectors[end].sum(0))
            offset = np.average(centres[end] @ normal, weights=vectors[end, 2])
            end = (centres @ normal > offset - reach) & (centres[:, 2] > top - FACE_DEPTH) & (upness > FACE_COSINE)
        return cls(normal, float(offset - DEPTH), float(mesh.points[mesh.faces[end], 2].min() - FLOOR_DEPTHS * DEPTH))

    def height(self, points: np.ndarray) -> np.ndarray:
        """Millimetres above the plane."""
        return np.minimum(points @ self.normal - self.offset, points[..., 2] - self.floor)

    def extruded(self, mesh: Mesh, length: float) -> Mesh:
        """The mesh with its end drawn out along z, so that it can be cut into contours above where it stopped."""
        return Mesh(mesh.points + np.outer(self.height(mesh.points) > 0, [0, 0, length]), mesh.faces)
