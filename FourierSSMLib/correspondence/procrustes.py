"""Rigid alignment of corresponding points. The moves are folded into the poses, so nothing moves in the scan."""

from collections.abc import Sequence

import numpy as np

from ..geometry.pose import Pose
from ..shapes.template import Shape


def aligned(shape: Shape, mean: np.ndarray, about_z: bool) -> Shape:
    """The shape with its seen points laid on `mean` (p, 3). `about_z` keeps contours in the planes they lie in."""
    flatten = np.array([1, 1, 0 if about_z else 1])
    ours, theirs = mean[shape.seen], shape.points[shape.seen]
    axes = Pose.fit(ours * flatten, theirs * flatten).axes
    motion = Pose(axes, theirs.mean(0) - ours.mean(0) @ axes)
    return Shape(motion.to_frame(shape.points), shape.seen, shape.pose.after(motion))


def mutually_aligned(shapes: Sequence[Shape], about_z: bool) -> list[Shape]:
    """Generalised Procrustes analysis without scaling. The mean stays where the anatomy's frames put it."""
    weights = np.array([shape.seen for shape in shapes])[..., None] + 1e-3
    for _ in range(3):
        mean = (np.array([shape.points for shape in shapes]) * weights).sum(0) / weights.sum(0)
        shapes = [aligned(shape, mean, about_z) for shape in shapes]
    return list(shapes)
