"""Whether a measure would hold if the surfaces lay elsewhere within their uncertainty."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import radius_of

PAIRS = 2
"""Of perturbations, each the other's negative, so that a landmark about to jump is pushed both ways."""
WAVES = 12
"""Summed in each perturbation: enough for its values to be nearly Gaussian."""
CORRELATION_RADII = 0.3
"""The distance over which errors stay alike, in radii of the structure: about a centimetre on a knee."""
ANCHORS = 500
"""About as many of a structure's points lend their uncertainty to the places near them; it varies slowly."""


@dataclass(frozen=True)
class Perturbations:
    """Seeded, smooth random moves of each structure's surface along its normals."""

    points: np.ndarray
    """(p, 3) on the surfaces."""
    owner: np.ndarray
    deviation: np.ndarray
    """(p,) the moves' standard deviation in millimetres."""

    def moves(self, structure: int, places: np.ndarray) -> np.ndarray:
        """(2 * PAIRS, n) millimetres outwards, at `places` (n, 3) on a structure's shell."""
        own = np.flatnonzero(self.owner == structure)
        own = own[:: len(own) // ANCHORS + 1]
        random, length = np.random.default_rng(structure), CORRELATION_RADII * radius_of(self.points[own])
        waves = random.normal(size=(PAIRS, WAVES, 3)) / max(length, 1e-6)
        phases = waves @ places.T + random.uniform(0, 2 * np.pi, (PAIRS, WAVES, 1))
        fields = np.sqrt(2 / WAVES) * np.cos(phases.astype(np.float32)).sum(1)
        return np.vstack([fields, -fields]) * self.deviation[own][KDTree(self.points[own]).query(places)[1]]


def unstable(changes: Mapping[str, np.ndarray], tolerances: Mapping[str, float]) -> dict[str, str]:
    """Doubts by column, from each measure's `changes` under the perturbations."""
    spreads = {column: np.sqrt(np.mean(np.square(own))) for column, own in changes.items() if len(own)}
    return {
        column: f"changes by {spread:.2g} within the surface's uncertainty"
        for column, spread in spreads.items()
        if spread > tolerances[column]
    }
