"""Fine masks made small enough to work on quickly, without moving their borders."""

import numpy as np

from .isosurface import level_surface
from .mesh import Mesh
from .tidying import bounds
from .volume import Volume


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
    """The surface of a `coarsened` mask. Its level is just off a half, which many blocks hold exactly."""
    return level_surface(shares.with_voxels(shares.voxels - np.float32(0.499)))
