"""Label maps in which some voxels were left unlabelled: they are neither structure nor background."""

import numpy as np
from scipy import ndimage

from .tidying import bounds
from .volume import Volume

REACH_VOXELS = 3
"""Of the voxel's longest side: how far a label is trusted to continue, as between slices that were drawn."""
MOST_LOST_SHARE = 0.5
"""Of the labelled voxels: what cutting off the unlabelled side may cost."""


def settled(labels: Volume, unlabelled: np.ndarray) -> tuple[np.ndarray, tuple[slice, ...]] | None:
    """The labels with narrow unlabelled stretches filled from their neighbours, and the part of the grid to believe.

    A structure that runs into a wide stretch is cut there, as by a scan's edge. None if no one cut leaves that out.
    """
    voxels, known = np.where(unlabelled, 0, labels.voxels), bounds(~unlabelled)
    reach = REACH_VOXELS * labels.spacing.max()
    inner, missing = voxels[known], unlabelled[known]
    if not inner.any():
        return None
    near = bounds(inner > 0, int(2 * reach / labels.spacing.min()))
    if not missing[near].any():
        return voxels, known
    distance, nearest = ndimage.distance_transform_edt(missing[near], labels.spacing, return_indices=True)
    filled = inner[near][tuple(nearest)]
    if not (invented := (filled > 0) & (distance > reach)).any():
        inner[near] = filled
        return voxels, known
    # Where the invented parts start is where the structure leaves what was labelled.
    added = (filled > 0) & missing[near]
    cut = _cheapest_cut(inner[near] > 0, ndimage.binary_propagation(invented, mask=added))
    if cut is None:
        return None
    inner[near] = filled
    axis, start, stop = cut
    offset, kept = known[axis].start + near[axis].start, list(known)
    kept[axis] = slice(
        known[axis].start if start is None else offset + start, known[axis].stop if stop is None else offset + stop
    )
    return voxels, tuple(kept)


def _cheapest_cut(mask: np.ndarray, invented: np.ndarray) -> tuple[int, int | None, int | None] | None:
    """The axis and range that leave out all of `invented` and keep the most of `mask`."""
    cuts: list[tuple[int, int | None, int | None]] = [
        (axis, start, stop)
        for axis, box in enumerate(bounds(invented))
        for start, stop in ((None, box.start), (box.stop, None))
    ]
    kept = [np.count_nonzero(np.moveaxis(mask, axis, 0)[start:stop]) for axis, start, stop in cuts]
    return cuts[np.argmax(kept)] if max(kept) > (1 - MOST_LOST_SHARE) * np.count_nonzero(mask) else None
