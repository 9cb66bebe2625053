"""Where the edge of a scan has cut a labelled structure off. Faces are (3, 2): each array axis's first and last."""

import numpy as np

from .volume import Volume

FADING_MM = 4.0
"""Labels fade out over the last few slices of a scan."""
FADING_SHARE = 0.05
"""Of a structure's length, the most that fades: a small one would otherwise be all fade."""
GRAZE_SHARE = 0.1
"""A structure that meets the edge with less than this share of its largest section only grazes it."""
FLAT_DEPTH, FLAT_AREA_RATIO = 3, 0.6
"""A last slice's area over that three slices in. A rounded end has at most 0.25, and a cut about 1."""
EDGE_MM, EDGE_VOXELS = 0.8, (0.3, 1)
"""How near the scan's edge a point lies on a sawn face: smoothing moves it so far, within these bounds in voxels."""


def section_areas(mask: np.ndarray) -> list[np.ndarray]:
    """For each array axis, the voxels in each slice across it."""
    plane = np.count_nonzero(mask, 0)
    return [np.count_nonzero(mask, (1, 2)), plane.sum(1), plane.sum(0)]


def cut_depths(mask: Volume) -> np.ndarray:
    """(3, 2): for each face that cuts the mask, the slices over which it fades there; -inf for the other faces."""
    depths = np.full((3, 2), -np.inf)
    for axis, areas in enumerate(section_areas(mask.voxels)):
        fading = int(min(FADING_MM / mask.spacing[axis], FADING_SHARE * np.count_nonzero(areas)))
        for end, inwards in enumerate((areas, areas[::-1])):
            if inwards[0] and inwards[fading] > GRAZE_SHARE * areas.max():
                depths[axis, end] = fading
    return depths


def cut_faces(mask: Volume) -> np.ndarray:
    """(3, 2): which faces of its grid cut a mask."""
    return np.isfinite(cut_depths(mask))


def near_faces(grid: Volume, points: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Which LPS points (n, 3) lie less than `depths` (3, 2) slices inside the centres of a grid's outermost voxels."""
    index = grid.to_index(points)
    return np.any(np.stack([index, np.array(grid.voxels.shape) - 1 - index], -1) < depths, (1, 2))


def flat_ends(mask: np.ndarray, ratio: float | np.ndarray = FLAT_AREA_RATIO) -> np.ndarray:
    """(3, 2): the ends that look sawn off, of a mask that is cropped to itself and so touches every face."""
    inwards = [(areas, areas[::-1]) for areas in section_areas(mask)]
    areas = np.array([[(end[0], end[: FLAT_DEPTH + 1][-1]) for end in ends] for ends in inwards])
    return areas[..., 0] > ratio * areas[..., 1]


def flat_faces(mask: Volume, ratio: float | np.ndarray = FLAT_AREA_RATIO, least_area: float = 0) -> np.ndarray:
    """(3, 2): the faces of its grid at which a mask looks sawn off, over more than `least_area` square millimetres."""
    areas = np.array([areas[[0, -1]] for areas in section_areas(mask.voxels)]) * mask.voxel_volume
    return flat_ends(mask.voxels, ratio) & (areas / mask.spacing[:, None] > least_area)


def end_shares(mask: np.ndarray) -> np.ndarray:
    """(3, 2): a mask's section in each outermost slice of its grid, as a share of its largest parallel one."""
    return np.array([areas[[0, -1]] / max(areas.max(), 1) for areas in section_areas(mask)])


def on_faces(grid: Volume, points: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Which LPS points (n, 3) of a smooth surface lie on the flat ends that the grid's `faces` (3, 2) give it."""
    depths = np.clip(EDGE_MM / grid.spacing, *EDGE_VOXELS)[:, None] - 0.5
    return near_faces(grid, points, np.where(faces, depths, -np.inf))
