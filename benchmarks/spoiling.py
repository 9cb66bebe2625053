"""Seeded ways to make a scan harder, or to spoil it."""

from collections.abc import Callable

import numpy as np
from scipy.spatial.transform import Rotation

from FourierSSMLib.geometry.mesh import unit
from FourierSSMLib.geometry.volume import Volume

Spoiler = Callable[[Volume, Volume, np.random.Generator], tuple[Volume, Volume]]
"""From a scan and its true labels, on one grid, to the spoilt scan and the labels that are then true."""


def untouched(scan: Volume, truth: Volume, random: np.random.Generator) -> tuple[Volume, Volume]:
    return scan, truth


def half_cropped(scan: Volume, truth: Volume, random: np.random.Generator) -> tuple[Volume, Volume]:
    axis, window = random.integers(3), [slice(0, size) for size in scan.voxels.shape]
    middle = int(np.median(np.nonzero(truth.voxels)[axis]))
    window[axis] = slice(0, middle + 1) if random.random() < 0.5 else slice(middle, None)
    return scan.cropped(tuple(window)), truth


def noisy(scan: Volume, truth: Volume, random: np.random.Generator) -> tuple[Volume, Volume]:
    return scan.with_voxels(scan.voxels + random.normal(0, scan.voxels.std(), scan.voxels.shape)), truth


def inverted(scan: Volume, truth: Volume, random: np.random.Generator) -> tuple[Volume, Volume]:
    return scan.with_voxels(float(scan.voxels.max()) - scan.voxels), truth


def streaked(scan: Volume, truth: Volume, random: np.random.Generator) -> tuple[Volume, Volume]:
    """Eight bright lines through a point of the structure, on every slice."""
    across = scan.thick_axis or 0
    source = random.choice(np.argwhere(truth.voxels))
    u, v = (
        part - at
        for axis, (part, at) in enumerate(zip(np.indices(scan.voxels.shape), source, strict=True))
        if axis != across
    )
    lines = np.any([abs(u * np.cos(angle) + v * np.sin(angle)) < 0.7 for angle in random.uniform(0, np.pi, 8)], 0)
    return scan.with_voxels(np.where(lines, 2.0 * scan.voxels.max(), scan.voxels)), truth


def spacing_doubled(scan: Volume, truth: Volume, random: np.random.Generator) -> tuple[Volume, Volume]:
    return Volume(scan.voxels, scan.affine * [2, 2, 2, 1]), Volume(truth.voxels, truth.affine * [2, 2, 2, 1])


SPOILERS: dict[str, Spoiler] = {
    spoiler.__name__.replace("_", " "): spoiler
    for spoiler in (untouched, half_cropped, noisy, inverted, streaked, spacing_doubled)
}


def random_turn(scan: Volume, degrees: float, flat: bool, random: np.random.Generator) -> np.ndarray:
    """(4, 4): a turn about the scan's centre; about a random axis, or with `flat` within its slices."""
    axis = scan.slice_normal(scan.thick_axis) * random.choice([-1, 1]) if flat else unit(random.normal(size=3))
    motion, centre = np.eye(4), scan.corners.mean(0)
    motion[:3, :3] = Rotation.from_rotvec(degrees * axis, degrees=True).as_matrix()
    motion[:3, 3] = centre - motion[:3, :3] @ centre
    return motion


def resampled_turned(volume: Volume, motion: np.ndarray, order: int | None) -> Volume:
    """Turned on its own grid by interpolation of this order; with None, only the header turns."""
    turned = Volume(volume.voxels, motion @ volume.affine)
    return turned if order is None else turned.resampled(volume, order)
