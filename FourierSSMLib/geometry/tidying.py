"""Taking the noise out of label maps: stray islands, pin-holes and tunnels."""

import numpy as np
from scipy import ndimage

from .volume import Volume

PIECE_SHARE = 0.1
"""A piece of this share of the largest one's volume is anatomy, wherever it lies."""
SEVERED_SHARE = 0.003
"""So is one of this share, if thick slices or the scan's edge may have cut it off."""
VOID_SHARE = 0.05
"""Of the labelled volume. A larger pocket of background is anatomy, and stays."""
TUNNEL_SHARE = 0.02
"""Of the structure's largest cross-section. A ventricle's cavity at its smallest is about twice that."""
TUNNEL_PIXELS = 4
"""A hole of this many pixels is narrow however small the structure."""
SIDELONG_SLENDERNESS = 5
"""The width over length that a run of holes may have within the plane of thick slices; across them it is one."""
TOUCHING = np.ones((3, 3, 3), bool)
SEVERED_GAP = 1.5
"""In the voxel's longest side: the widest gap to a severed piece, which allows for one missed slice."""


def bounds(mask: np.ndarray, margin: int = 0) -> tuple[slice, ...]:
    """The index ranges that hold a non-empty mask, and `margin` voxels round it where the array has them."""
    plane = np.asarray(mask.any(0))
    used = [np.flatnonzero(line) for line in (mask.any((1, 2)), plane.any(1), plane.any(0))]
    return tuple(slice(max(index[0] - margin, 0), index[-1] + 1 + margin) for index in used)


def sized_pieces(mask: np.ndarray, diagonals: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """A 2D or 3D mask's connected pieces, numbered from 1, and by number each one's size as a share of the largest."""
    pieces, count = ndimage.label(mask, np.ones((3,) * mask.ndim) if diagonals else None)
    sizes = np.bincount(pieces[mask], minlength=2) if count > 1 else np.arange(2)
    return pieces, sizes / sizes.max()


def specks(mask: np.ndarray, share: float = PIECE_SHARE, diagonals: bool = True) -> np.ndarray:
    """The voxels of the pieces that are smaller than `share` of the largest."""
    small = np.zeros_like(mask)
    if mask.any():
        window = bounds(mask) if mask.ndim == 3 else ...
        pieces, sizes = sized_pieces(mask[window], diagonals)
        if len(sizes) > 2:
            small[window] = mask[window] & (sizes < share).take(pieces)
    return small


def tidied(labels: Volume) -> Volume:
    """Only background is ever filled, so a cavity keeps the structure in it; a wide empty one stays too.

    Neither the order of the voxels nor the background round them changes the outcome.
    """
    whole = labels.with_voxels(labels.voxels.copy())
    if whole.voxels.any():
        part = whole.cropped(bounds(whole.voxels)).ordered_like()
        part.voxels[...] = _tidied(part)
    return whole


def _tidied(labels: Volume) -> np.ndarray:
    voxels = labels.voxels.copy()
    numbers = [number for number in range(1, int(voxels.max()) + 1) if (voxels == number).any()]
    for number in numbers:
        _remove_islands(labels.with_voxels(voxels), number)
    for number in numbers:
        _fill_tunnels(labels.with_voxels(voxels), number)
    _fill_voids(voxels)
    return voxels


def _remove_islands(labels: Volume, number: int) -> None:
    window = bounds(labels.voxels == number)
    voxels = labels.voxels[window]
    mask = voxels == number
    pieces, sizes = sized_pieces(mask)
    kept = sizes >= PIECE_SHARE
    if len(doubtful := np.flatnonzero(~kept & (sizes >= SEVERED_SHARE))):
        boxes = np.array([[(s.start, s.stop) for s in box] for box in ndimage.find_objects(pieces)])
        boxes += np.array([part.start for part in window])[:, None]
        kept[doubtful] = _may_be_severed(boxes[doubtful - 1], boxes[sizes.argmax() - 1], labels)
    voxels[mask] *= kept[pieces[mask]]


def _may_be_severed(boxes: np.ndarray, main: np.ndarray, labels: Volume) -> np.ndarray:
    """Boxes are (..., 3, 2) index ranges. A severed piece lies close to the main one."""
    gaps = np.maximum(boxes[..., 0] - main[:, 1], main[:, 0] - boxes[..., 1]) * labels.spacing
    close = gaps.max(1) <= SEVERED_GAP * labels.spacing.max()
    edges = np.c_[np.zeros(3), labels.voxels.shape]
    return close & ((labels.thick_axis is not None) | ((boxes == edges) & (main == edges)).any((1, 2)))


def _fill_tunnels(labels: Volume, number: int) -> None:
    """Seen along some axis, a tunnel or pin-hole is a run of small holes that is longer than it is wide.

    A true hollow in the surface also leaves holes in a few slices, but is wider than it is deep.
    """
    voxels = labels.voxels[bounds(labels.voxels == number)]
    mask = voxels == number
    for axis in range(3):
        stack, solid = np.moveaxis(voxels, axis, 0), np.moveaxis(mask, axis, 0)
        holes = _holes_in_slices(solid)
        if not holes.any():
            continue
        window = bounds(holes)
        runs, _ = ndimage.label(holes := holes[window], TOUCHING)
        lengths = np.array([box[0].stop - box[0].start for box in ndimage.find_objects(runs)])
        run = runs[holes] - 1
        pixels, step = np.bincount(run) / lengths, labels.spacing[axis]
        narrow = pixels <= max(TUNNEL_SHARE * solid.sum((1, 2)).max(), TUNNEL_PIXELS)
        # Seen from the side, a mere dent in one thick slice is a run of holes too.
        slenderness = 1 if labels.thick_axis in (None, axis) else SIDELONG_SLENDERNESS
        deep = slenderness * np.sqrt(pixels * labels.voxel_volume / step) <= lengths * step
        found = stack[window][holes]
        noise = narrow & deep & (np.bincount(run, found) == 0)
        stack[window][holes] = np.where(noise[run], number, found)


def _holes_in_slices(solid: np.ndarray) -> np.ndarray:
    """The voxels that a mask surrounds within their own slice of the first axis."""
    in_plane = ndimage.generate_binary_structure(3, 1)
    in_plane[[0, 2]] = False
    # One frame of background round each slice is one region, whose number its corner gives.
    regions, _ = ndimage.label(np.pad(~solid, ((0, 0), (1, 1), (1, 1)), constant_values=True), in_plane)
    return (regions[:, 1:-1, 1:-1] != regions[:, :1, :1]) & ~solid


def _fill_voids(voxels: np.ndarray) -> None:
    """Small pockets of background that are shut in on all sides go to the label that surrounds most of each."""
    pockets, count = ndimage.label(np.pad(voxels == 0, 1, constant_values=True))
    if count == 1:
        return
    largest = VOID_SHARE * np.count_nonzero(voxels)
    pockets = pockets[1:-1, 1:-1, 1:-1]
    for number, box in enumerate(ndimage.find_objects(pockets)[1:], 2):
        window = tuple(slice(part.start - 1, part.stop + 1) for part in box)
        pocket = pockets[window] == number
        if pocket.sum() <= largest:
            voxels[window][pocket] = np.bincount(voxels[window][ndimage.binary_dilation(pocket) & ~pocket]).argmax()
