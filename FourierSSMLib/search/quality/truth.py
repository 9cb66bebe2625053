"""A result against its true labels."""

from collections.abc import Iterator

import numpy as np

from ...geometry.distance import SurfaceFinder
from ...geometry.isosurface import mask_surface
from ...geometry.pose import Pose
from ...geometry.volume import Volume, dice
from ...shapes.template import Template

ERROR_POINTS = 400
"""Of each shell: plenty to tell how its errors are spread."""


def judged_voxels(
    grid: Volume, truth: np.ndarray, template: Template, points: np.ndarray, pose: Pose, structure: int
) -> np.ndarray:
    """A cut bone has no true end, so it is judged only as far along z as both the model and the `truth` mask go."""
    own = template.owner == structure
    if not (template.cut_cap[own].any() and truth.any()):
        return np.ones_like(truth)
    steps = pose.axes[2] @ grid.affine[:3, :3]
    k, j, i = np.ix_(*map(np.arange, truth.shape))
    heights = steps[0] * k + steps[1] * j + steps[2] * i + pose.to_frame(grid.affine[:3, 3])[2]
    judged = template.short_of_cut_caps(points, structure, heights, grid.spacing.max())
    caps = points[own & template.cut_cap, 2] - points[own, 2].mean()
    if (caps > 0).any():
        judged &= heights <= heights[truth].max()
    if (caps < 0).any():
        judged &= heights >= heights[truth].min()
    return judged


def true_dice(template: Template, points: np.ndarray, pose: Pose, labels: Volume, truth: Volume) -> np.ndarray:
    """(s,) for a fit's points in the frame and its labels. In both volumes n is the nth structure."""
    grid = labels.cropped(labels.window(np.vstack([truth.corners, pose.to_world(points)]), labels.spacing.max()))
    reference, scores = truth.resampled(grid).voxels, []
    for structure in range(len(template.structures)):
        mask = reference == structure + 1
        judged = judged_voxels(grid, mask, template, points, pose, structure)
        scores.append(dice(judged & (grid.voxels == structure + 1), judged & mask))
    return np.array(scores)


def surface_errors(
    template: Template, points: np.ndarray, pose: Pose, scan: Volume, truth: Volume
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each shell: some of its points that the scan shows, and their distances in mm from the true labels' shell."""
    world = pose.to_world(points)
    for structure in range(len(template.structures)):
        index = np.flatnonzero((template.owner == structure) & ~template.cut_cap & scan.contains(world))
        index = np.random.default_rng(0).permutation(index)[:ERROR_POINTS]
        shell = mask_surface(truth.with_voxels(template.filled(truth.voxels, structure)))
        yield (
            (index, SurfaceFinder(shell).distance(world[index]))
            if len(index) and len(shell.faces)
            else (index[:0], np.zeros(0))
        )
