"""Moving a fitted surface through points that the user has put on the true boundary."""

import numpy as np
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh
from ..geometry.volume import Volume
from ..shapes.space import Observations, ShapeSpace
from ..shapes.template import Template

CLICK_VARIANCE = 1e-3
NARROWEST = 0.25
"""The least radius that a click moves, as a share of the structure's."""
WIDTH_PER_MOVE = 3.0


def corrected_points(template: Template, points: np.ndarray, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A shape's points (p, 3) drawn through `clicks` (n, 3), and from 0 to 1 how much the clicks govern each.

    Each click adds three modes to the current shape: a deformation sphere (Lötjönen's eq. 9) on the nearest shell,
    wide enough to stay smooth. The posterior weighs them so that all clicks are met at once.
    """
    free = np.flatnonzero(~template.lid)
    moves, nearest = KDTree(points[free]).query(clicks)
    nearest = free[nearest]
    normals = Mesh(points, template.faces).normals
    radius = np.sqrt(((points - points.mean(0)) ** 2).sum(1).mean())
    distances = np.linalg.norm(points[:, None] - points[nearest], axis=2)
    bumps = (1 - (distances / np.maximum(NARROWEST * radius, WIDTH_PER_MOVE * moves)) ** 2).clip(0) ** 2
    facing = normals @ normals[nearest].T
    # The far wall of a thin part stays; a neighbour that shares the moved boundary goes with it.
    same = template.owner[:, None] == template.owner[nearest]
    touching = np.zeros_like(same)
    for structure in np.unique(template.owner[nearest]):
        gap = KDTree(points[template.owner == structure]).query(points, distance_upper_bound=0.06 * radius)[0]
        touching[:, template.owner[nearest] == structure] = np.isfinite(gap)[:, None]
    bumps *= np.where(same, (1.3 + 1.3 * facing).clip(0, 1), touching)
    modes = np.einsum("pn,ij->pinj", bumps, np.eye(3)).reshape(len(points), 3, -1)
    local = ShapeSpace(points, modes, np.full(modes.shape[2], (1 + moves.max()) ** 2))
    return local.posterior(Observations.of_points(nearest, clicks, CLICK_VARIANCE)).points, bumps.max(1)


def corrected_labels(
    template: Template, labels: Volume, before: np.ndarray, after: np.ndarray, pull: np.ndarray
) -> Volume:
    """Repaint the voxels round the points that moved, all in LPS; the others keep their labels."""
    governed = pull > 0.1
    margin = 0.1 * np.sqrt(((before - before.mean(0)) ** 2).sum(1).mean())
    window = labels.window(np.vstack([before[governed], after[governed]]), margin)
    part = labels.cropped(window)
    painted = template.labels(after, part).voxels
    differing = np.argwhere(painted != part.voxels)
    path = np.vstack([before, (before + after) / 2, after])
    near = np.tile(governed, 3)[KDTree(path).query(part.to_world(differing))[1]]
    voxels, index = labels.voxels.copy(), tuple(differing[near].T)
    voxels[window][index] = painted[index]
    return labels.with_voxels(voxels)
