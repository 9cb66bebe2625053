"""Pictures of a segmentation over its scan."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
from PIL import Image
from scipy import ndimage

from ..core.cases import Structure
from ..geometry.volume import Volume

# For the axial, coronal and sagittal view: the LPS axis across it, then the directions of rightwards and downwards.
_VIEWS = ((2, (1, 0, 0), (0, 1, 0)), (1, (1, 0, 0), (0, 0, -1)), (0, (0, 1, 0), (0, 0, -1)))
_FIELD_PER_STRUCTURE_SIZE = 1.2
_TINT = 0.15
_TRUTH_COLOUR = (0, 0.35, 1)


def overlay(
    scan: Volume, labels: Volume, structures: Sequence[Structure], size: int = 256, truth: Volume | None = None
) -> Image.Image:
    """Axial, coronal and sagittal slices, each `size` pixels square and at one scale, as a radiologist hangs them.

    In `labels`, which may lie on any grid, n is the nth structure. `truth`, if given, is outlined with blue dots.
    """
    points = _slice_points(scan, labels, size)
    in_scan, values = scan.contains(points), scan.sample(points)
    # Windowed near the structures, so that the air round a limb does not flatten the contrast.
    drawn = _labels_at(labels, points) * in_scan
    near = in_scan & ndimage.maximum_filter(drawn > 0, size // 6 + 1) if drawn.any() else np.ones_like(in_scan)
    low, high = np.percentile(values[near], (0.5, 99.5))
    grey = np.clip((values - low) / ((high - low) or 1), 0, 1) * in_scan
    colours = np.array([(0, 0, 0), *(structure.colour for structure in structures)])[drawn]
    opacity = np.where(_outline(drawn, 1 + size // 300), 1, _TINT)[..., None] * (drawn > 0)[..., None]
    picture = grey[..., None] * (1 - opacity) + colours * opacity
    if truth is not None:
        dots = (np.indices(drawn.shape) // 3).sum(0) % 2 == 0
        picture[_outline(_labels_at(truth, points) * in_scan, 1 + size // 300) & dots] = _TRUTH_COLOUR
    picture[:, size::size] = 0
    return Image.fromarray((255 * picture).round().astype(np.uint8))


def _slice_points(scan: Volume, labels: Volume, size: int) -> np.ndarray:
    """(size, 3 size, 3) in LPS: where each pixel lies. The slices are the scan's own that show most of the labels."""
    directions = scan.affine[:3, :3] / scan.spacing
    array_axes = list(max(permutations(range(3)), key=lambda order: np.abs(directions[:, order].diagonal()).sum()))
    left, _, right = np.linalg.svd(directions[:, array_axes] * np.copysign(1, directions[:, array_axes].diagonal()))
    axes = (left @ right).T
    filled = np.flatnonzero(labels.voxels)
    filled = filled[:: len(filled) // 100_000 + 1]
    shown = labels.to_world(np.stack(np.unravel_index(filled, labels.voxels.shape), 1)) if len(filled) else scan.corners
    along = shown @ axes.T
    middle = scan.to_index((along.min(0) + along.max(0)) / 2 @ axes)
    field = _FIELD_PER_STRUCTURE_SIZE * (np.ptp(along, axis=0).max() + scan.spacing.max())
    rows, columns = (np.indices((size, size))[..., None] - (size - 1) / 2) * field / size
    views = []
    for across, rightwards, downwards in _VIEWS:
        centre, axis = middle.copy(), array_axes[across]
        if len(filled):
            slices, areas = np.unique(scan.to_index(shown)[:, axis].round(), return_counts=True)
            centre[axis] = slices[areas.argmax()]
        views.append(scan.to_world(centre) + columns * (rightwards @ axes) + rows * (downwards @ axes))
    return np.hstack(views)


def _labels_at(labels: Volume, points: np.ndarray) -> np.ndarray:
    return labels.sample(points, order=0).astype(int) * labels.contains(points)


def _outline(labels: np.ndarray, width: int) -> np.ndarray:
    return ndimage.minimum_filter(labels, 2 * width + 1) < labels
