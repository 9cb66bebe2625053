"""Telling a network where on the anatomy it is looking."""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ...geometry.mesh import Mesh
from ...shapes.template import Template
from .encoding import Codes

SWAPPED_CODES = 0.6
"""The share of training samples that are given another point's code."""


class PointFeatures:
    """Facts about each point of a model's mean shape."""

    def __init__(self, template: Template, mean: np.ndarray, codes: Codes) -> None:
        self.template, self.mean, self._codes = template, mean, codes
        self.centre = mean.mean(0)
        self.radius = codes.radius(mean)

    def position_code(self, points: np.ndarray) -> np.ndarray:
        """(n, f): points in the frame, as they are and as waves."""
        scaled = ((points - self.centre) / self.radius).astype(np.float32)
        phases = np.hstack([frequency * scaled for frequency in self._codes.frequencies])
        return np.hstack([scaled, np.sin(phases), np.cos(phases)])

    @cached_property
    def codes(self) -> np.ndarray:
        """(p, f): each point's place, direction and structure."""
        owners = self._codes.structure_gain * np.eye(len(self.template.structures))[self.template.owner]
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
