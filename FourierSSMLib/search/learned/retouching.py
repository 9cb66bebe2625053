"""Training scans with one structure or another made to look different, as disease and surgery do."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from ...geometry.resampling import blurred
from ...geometry.tidying import bounds
from ...geometry.volume import Volume
from .encoding import Compander

DARKENED, DARK_GAINS = 0.5, (0.1, 0.6)
"""The share of bodies that are made much darker, as by iron, and by what factors."""
OWN_GAIN = 0.2
"""The standard deviation of the log of each structure's further factor."""
EDGE_BLUR, BLURRED_PIXELS = 0.5, 2
"""In pixels, so that the labels' own steps do not show; and how far that reaches."""
BLACK_PERCENTILE = 1
RIM_PIXELS = 1.5
"""Beyond a structure's labels, to which its partial volume reaches."""


def relit(
    scan: Volume, labels: Volume, bodies: Sequence[int], compander: Compander, random: np.random.Generator
) -> Volume:
    """Each structure with a brightness of its own. In `labels`, on the scan's grid, n is the nth structure."""
    count = len(bodies)
    dark = np.where(random.random(count) < DARKENED, random.uniform(*DARK_GAINS, count), 1)[list(bodies)]
    gains, whole = dark * np.exp(random.normal(0, OWN_GAIN, count)), scan.voxels.astype(np.float32)
    if not labels.voxels.any():
        return scan.with_voxels(whole)
    black = compander.compressed(np.percentile(whole[::2, ::3, ::3], [BLACK_PERCENTILE]))
    window = bounds(labels.voxels, BLURRED_PIXELS)
    labels, grey = labels.cropped(window), compander.compressed(whole[window])
    inside = labels.voxels > 0
    owner = labels.voxels[inside] - 1
    means = np.bincount(owner, grey[inside], count) / np.bincount(owner, minlength=count).clip(1)
    # Noise does not fade with the signal, so texture keeps anything from the same factor to all of its strength.
    textures = gains ** random.random(count)
    gain, shift = (
        blurred(
            labels.with_voxels(each.astype(np.float32).take(labels.voxels)),
            EDGE_BLUR * np.median(scan.spacing),
            scan.thick_axis,
        )
        for each in (np.r_[1, textures], np.r_[0, black + gains * (means - black) - textures * means])
    )
    changed = shift != 0
    whole[window][changed] = compander.expanded((gain * grey + shift)[changed])
    return scan.with_voxels(whole)


def emptied(scan: Volume, labels: Volume, structures: np.ndarray) -> Volume:
    """The background round some structures mirrored into their place."""
    mask, rim = np.isin(labels.voxels, structures + 1), RIM_PIXELS * np.median(scan.spacing)
    if not mask.any():
        return scan
    places = scan.to_world(np.argwhere(mask))
    window = scan.window(places, np.ptp(places, axis=0).min() / 2 + rim)
    gone = ndimage.distance_transform_edt(~mask[window], scan.spacing) <= rim
    taken = gone | (labels.voxels[window] > 0)
    nearest = ndimage.distance_transform_edt(taken, scan.spacing, return_distances=False, return_indices=True)
    mirrored = (2 * nearest[:, gone].T - np.argwhere(gone)).clip(0, np.array(gone.shape) - 1)
    voxels = scan.voxels.copy()
    voxels[window][gone] = scan.voxels[window][tuple(nearest[:, *mirrored.T])]
    return scan.with_voxels(voxels)
