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


def random_stretches(random: np.random.Generator, count: int, separate_slices: bool) -> np.ndarray:
    """(count, 3, 3) to apply to patches' axes: the same as seeing slightly different anatomies."""
    stretches = np.eye(3) * np.exp(random.normal(0, 0.1, (count, 1, 1))) + random.normal(0, 0.07, (count, 3, 3))
    if separate_slices:
        stretches[:, 2] = stretches[:, :, 2] = (0, 0, 1)
    return stretches


def varied_axes(axes: np.ndarray, separate_slices: bool, random: np.random.Generator) -> np.ndarray:
    """Surface axes (n, 3, 3), each stretched, and every other one looking along the surface the other way."""
    varied = axes @ random_stretches(random, len(axes), separate_slices)
    varied[::2, 1] *= -1
    return varied
