"""A scan made ready for sampling patches quickly."""

from dataclasses import dataclass

import numpy as np

from ..geometry.volume import Volume

GREY_LOW, GREY_HIGH = 32, 176
"""Where a view puts the darkest and brightest tissue near the structure, leaving room on both sides."""
LEVELS = (0.5, 1.5, 4.0)
"""The voxel sizes of a view, in units of the model's resolution."""
MOST_VOXELS = 6e6
NEAREST = 0.503
"""Added before rounding down. Not quite a half, because a stack's ends lie exactly between two slices."""


def resized(volume: Volume, spacing: float | np.ndarray) -> Volume:
    """The same field of view at about `spacing` mm, as float32: interpolated if finer, averaged if coarser."""
    voxels, affine = volume.voxels.astype(np.float32, order="C", copy=False), volume.affine.copy()
    ratios = np.broadcast_to(spacing / volume.spacing, 3)
    for axis in np.argsort(-ratios, kind="stable"):
        size = voxels.shape[axis]
        if size > 1 and not 0.75 < ratios[axis] < 1.3:
            centres, step = np.linspace(0, size - 1, max(2, round((size - 1) / ratios[axis]) + 1), retstep=True)
            kernel = np.maximum(1 - abs(centres[:, None] - np.arange(size)) / max(step, 1), 0)
            voxels = along_axis(kernel / kernel.sum(1, keepdims=True), voxels, axis)
            affine[:3, axis] *= step
    return Volume(voxels, affine)


def along_axis(matrix: np.ndarray, voxels: np.ndarray, axis: int) -> np.ndarray:
    """Apply a matrix to every line of a 3D array. BLAS does this several times faster than a filter would."""
    matrix = matrix.astype(np.float32)
    if axis == 0:
        return (matrix @ voxels.reshape(len(voxels), -1)).reshape(-1, *voxels.shape[1:])
    return matrix @ voxels if axis == 1 else voxels @ matrix.T


def blurred(volume: Volume, sigma: float, skip: int | None) -> np.ndarray:
    """The voxels under a Gaussian of `sigma` mm, along all array axes but `skip`."""
    voxels = volume.voxels
    for axis, (size, spacing) in enumerate(zip(voxels.shape, volume.spacing, strict=True)):
        if axis != skip:
            steps = np.subtract.outer(np.arange(size), np.arange(size)) * spacing / sigma
            kernel = np.where(abs(steps) < 3, np.exp(-(steps**2) / 2), 0)
            voxels = along_axis(kernel / kernel.sum(1, keepdims=True), voxels, axis)
    return voxels


def spacing_for(scan: Volume, wanted: float, separate_slices: bool) -> np.ndarray:
    """Per array axis, the voxel size at which to look at a scan."""
    spacing = np.maximum(wanted, scan.spacing / 3)
    if separate_slices and scan.thick_axis is not None:
        spacing[scan.thick_axis] = scan.spacing[scan.thick_axis]
    return spacing


def to_grey(volume: Volume, dark: float, bright: float) -> Volume:
    """As float32 from 0 to 255, ready to be cut to bytes."""
    scale = (GREY_HIGH - GREY_LOW) / max(bright - dark, 1e-20)
    grey = (volume.voxels.astype(np.float32, order="C") - np.float32(dark)) * np.float32(scale) + np.float32(
        GREY_LOW + 0.5
    )
    return volume.with_voxels(grey.clip(0.5, 255.5, out=grey))


def as_bytes(volume: Volume) -> Volume:
    return volume.with_voxels(volume.voxels.astype(np.uint8, order="C"))


