"""Scanners fill what lies outside their field of view with a value that no tissue has. Here it becomes air."""

import numpy as np

from ..geometry.volume import Volume

SAMPLES = 100_000
LEAST_SHARE = 0.002
"""Of the voxels. Fewer cannot move a grey scale."""
PERCENTILES = (3, 99)
"""Of the other voxels: their range, clear of a rim where resampling has blended padding with air."""
GAP = 0.1
"""Padding lies at least this share of that range outside it."""
AIR_WIDTH, AIR_SHARE = 0.04, 0.1
"""The darkest voxels are air if this share of them all lies within that share of the range."""
AIR_HU, LOWEST_HU = -1000, -1100
"""Nothing in a CT is darker than air, give or take its noise."""
FAT_HU = (-250, -50)
"""The darkest tissue of a CT whose field the body fills."""
PLANE_PERCENTILE, FADED_SHARE = 90, 0.15
"""A plane has faded if that much of it is darker than this share of a usual plane's brightness."""


def without_faded_ends(scan: Volume) -> Volume:
    """Along the first array axis. Beyond its coil an MRI fades to black, and an outline there would be a guess."""
    if not scan.voxels.size:
        return scan
    sample = scan.voxels[:, ::2, ::2].astype(np.float32)
    brightness = np.percentile(sample, PLANE_PERCENTILE, (1, 2)) - sample.min()
    shown = np.flatnonzero(brightness >= FADED_SHARE * np.median(brightness))
    return scan.cropped(np.s_[shown[0] : shown[-1] + 1, 0:, 0:])


def without_padding(scan: Volume) -> Volume:
    """The scan itself, unless a corner holds a common value that lies well outside the range of all the others."""
    voxels = scan.voxels
    step = int(np.cbrt(voxels.size / SAMPLES)) + 1
    sample = voxels[::step, ::step, ::step].ravel()
    for value in np.unique(voxels[np.ix_(*[[0, -1]] * 3)]).tolist():
        rest = sample[sample != value].astype(float)
        if not 0 < len(rest) <= (1 - LEAST_SHARE) * len(sample):
            continue
        low, high = np.percentile(rest, PERCENTILES)
        if low == high or low - GAP * (high - low) < value < high + GAP * (high - low):
            continue
        air = rest[abs(rest - low) < AIR_WIDTH * (high - low)]
        shows_air = len(air) >= AIR_SHARE * len(rest) and not FAT_HU[0] < low < FAT_HU[1]
        # With no air in view, a dark background may be all that outlines the body.
        if shows_air or value < LOWEST_HU < low:
            level = np.median(air) if shows_air else AIR_HU
            padding = voxels == value if value > high else voxels < low - GAP * (high - low)
            return scan.with_voxels(np.where(padding, voxels.dtype.type(level), voxels))
    return scan
