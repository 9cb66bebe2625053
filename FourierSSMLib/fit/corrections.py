"""Moving a fitted surface through points that the user has put on the true boundary."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..geometry.mesh import Mesh
from ..geometry.tidying import bounds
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
    bumps = _bump(distances, np.maximum(NARROWEST * radius, WIDTH_PER_MOVE * moves))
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


def corrected_labels(template: Template, labels: Volume, clicks: np.ndarray, radius: float) -> Volume:
    """Labels whose boundary passes through each LPS click. `radius` is the anatomy's, in millimetres.

    The voxels are moved themselves, not repainted from the surface, which would lose their finer detail.
    """
    labels = labels.with_voxels(labels.voxels.copy())
    edges = _edge_points(labels)
    for click in clicks:
        gap = KDTree(edges).query(click)[0] if len(edges) else 0
        _draw_through(template, labels, click, max(NARROWEST * radius, WIDTH_PER_MOVE * gap))
    return labels


def _edge_points(labels: Volume) -> np.ndarray:
    found = [
        np.argwhere(np.diff(labels.voxels[window], axis=axis)) + 0.5 * np.eye(3)[axis] + [part.start for part in window]
        for window in [bounds(labels.voxels > 0, 1)]
        for axis in range(3)
    ]
    return labels.to_world(np.vstack(found))


def _draw_through(template: Template, labels: Volume, click: np.ndarray, reach: float) -> None:
    """In place: shift the nearest shell's signed distance to zero at the click, and less and less within `reach`."""
    part = labels.cropped(labels.window(click[None], reach + labels.spacing.max()))
    depths = {}
    for structure in range(len(template.structures)):
        inside = template.filled(part.voxels, structure)
        if inside.any() and not inside.all():
            depths[structure] = _depth(inside, part.spacing)
    if not depths:
        return
    at_click = {structure: float(part.with_voxels(depth).sample(click[None])[0]) for structure, depth in depths.items()}
    structure = min(at_click, key=lambda one: abs(at_click[one]))
    depth, inside = depths[structure], depths[structure] > 0
    places = part.to_world(np.moveaxis(np.indices(depth.shape), 0, -1))
    bump = _bump(np.linalg.norm(places - click, axis=-1), reach)
    now = depth - (at_click[structure] - part.spacing.min() / 2) * bump > 0
    nearest_outside = ndimage.distance_transform_edt(inside, part.spacing, return_distances=False, return_indices=True)
    part.voxels[inside & ~now] = part.voxels[tuple(nearest_outside[:, inside & ~now])]
    part.voxels[now & ~inside] = structure + 1


def _depth(inside: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """Millimetres within a mask, negative outside."""
    depth = ndimage.distance_transform_edt(inside, spacing) - ndimage.distance_transform_edt(~inside, spacing)
    return depth - np.sign(depth) * spacing.min() / 2


def _bump(distances: np.ndarray, reach: float | np.ndarray) -> np.ndarray:
    return (1 - (distances / reach) ** 2).clip(0) ** 2