def gather(volume: Volume, origins: np.ndarray, axes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(n, k): the voxel nearest to each origin (n, 3) plus each offset (k, 3) along its axes, (n, 3, 3) or (3, 3).

    Beyond the grid, the edge's value. Views are finer than their scans so that the nearest voxel is near enough.
    """
    frames = np.empty((3, len(origins), 4), np.float32)
    steps = axes.reshape(-1, 3) @ np.linalg.inv(volume.affine[:3, :3]).T
    frames[..., :3] = steps.T.reshape(3, -1, 3)
    frames[..., 3] = volume.to_index(origins).T + NEAREST
    pattern = np.vstack([offsets.T, np.ones(len(offsets))], dtype=np.float32)
    values = np.empty((len(origins), len(offsets)), volume.voxels.dtype)
    rows = max(1, 40_000 // len(offsets))  # stay in the cache
    for start in range(0, len(origins), rows):
        flat = np.zeros(values[start : start + rows].shape, np.int32)
        for frame, size in zip(frames[:, start : start + rows], volume.voxels.shape, strict=True):
            index = frame @ pattern
            flat *= size
            flat += index.clip(0, size - 1, out=index).astype(np.int32)
        volume.voxels.take(flat, out=values[start : start + rows], mode="clip")
    return values


@dataclass(frozen=True)
class View:
    """The part of a scan round a structure, as bytes of standard brightness at three sizes of voxel."""

    scan: Volume
    """That part, as it was."""
    levels: tuple[Volume, ...]
    separate_slices: bool
    """Whether the slices are thick and may be shifted, so that nothing is blended across them."""
    ends: np.ndarray | None
    """(2, 3) the clicks on the first and last slice, if they have said that the structure spans exactly these."""

    @classmethod
    def of(
        cls, scan: Volume, points: np.ndarray, margin: float, resolution: float, shifted: bool, ends: np.ndarray | None
    ) -> "View":
        """Round a shape's LPS `points`, which also say which tissue sets the brightness."""
        part = scan.cropped(scan.window(points, margin))
        separate = shifted and part.thick_axis is not None
        centre = points.mean(0)
        near = (centre + np.multiply.outer([0.4, 0.7, 0.9, 1.0, 1.1, 1.25], points[::5] - centre)).reshape(-1, 3)
        grey = to_grey(part, *np.percentile(part.sample(near, 0), [3, 97]))
        finest = (part.voxels.size * part.voxel_volume / MOST_VOXELS) ** (1 / 3)
        sizes = np.maximum(np.multiply(LEVELS, resolution), finest)
        levels = [as_bytes(resized(grey, spacing_for(part, size, separate))) for size in sizes]
        if separate:
            levels = [_with_blank_ends(level, part.thick_axis) for level in levels]
        return cls(part, tuple(levels), separate, ends)

    def click_features(self, points: np.ndarray, normals: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """(n, 4): where LPS points lie against the line between the end clicks. With `random`, the clicks shake."""
        up, size = self.slice_normal, float(np.median(self.levels[-1].spacing))
        if self.ends is None or up is None:
            return np.zeros((len(points), 4), np.float32)
        shake = np.zeros((2, 3)) if random is None else np.cross(random.normal(0, 0.3 * size, (2, 3)), up)
        first, last = self.ends + shake
        along = ((points - first) @ up / ((last - first) @ up + 1e-6)).clip(0, 1)
        outwards = (points - first - np.outer(along, last - first)) / (4 * size)
        far, facing = np.tanh(np.linalg.norm(outwards, axis=1)), np.tanh((outwards * normals).sum(1))
        return np.c_[np.ones(len(points)), 3 * far, 2 * facing, 2 * abs(2 * along - 1)]

    def slice_numbers(self, points: np.ndarray) -> np.ndarray:
        """Which separate slice each LPS point is on, counted from the first that has one; all 0 in other scans."""
        if not self.separate_slices:
            return np.zeros(len(points), int)
        slices = np.floor(self.scan.to_index(points)[:, self.scan.thick_axis] + NEAREST).astype(int)
        return slices - slices.min()

    @property
    def slice_normal(self) -> np.ndarray | None:
        axis = self.scan.thick_axis
        return None if axis is None else self.scan.slice_normal(axis)


def _with_blank_ends(level: Volume, axis: int | None) -> Volume:
    """A stack of slices ends where the anatomy does, which is worth seeing: add a black slice at either end."""
    across = (np.arange(3) == axis).astype(int)
    affine = level.affine.copy()
    affine[:3, 3] = level.to_world(-across)
    return Volume(np.pad(level.voxels, np.c_[across, across]), affine)
