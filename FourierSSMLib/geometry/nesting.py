"""Which structures lie in which one's cavity."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse.csgraph import connected_components

from .volume import Volume

# A ventricle's wall is open at the base, yet covers about 80 % of the cavity. Neighbours share at most half.
ENCLOSED_SHARE = 0.55
JOINED_SHARE = 0.035
"""Of a structure's surface, in every case. Organs that merely lie against each other do not always touch so much."""


def contact_areas(labels: Volume, count: int) -> np.ndarray:
    """(count + 1, count + 1): the square millimetres of voxel faces between each two labels; 0 is background."""
    areas = np.zeros((count + 1) ** 2)
    for axis, step in enumerate(labels.spacing):
        voxels = np.moveaxis(labels.voxels, axis, 0)
        differs = voxels[1:] != voxels[:-1]
        pairs = voxels[1:][differs].astype(int) * (count + 1) + voxels[:-1][differs]
        areas += np.bincount(pairs, minlength=len(areas)) * labels.voxel_volume / step
    table = areas.reshape(count + 1, -1)
    return table + table.T


def find_nesting(cases: Sequence[Volume], count: int) -> tuple[tuple[int, ...], ...]:
    """`Template.encloses` from label maps in which n is the nth of `count` structures."""
    contact = np.sum([contact_areas(labels, count) for labels in cases], 0)
    area = contact.sum(0)[1:]
    encloses = (contact[1:, 1:] > ENCLOSED_SHARE * area) & (area[:, None] > area)
    for _ in range(count):
        encloses |= encloses @ encloses
    return tuple(tuple(np.flatnonzero(row).tolist()) for row in encloses)


def find_bodies(cases: Sequence[Volume], count: int) -> tuple[int, ...]:
    """`Template.bodies`, from label maps as for `find_nesting`."""
    contacts = np.array([contact_areas(labels, count) for labels in cases])
    shares = (contacts[:, 1:, 1:] / contacts.sum(1, keepdims=True)[..., 1:].clip(1e-9)).min(0)
    return tuple(connected_components(shares > JOINED_SHARE, directed=False)[1].tolist())
