"""Telling a network where on the anatomy it is looking."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh, radius_of
from ..shapes.template import Template

SWAPPED_CODES = 0.6


class Places:
    """Facts about each point of a model's mean shape."""

    def __init__(self, template: Template, mean: np.ndarray) -> None:
        self.template, self.mean = template, mean
        self.centre = mean.mean(0)
        self.radius = radius_of(mean)

    def position_code(self, points: np.ndarray) -> np.ndarray:
        """(n, 15): frame coordinates as waves, which a small network tells apart more easily."""
        scaled = ((points - self.centre) / self.radius).astype(np.float32)
        phases = np.hstack([2 * scaled, 4 * scaled])
        return np.hstack([scaled, np.sin(phases), np.cos(phases)])

    @cached_property
    def codes(self) -> np.ndarray:
        """(p, f): each point's place, direction and structure."""
        owners = 2 * np.eye(len(self.template.structures))[self.template.owner]
        normals = Mesh(self.mean, self.template.faces).normals
        return np.hstack([self.position_code(self.mean), normals, owners], dtype=np.float32)

    def codes_of(self, index: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """In training, with `random`, some are another point's, lest a network learn a few scans by heart."""
        if random is None:
            return self.codes[index]
        others = self.opposite[random.integers(len(self.mean), size=len(index)), self.template.owner[index]]
        return self.codes[np.where(random.random(len(index)) < SWAPPED_CODES, others, index)]

    @cached_property
    def opposite(self) -> np.ndarray:
        """(p, s): the nearest point on each structure's shell."""
        shells = map(self.template.members, range(len(self.template.structures)))
        return np.stack([shell[KDTree(self.mean[shell]).query(self.mean)[1]] for shell in shells], 1)
