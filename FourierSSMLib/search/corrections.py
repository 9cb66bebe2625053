"""Moving a fitted surface through points that the user has put on the true boundary."""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import logit

from ..geometry.distance import edge_points
from ..geometry.mesh import Mesh, radius_of
from ..geometry.tidying import bounds
from ..geometry.volume import Volume
from ..shapes.space import Observations, ShapeSpace
from ..shapes.template import Template

CLICK_VARIANCE = 1e-3
"""Square millimetres: so small that the surface all but passes through each click."""
NARROWEST = 0.45
"""The least radius that a click moves, as a share of the structure's."""
WIDTH_PER_MOVE = 1.5
"""Millimetres of radius added for each millimetre moved, so that a large bump is no steeper than it need be."""
DEPTH_ODDS = 14
"""The log odds that lying deep within a structure adds to a voxel, per radius of depth."""
JUST_INSIDE = 0.25
"""The log odds given to the clicked place, so that it falls within the structure."""
TOUCHING_SHARE = 0.06
"""Of the shape's radius: a neighbour this near shares the boundary, and moves with it."""
FACING_GAIN = 1.3
"""Times one plus the normals' cosine, the share of a bump that a point follows: all at right angles, none opposite."""
PROBABILITY_LIMITS = (0.005, 0.995)
"""They keep the log odds finite, so that a click can overrule even a sure voxel."""
LEAST_BUMP_MM = 1
"""Added to the longest move to give the bumps' standard deviation, so that it is never zero."""


def corrected_points(template: Template, points: np.ndarray, clicks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A shape's points (p, 3) drawn through `clicks` (n, 3), and from 0 to 1 how much the clicks govern each.

    Each click adds three modes to the current shape: a round bump on the nearest shell,
    wide enough to stay smooth. The posterior weighs them so that all clicks are met at once.
    """
    free = np.flatnonzero(~template.cut_cap)
    moves, nearest = KDTree(points[free]).query(clicks)
    nearest = free[nearest]
    normals = Mesh(points, template.faces).normals
    radius = radius_of(points)
    distances = np.linalg.norm(points[:, None] - points[nearest], axis=2)
    bumps = _bump(distances, _reach(moves, radius))
    facing = normals @ normals[nearest].T
    # The far wall of a thin part stays; a neighbour that shares the moved boundary goes with it.
    same = template.owner[:, None] == template.owner[nearest]
    touching = np.zeros_like(same)
    for structure in np.unique(template.owner[nearest]):
        gap = KDTree(points[template.owner == structure]).query(points, distance_upper_bound=TOUCHING_SHARE * radius)[0]
        touching[:, template.owner[nearest] == structure] = np.isfinite(gap)[:, None]
    bumps *= np.where(same, (FACING_GAIN + FACING_GAIN * facing).clip(0, 1), touching)
    modes = np.einsum("pn,ij->pinj", bumps, np.eye(3)).reshape(len(points), 3, -1)
    local = ShapeSpace(points, modes, np.full(modes.shape[2], (LEAST_BUMP_MM + moves.max()) ** 2))
    return local.posterior(Observations.of_points(nearest, clicks, CLICK_VARIANCE)).points, bumps.max(1)


def corrected_labels(
    template: Template, labels: Volume, probabilities: Sequence[Volume], clicks: np.ndarray, radius: float
) -> Volume:
    """Labels whose boundary passes through each LPS click.

    `probabilities` are the search's probabilities of background and of each structure, and `radius` is the anatomy's in
    millimetres. A click shifts the odds round it, so boundaries that the search doubted move and sure ones stay.
    """
    labels, shells = labels.with_voxels(labels.voxels.copy()), range(len(template.structures))
    for click in clicks if labels.voxels.any() else ():
        whole = labels.cropped(bounds(labels.voxels > 0, 1))
        edges = (edge_points(whole.with_voxels(template.filled(whole.voxels, shell))) for shell in shells)
        gaps = [np.linalg.norm(edge - click, axis=1).min(initial=np.inf) for edge in edges]
        structure = int(np.argmin(gaps))
        reach = float(_reach(gaps[structure], radius))
        part = labels.cropped(labels.window(click[None], reach))
        inside = template.filled(part.voxels, structure)
        odds = _depth(inside, part.spacing) * DEPTH_ODDS / radius
        if probabilities:
            probability = (
                template.shell_probability(probabilities, structure).resampled(part, 1).voxels.clip(*PROBABILITY_LIMITS)
            )
            odds += np.where(inside == (probability > 0.5), logit(probability), 0)
        away = np.linalg.norm(part.to_world(np.moveaxis(np.indices(inside.shape), 0, -1)) - click, axis=-1)
        now = odds + (JUST_INSIDE - part.with_voxels(odds).sample(click[None])) * _bump(away, reach) > 0
        outer = ndimage.distance_transform_edt(inside, part.spacing, return_distances=False, return_indices=True)
        part.voxels[inside & ~now] = part.voxels[tuple(outer[:, inside & ~now])]
        part.voxels[now & ~inside] = structure + 1
    return labels


def _reach(move: np.ndarray, radius: float) -> np.ndarray:
    """Millimetres round a click that it may change: enough for the change to stay smooth."""
    return NARROWEST * radius + WIDTH_PER_MOVE * move


def _depth(inside: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Millimetres within a mask, negative outside."""
    depth = ndimage.distance_transform_edt(inside, spacing) - ndimage.distance_transform_edt(~inside, spacing)
    return depth - np.sign(depth) * spacing.min() / 2


def _bump(distances: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    return (1 - (distances / reach) ** 2).clip(0) ** 2
