"""Volumes made coarser, finer or smoother, by matrix products."""

import numpy as np

from .volume import Volume

CLOSE_ENOUGH = (0.75, 1.3)
"""Ratios of the wanted to the present spacing for which an axis is left alone, since resampling would only blur."""
KERNEL_SIGMAS = 3
"""Beyond this a Gaussian is under about 1 % of its peak."""
ROWS_AT_ONCE = 48
"""Of a banded matrix: each such block is multiplied only where it is not zero."""


def resized(volume: Volume, spacing: float | np.ndarray) -> Volume:
    """The same field of view at about `spacing` mm, as float32: interpolated if finer, averaged if coarser."""
    voxels, affine = volume.voxels.astype(np.float32, order="C", copy=False), volume.affine.copy()
    ratios = np.broadcast_to(spacing / volume.spacing, 3)
    for axis in np.argsort(-ratios, kind="stable"):
        size = voxels.shape[axis]
        if size > 1 and not CLOSE_ENOUGH[0] < ratios[axis] < CLOSE_ENOUGH[1]:
            centres, step = np.linspace(0, size - 1, max(2, round((size - 1) / ratios[axis]) + 1), retstep=True)
            kernel = np.maximum(1 - abs(centres[:, None] - np.arange(size)) / max(step, 1), 0)
            voxels = along_axis(kernel / kernel.sum(1, keepdims=True), voxels, axis)
            affine[:3, axis] *= step
    return Volume(voxels, affine)


def coarser_grid(volume: Volume, spacing: float) -> Volume:
    """An empty grid from the same first to the same last voxel, with no steps much finer than `spacing` mm."""
    sizes = np.array(volume.voxels.shape)
    counts = np.minimum(sizes, np.ceil((sizes - 1) * volume.spacing / spacing).astype(int) + 1)
    steps = np.maximum(sizes - 1, 1) / np.maximum(counts - 1, 1)
    return Volume(np.zeros(counts, np.uint8), volume.affine * np.r_[steps, 1])


def interpolated(volume: Volume, grid: Volume) -> Volume:
    """Linearly, as float32, onto a grid whose axes run like the volume's own. Beyond the edge, the edge's value."""
    to_index, voxels = volume.inverse @ grid.affine, volume.voxels.astype(np.float32, copy=False)
    for axis, (size, wanted) in enumerate(zip(voxels.shape, grid.voxels.shape, strict=True)):
        centres = (to_index[axis, axis] * np.arange(wanted) + to_index[axis, 3]).clip(0, size - 1)
        voxels = along_axis(np.maximum(1 - abs(centres[:, None] - np.arange(size)), 0), voxels, axis)
    return grid.with_voxels(voxels)


def along_axis(matrix: np.ndarray, voxels: np.ndarray, axis: int) -> np.ndarray:
    """Apply a matrix to every line of a 3D array. BLAS does this several times faster than a filter would."""
    matrix, shape = matrix.astype(np.float32), voxels.shape
    before, after = int(np.prod(shape[:axis])), int(np.prod(shape[axis + 1 :]))
    lines = np.ascontiguousarray(voxels).reshape(before, shape[axis], after)
    result = np.empty((before, len(matrix), after), np.result_type(matrix, lines))
    for start in range(0, len(matrix), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        used = np.asarray(matrix[rows].any(0))
        band = slice(used.argmax(), len(used) - used[::-1].argmax())
        if axis == 2:
            np.matmul(lines[:, band, 0], matrix[rows, band].T, out=result[:, rows, 0])
        else:
            np.matmul(matrix[rows, band], lines[:, band], out=result[:, rows])
    return result.reshape(*shape[:axis], len(matrix), *shape[axis + 1 :])


def blurred(volume: Volume, sigma: float, skip: int | None) -> np.ndarray:
    """The voxels under a Gaussian of `sigma` mm, along all array axes but `skip`."""
    voxels = volume.voxels
    for axis, (size, spacing) in enumerate(zip(voxels.shape, volume.spacing, strict=True)):
        if axis != skip:
            steps = np.subtract.outer(np.arange(size), np.arange(size)) * spacing / sigma
            kernel = np.where(abs(steps) < KERNEL_SIGMAS, np.exp(-(steps**2) / 2), 0)
            voxels = along_axis(kernel / kernel.sum(1, keepdims=True), voxels, axis)
    return voxels
