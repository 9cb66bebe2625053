"""What every enlargement is given and gives back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ...geometry.mesh import radius_of
from ..template import Template

HEART_RADIUS = 50.0
"""Millimetres, root mean square, from a heart's centre to its surfaces: the size that the paper's lengths suit."""
COPIES = 100
"""The paper's L."""
MOST_COPIES = 3000
"""In all. A large training set needs fewer copies of each shape, and this bounds the memory."""


@dataclass(frozen=True)
class Examples:
    """The real shapes."""

    shapes: np.ndarray
    """(n, p, d) aligned, in millimetres."""
    template: Template
    modes_needed: int

    @cached_property
    def mean(self) -> np.ndarray:
        return self.shapes.mean(0)

    @cached_property
    def deviations(self) -> np.ndarray:
        """(n, p, d) float32, scaled so that their outer products sum to the covariance of Lötjönen's eq. 3."""
        return ((self.shapes - self.mean) / np.sqrt(max(len(self.shapes) - 1, 1))).astype(np.float32)

    def leading_deviations(self, count: int) -> np.ndarray:
        """At most `count` deviations that keep as much of the covariance as so few can, the largest first."""
        rows = self.deviations.reshape(len(self.shapes), -1)
        return np.tensordot(np.linalg.eigh(rows @ rows.T)[1].T[::-1][:count], self.deviations, 1)

    @cached_property
    def radius(self) -> float:
        """Millimetres, root mean square, from the mean shape's centre to its points."""
        return radius_of(self.mean)

    @property
    def scale(self) -> float:
        """What the paper's lengths are multiplied by."""
        return self.radius / HEART_RADIUS


class Enlargement(Protocol):
    def __call__(self, examples: Examples, random: np.random.Generator) -> np.ndarray:
        """(k, p, d) float32 deviations from the real mean, whose outer products sum to the enlarged covariance."""


class Deformation(Protocol):
    def __call__(self, points: np.ndarray, count: int, scale: float, random: np.random.Generator) -> np.ndarray:
        """(count, p, d) random displacements of one shape (p, d) that is `scale` times a heart's size."""


def deformed_copies(deformation: Deformation, examples: Examples, random: np.random.Generator) -> np.ndarray:
    """An `Enlargement`: each real shape, and up to a hundred deformed copies of it."""
    cases = len(examples.shapes)
    copies = int(np.clip(MOST_COPIES // cases, 1, COPIES))
    enlarged = np.zeros((cases, copies + 1, *examples.mean.shape), np.float32)
    for family, shape in zip(enlarged, examples.shapes, strict=True):
        family[1:] = deformation(shape, copies, examples.scale, random)
        family += shape - examples.mean
    enlarged /= np.sqrt(cases * (copies + 1) - 1)
    return enlarged.reshape(-1, *examples.mean.shape)


def spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """The indices of `count` points, each as far as can be from those before it."""
    chosen, gaps = [], np.square(points - points.mean(0)).sum(1) + 1e12
    for _ in range(min(count, len(points))):
        chosen.append(gaps.argmax())
        gaps = np.minimum(gaps, np.square(points - points[chosen[-1]]).sum(1))
    return np.array(chosen)
