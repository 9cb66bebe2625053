"""Labelled scans as the networks' training examples, and the ways in which they are varied."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.template import Shape
from .view import View


@dataclass(frozen=True)
class Example:
    scan: Volume
    labels: Volume
    """n for the nth structure."""
    smooth_labels: Volume
    """The same on a finer grid, without the voxels' steps."""
    shape: Shape
    views: tuple[View, ...]
    """The ways in which this scan might reach the search."""


def random_motion(random: np.random.Generator, centre: np.ndarray, turn: float, shift: float, flat: bool) -> Pose:
    """A rigid move within the frame, with these standard deviations in radians and mm; `flat` keeps z as it is."""
    spin, offset = random.normal(0, turn, 3), random.normal(0, shift, 3)
    if flat:
        spin[:2] = offset[2] = 0
    axes = Rotation.from_rotvec(spin).as_matrix()
    return Pose(axes, centre - centre @ axes + offset)


def random_waves(random: np.random.Generator, points: np.ndarray, wavelength: float) -> np.ndarray:
    """(p, 3): a smooth random displacement of unit variance along each axis."""
    phases = points @ random.normal(0, 2 * np.pi / wavelength / 3**0.5, (3, 12)) + random.uniform(0, 2 * np.pi, 12)
    return np.cos(phases.astype(np.float32)) @ random.normal(0, 6**-0.5, (12, 3))


def random_stretch(random: np.random.Generator, separate_slices: bool) -> np.ndarray:
    """(3, 3) to apply to a patch's axes: the same as seeing a slightly different anatomy."""
    stretch = np.eye(3) * np.exp(random.normal(0, 0.1)) + random.normal(0, 0.07, (3, 3))
    if separate_slices:
        stretch[2] = stretch[:, 2] = (0, 0, 1)
    return stretch


def varied_axes(axes: np.ndarray, separate_slices: bool, random: np.random.Generator) -> np.ndarray:
    """Surface axes (n, 3, 3), stretched, and half the time looking along the surface the other way."""
    return axes * [[1], [random.choice([-1, 1])], [1]] @ random_stretch(random, separate_slices)
