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
    """(p,) a smooth random field of unit variance."""
    phases = points @ random.normal(0, 2 * np.pi / wavelength / 3**0.5, (3, 8)) + random.uniform(0, 2 * np.pi, 8)
    return np.cos(phases.astype(np.float32)).sum(1) / 2


def random_stretch(random: np.random.Generator, separate_slices: bool) -> np.ndarray:
    """(3, 3) to apply to a patch's axes: the same as seeing a slightly different anatomy."""
    stretch = np.eye(3) * np.exp(random.normal(0, 0.1)) + random.normal(0, STRETCH, (3, 3))
    if separate_slices:
        stretch[2], stretch[:, 2] = (0, 0, 1), (0, 0, 1)
    return stretch


STRETCH = 0.07
