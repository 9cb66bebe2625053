"""Labelled scans as the networks' training examples, and the ways in which they are varied."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ...shapes.template import Shape, Template
from ..slices import Slices
from .pyramid import Pyramid

GROWTH, SHEAR = 0.1, 0.07
"""Standard deviations of a training patch's log size and of its shear: about what separates two people."""
RELIT_SHARE, LONE_RELIT_SHARE = 0.25, 0.06
"""Of the draws from an example that has relit copies. A lone body gets fewer, since they cost it accuracy."""
STRETCHES = 64
"""Made up for each draw of training patches."""
WAVES = 12
"""In a random displacement: enough that no one direction shows."""


@dataclass(frozen=True)
class Example:
    scan: Volume
    labels: Volume
    """n for the nth structure."""
    smooth_labels: Volume
    """The same on a finer grid, without the voxels' steps."""
    shape: Shape
    pyramids: tuple[Pyramid, ...]
    """The ways in which this scan might reach the search; the last is with no clicks."""
    subject: str
    unlabelled: tuple[int, ...] = ()
    """The structures that its labels lack. They may be there all the same, so nothing is learned near them."""
    relit: tuple["Example", ...] = ()
    """Copies in which structures have another brightness."""
    emptied: tuple["Example", ...] = ()
    """Copies from which a separate body has been taken out."""
    relit_share: float = RELIT_SHARE
    doubted: np.ndarray | None = None
    """(p,) where a model made the labels: the points near which they may be wrong, and so teach nothing."""

    def taught(self, template: Template) -> np.ndarray:
        """(p,) whether the labels near each point can be learned from."""
        lacking = template.points_of(self.unlabelled)
        return ~lacking if self.doubted is None else ~(lacking | self.doubted)

    def drawn(self, random: np.random.Generator, share: float | None = None) -> "Example":
        """Itself, or now and then a relit copy."""
        share = share or self.relit_share
        return self.relit[random.integers(len(self.relit))] if self.relit and random.random() < share else self


def random_motion(random: np.random.Generator, centre: np.ndarray, turn: float, shift: float, slices: Slices) -> Pose:
    """A rigid move within the frame, with these standard deviations in radians and mm, as far as the slices allow."""
    spin, offset = random.normal(0, turn, 3) * slices.free_turns, random.normal(0, shift, 3) * slices.free_shifts
    return Pose.about(centre, -spin, offset)


def wave_field(random: np.random.Generator, wavelength: float) -> Callable[[np.ndarray], np.ndarray]:
    """From points (p, 3) to a smooth random displacement of unit variance along each axis."""
    frequencies = random.normal(0, 2 * np.pi / wavelength / 3**0.5, (3, WAVES))
    phases, amplitudes = random.uniform(0, 2 * np.pi, WAVES), random.normal(0, (WAVES / 2) ** -0.5, (WAVES, 3))
    return lambda points: np.cos((points @ frequencies + phases).astype(np.float32)) @ amplitudes


def random_stretches(random: np.random.Generator, count: int, slices: Slices) -> np.ndarray:
    """(count, 3, 3) to apply to patches' axes: the same as seeing slightly different anatomies."""
    growths, shears = np.exp(random.normal(0, GROWTH, (STRETCHES, 1, 1))), random.normal(0, SHEAR, (STRETCHES, 3, 3))
    return np.resize(slices.allowed_stretches(np.eye(3) * growths + shears), (count, 3, 3))


def varied_axes(axes: np.ndarray, slices: Slices, random: np.random.Generator) -> np.ndarray:
    """Surface axes (n, 3, 3), each stretched, and every other one looking along the surface the other way."""
    varied = axes @ random_stretches(random, len(axes), slices)
    varied[::2, 1] *= -1
    return varied
