"""Fine masks made small enough to work on quickly, without moving their borders."""

import numpy as np

from .isosurface import level_surface, mask_surface, share_surface
from .mesh import Mesh
from .tidying import bounds
from .volume import Volume

OFF_HALF = np.float32(0.001)
"""Keeps a surface's level just off a half, which many blocks hold exactly."""


def coarsened(mask: Volume, spacing: float) -> Volume:
    """The share of a boolean mask in blocks of voxels up to `spacing` mm wide, with a rim of empty ones."""
    mask = mask.cropped(bounds(mask.voxels))
    factors = np.maximum(spacing // mask.spacing, 1).astype(int)
    counts = np.pad(mask.voxels, np.c_[factors, factors + -np.array(mask.voxels.shape) % factors]).view(np.uint8)
    for axis, factor in enumerate(factors):
        parts = [counts[(slice(None),) * axis + (slice(start, None, factor),)] for start in range(factor)]
        counts = sum(parts[1:], parts[0].astype(np.min_scalar_type(factors.prod())))
    affine = mask.affine @ np.diag([*factors, 1])
    affine[:3, 3] = mask.to_world(-(factors + 1) / 2)
    return Volume(counts / np.float32(factors.prod()), affine)


def coarse_surface(shares: Volume) -> Mesh:
    """The unsmoothed surface of a `coarsened` mask."""
    return level_surface(shares.with_voxels(shares.voxels + OFF_HALF - np.float32(0.5)))


def smooth_surface(mask: Volume, spacing: float) -> Mesh:
    """As `mask_surface`, but quickly, from blocks up to `spacing` mm wide."""
    if spacing < 2 * mask.spacing.min():
        return mask_surface(mask)
    shares = coarsened(mask, spacing)
    if shares.voxels.max() < 1:  # Too thin for such blocks.
        return mask_surface(mask)
    thick_axis = mask.thick_axis if spacing < mask.spacing.max() else None
    return share_surface(shares.with_voxels(shares.voxels + OFF_HALF * (shares.voxels == 0.5)), thick_axis)
