"""How faithfully a shape holds the labels that it was made from."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ..geometry.distance import SurfaceFinder
from ..geometry.reference import Reference
from ..geometry.volume import Volume
from ..shapes.template import Shape, Template

SAMPLES = 300
"""Boundary points measured on each structure: a mean distance does not need them all."""
DRAWN_PER_SAMPLE = 4
"""Points drawn for each one measured, since those at a cut are then dropped."""
FACES_PER_SAMPLE = 10
"""Voxel faces kept along each axis for each sample, to bound the work on a large mask."""


def shape_error(template: Template, shape: Shape, reference: Reference) -> float:
    """The largest of `structure_errors`."""
    return max(structure_errors(template, shape, reference))


def structure_errors(template: Template, shape: Shape, reference: Reference, samples: int = SAMPLES) -> list[float]:
    """For each structure, the mean distance in millimetres from the label's boundary to the shape.

    The cut end of a bone does not count. The voxels' own steps leave about a fifth
    of a voxel even for a perfect shape.
    """
    errors, labels = [], reference.labels
    cut = ~shape.seen | template.cut_cap
    near_cut = cut | (template.neighbours @ cut > 0)
    for structure in range(len(template.structures)):
        if reference.surface is None:
            boundary = _boundary(labels.with_voxels(template.filled(labels.voxels, structure)))
        else:
            boundary = reference.surface.points
        boundary = shape.pose.to_frame(np.random.default_rng(0).permutation(boundary)[: DRAWN_PER_SAMPLE * samples])
        shell = template.surface(shape.points, structure)
        at_cut = near_cut[template.members(structure)][KDTree(shell.points).query(boundary)[1]]
        errors.append(0.0 if at_cut.all() else SurfaceFinder(shell).distance(boundary[~at_cut][:samples]).mean())
    return list(map(float, errors))


def voxel_size(references: Sequence[Reference]) -> float:
    """The side in millimetres of a cube as large as the usual voxel."""
    return float(np.median([reference.labels.voxel_volume for reference in references]) ** (1 / 3))


def _boundary(mask: Volume) -> np.ndarray:
    """The centres of the voxel faces that bound a mask. Thick slices say little of what lies between them."""
    centres = []
    for axis in {0, 1, 2} - {mask.thick_axis}:
        steps = np.diff(mask.voxels, axis=axis)
        found = np.flatnonzero(steps)
        index = np.unravel_index(found[:: max(1, len(found) // (FACES_PER_SAMPLE * SAMPLES))], steps.shape)
        centres.append(np.transpose(index) + np.eye(3)[axis] / 2)
    return mask.to_world(np.vstack(centres))
