"""Smooth deformations inside a sphere: Lötjönen's non-rigid scaling and non-rigid movement."""

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.mesh import unit

RADIUS_MM = 50.0
SCALING = 1.0
LONGEST_MOVE_MM = 25.0


def sphere_weights(centres: np.ndarray, points: np.ndarray, radius: float) -> np.ndarray:
    """(c, p): the weight of eq. 8 and 9, 1 at a sphere's centre, falling to 0 at its surface and staying there."""
    bell = np.exp(-2 * cdist(centres, points, "sqeuclidean") / radius**2)
    return ((bell - np.exp(-2)) / (1 - np.exp(-2))).clip(0)


def nonrigid_scaling(points: np.ndarray, count: int, scale: float, random: np.random.Generator) -> np.ndarray:
    """Eq. 8: swell the shape about a random one of its points."""
    centres = random.choice(points, count)
    return SCALING * sphere_weights(centres, points, RADIUS_MM * scale)[..., None] * (points - centres[:, None])


def nonrigid_movement(points: np.ndarray, count: int, scale: float, random: np.random.Generator) -> np.ndarray:
    """Eq. 9: drag the neighbourhood of a random point in a random direction."""
    weights = sphere_weights(random.choice(points, count), points, RADIUS_MM * scale)
    lengths = random.uniform(0, LONGEST_MOVE_MM * scale, (count, 1))
    return weights[..., None] * (lengths * unit(random.standard_normal((count, points.shape[1]))))[:, None]
