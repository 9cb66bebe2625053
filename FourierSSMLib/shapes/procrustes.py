"""Rigid alignment of corresponding points. The moves are folded into the poses, so nothing moves in the scan."""

from collections.abc import Sequence

import numpy as np

from ..geometry.pose import Pose
from .template import Shape, Template

UNSEEN_WEIGHT = 1e-3
"""Beside a seen point's: enough to give a mean where no case was seen."""
ROUNDS = 3
"""The anatomy's frames are close already, so the mean settles at once."""


def aligned(template: Template, shape: Shape, mean: np.ndarray) -> Shape:
    """The shape with its seen points laid on `mean` (p, 3). Contours on separate slices stay in their planes."""
    flatten = np.array([1, 1, 0 if template.separate_slices else 1])
    ours, theirs = mean[shape.seen], shape.points[shape.seen]
    axes = Pose.fit(ours * flatten, theirs * flatten).axes
    motion = Pose(axes, theirs.mean(0) - ours.mean(0) @ axes)
    return Shape(motion.to_frame(shape.points), shape.seen, shape.pose.after(motion))


def mutually_aligned(template: Template, shapes: Sequence[Shape]) -> list[Shape]:
    """Generalised Procrustes analysis without scaling. The mean stays where the anatomy's frames put it."""
    weights = np.array([shape.seen for shape in shapes])[..., None] + UNSEEN_WEIGHT
    for _ in range(ROUNDS):
        mean = (np.array([shape.points for shape in shapes]) * weights).sum(0) / weights.sum(0)
        shapes = [aligned(template, shape, mean) for shape in shapes]
    return list(shapes)
