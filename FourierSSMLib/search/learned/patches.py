"""What a network sees of a scan at one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ...geometry.mesh import unit
from ...geometry.pose import Pose
from .encoding import Likeness
from .pyramid import Pyramid, gather, side_by_side


def lattice(*axes: np.ndarray | Sequence[float]) -> np.ndarray:
    return np.array(list(product(*axes)), float)


@dataclass(frozen=True)
class Patch:
    offsets: tuple[np.ndarray, ...]
    """For each level of a pyramid, (k, 3) millimetres along a place's own axes."""
    likeness: Likeness | None = None

    def features(
        self,
        pyramid: Pyramid,
        places: np.ndarray,
        random: np.random.Generator | None,
        *further: np.ndarray,
    ) -> np.ndarray:
        """(n, f) float32: the standardised grey values, their mean and spread, then any `further` columns.

        With `random`, the grey values are as another scan might show them.
        """
        pairs = zip(pyramid.levels, self.offsets, strict=True)
        grey = side_by_side((gather([level], places, offsets) for level, offsets in pairs if len(offsets)), np.uint8)
        columns = pyramid.encoding.grey.columns(grey, random, self.likeness)
        units = [] if pyramid.is_hounsfield is None else [np.full((len(grey), 1), pyramid.is_hounsfield)]
        return side_by_side([*columns, *further, *units])


def upright(pyramid: Pyramid, pose: Pose) -> np.ndarray:
    """In the frame, the direction that patches call up: across thick slices, or else the frame's z."""
    if pyramid.slice_normal is None:
        return np.array([0.0, 0, 1])
    across = pose.axes @ pyramid.slice_normal
    return across * np.sign(across[abs(across).argmax()])


def surface_axes(normals: np.ndarray, pyramid: Pyramid, pose: Pose) -> np.ndarray:
    """(n, 3, 3) in the frame: the direction of search, then two across it, the first within any thick slice."""
    up = upright(pyramid, pose)
    normals = pyramid.slices.search_directions(normals, up, pyramid.encoding.end_cosine)
    spare = np.eye(3)[np.maximum(abs(up), pyramid.encoding.least_tilt).argmin()]
    along = unit(np.cross(np.where(abs(normals @ up)[:, None] > pyramid.encoding.upright_cosine, spare, up), normals))
    return np.stack([normals, along, np.cross(normals, along)], 1)
