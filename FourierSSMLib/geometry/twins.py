"""A left and a right structure under one label, such as both femurs of a whole-body scan."""

import numpy as np
from scipy import ndimage

from .cuts import section_areas
from .mesh import Mesh
from .repair import pieces
from .tidying import bounds, sized_pieces
from .volume import Volume

TWIN_SHARE = 0.4
"""Of the larger one's size. A scan that lies askew shows less of one leg."""
WIDTH_IN_DEVIATIONS = 3
"""A solid's width, in standard deviations of its points."""
STRADDLING_SHARE = 0.25
"""A piece with this much of itself on each side, such as a pelvis, belongs to both."""
WIDEST_AT_EDGE, STUB_LENGTH = 0.9, 0.5
"""Of the largest section, and of the distance between two pieces. Short ones that leave the scan at their widest, as
two condyles may, join beyond it."""
CARRIER_RATIO = 5
"""Two pieces that lie on one label so many times their size, as cartilage on a bone, are parts of one side."""


def midline(labels: Volume, others: list[np.ndarray], is_edge: np.ndarray) -> float | None:
    """The LPS x between two like pieces of a mask that lie side by side.

    `others` are all the file's labels, on the same grid. `is_edge` (3, 2) says which of its faces are the scan's.
    """
    mask = labels.voxels
    window = bounds(mask)
    numbered, sizes = sized_pieces(mask[window])
    if len(large := np.flatnonzero(sizes >= TWIN_SHARE)) != 2:
        return None
    twins = [numbered == number for number in large]
    points = [labels.cropped(window).to_world(np.argwhere(twin)) for twin in twins]
    middle = _between(*points)
    if middle is None or _joins_beyond_edge(labels, is_edge, 2 * abs(points[0][:, 0].mean() - middle)):
        return None
    whole = [np.zeros_like(mask), np.zeros_like(mask)]
    whole[0][window], whole[1][window] = twins
    return None if _share_a_carrier(whole, others) else middle


def _joins_beyond_edge(labels: Volume, is_edge: np.ndarray, apart: float) -> bool:
    """Whether a mask is at its widest on one of the faces `is_edge` (3, 2), and is only a stub."""
    for areas, ends, step in zip(section_areas(labels.voxels), is_edge, labels.spacing, strict=True):
        widest = areas[[0, -1]] > WIDEST_AT_EDGE * areas.max()
        if (widest & ends).any() and np.count_nonzero(areas) * step < STUB_LENGTH * apart:
            return True
    return False


def one_side(labels: Volume, middle: float, side: str) -> Volume:
    """Without the pieces that lie wholly on the other side of the LPS x `middle`, or nearly so."""
    voxels = labels.voxels.copy()
    for number in np.unique(voxels[voxels > 0]):
        numbered, _ = sized_pieces(voxels == number)
        index = np.argwhere(numbered)
        piece = numbered[tuple(index.T)]
        voxels[tuple(index[_elsewhere(piece, labels.to_world(index)[:, 0], middle, side)].T)] = 0
    return labels.with_voxels(voxels)


def surface_midline(mesh: Mesh) -> float | None:
    piece = pieces(mesh.faces, len(mesh.points))
    areas = np.bincount(piece[mesh.faces[:, 0]], np.linalg.norm(mesh.face_vectors, axis=1))
    large = np.flatnonzero(areas >= TWIN_SHARE * areas.max())
    return _between(*(mesh.points[piece == number] for number in large)) if len(large) == 2 else None


def surface_side(mesh: Mesh, middle: float, side: str) -> Mesh:
    return mesh.part(~_elsewhere(pieces(mesh.faces, len(mesh.points)), mesh.points[:, 0], middle, side))


def _between(one: np.ndarray, other: np.ndarray) -> float | None:
    """From two pieces' points (n, 3): their centres must lie further apart across the body than either is wide."""
    apart = np.abs(one.mean(0) - other.mean(0))
    beside = apart[0] > max(np.linalg.norm(apart[1:]), WIDTH_IN_DEVIATIONS * max(one[:, 0].std(), other[:, 0].std()))
    return float(one[:, 0].mean() + other[:, 0].mean()) / 2 if beside else None


def _elsewhere(piece: np.ndarray, x: np.ndarray, middle: float, side: str) -> np.ndarray:
    """For each point, whether its piece is the other side's. LPS x grows towards the patient's left."""
    here = np.bincount(piece, (x > middle) == (side == "left"))
    return (here < STRADDLING_SHARE * np.bincount(piece))[piece]


def _share_a_carrier(twins: list[np.ndarray], others: list[np.ndarray]) -> bool:
    rims = [ndimage.binary_dilation(twin, iterations=2) & ~twin for twin in twins]
    least = CARRIER_RATIO * max(map(np.count_nonzero, twins))
    for layer in others:
        for value in set(np.unique(layer[rims[0]])) & set(np.unique(layer[rims[1]])) - {0}:
            numbered, _ = sized_pieces(layer == value)
            shared = set(np.unique(numbered[rims[0]])) & set(np.unique(numbered[rims[1]])) - {0}
            if any(np.count_nonzero(numbered == number) > least for number in shared):
                return True
    return False
