"""Berg's alternation of a local search and a projection, with the learned boundary as the search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.pose import Pose
from ...shapes.space import Observations, ShapeSpace
from ...shapes.template import Template
from ..placing import Start
from ..slices import Slices
from .boundary import BoundaryStage
from .point_features import PointFeatures
from .pyramid import Pyramid
from .survey import Survey

POSE_SPREAD = 0.2
"""Radians, and shares of the structure's radius, by which one step may move the pose."""
INDEPENDENT_POINTS = 400
"""Neighbouring points see the same voxels and err together, so a surface counts as this many observations."""
COARSE_POINTS = 900
"""About so many points are searched while the fit stays in the shape space, which more would not change."""
FEWEST_POINTS = 10
"""With fewer in the scan there is nothing to fit to."""
REPEATS = 2
"""Of each stage. A third moves little."""
OWN_WEIGHT = 2
"""Of what a freed point saw itself, beside what each neighbour saw."""
STIFFNESS = 0.15
"""A freed point's wish to stay put, as a share of a usual observation's weight."""


@dataclass(frozen=True)
class Fit:
    points: np.ndarray
    """(p, 3) in the frame."""
    pose: Pose
    observed: Observations | None = None
    """What the last search saw."""
    survey: Survey | None = None


def fit_learned(
    stages: Sequence[BoundaryStage],
    pyramid: Pyramid,
    point_features: PointFeatures,
    space: ShapeSpace,
    fit: Fit,
    free: bool = False,
    repeats: int = REPEATS,
) -> Fit:
    """Run the stages, coarse to fine. With `free`, the surface may leave the shape space after each projection."""
    template = point_features.template
    for stage in stages:
        for repeat in range(repeats):
            index = np.flatnonzero(~template.cut_cap & pyramid.searchable(fit.pose.to_world(fit.points)))
            if not free:
                index = index[_some(index, len(fit.points), repeat)]
            if len(index) < FEWEST_POINTS:
                return fit
            observed = stage.observe(pyramid, point_features, fit.points, fit.pose, index)
            fit = _projected(observed, fit.pose, space, point_features.radius, pyramid.slices, free)
            if free:
                fit = _freed(fit, template, pyramid)
    return fit


def misfit(fit: Fit) -> float:
    """How unsure the last search was, and how far the shape space fell short of it: a log of square millimetres."""
    if fit.observed is None:
        return np.inf
    return float(np.log(fit.observed.variance + fit.observed.gaps(fit.points) ** 2).mean())


def deviation(
    observed: Observations, points: np.ndarray, normals: np.ndarray, template: Template, space: ShapeSpace
) -> np.ndarray:
    """(p,) millimetres: the search's own doubt where the scan shows a point, and the shape space's everywhere."""
    sums = np.zeros((len(points), 2))
    sums[observed.index] = np.c_[observed.variance + observed.gaps(points) ** 2, np.ones(len(observed.index))]
    sums += template.neighbours @ sums
    return np.sqrt(
        sums[:, 0] / sums[:, 1].clip(1) + space.posterior(_thinned(observed, len(points), True)).deviation(normals) ** 2
    )


def _some(index: np.ndarray, points: int, phase: int = 0) -> np.ndarray:
    """Which of these indices belong to an even sample of a shape's points."""
    stride = max(1, points // COARSE_POINTS) | 1  # odd, so as not to pick one column of a stack
    return index % stride == phase % stride


def _thinned(observed: Observations, points: int, thin: bool) -> Observations:
    kept = _some(observed.index, points) if thin else slice(None)
    some = Observations(*(part[kept] for part in vars(observed).values()))
    return replace(some, variance=some.variance * max(1, len(some.index) / INDEPENDENT_POINTS))


def _projected(observed: Observations, pose: Pose, space: ShapeSpace, radius: float, slices: Slices, thin: bool) -> Fit:
    turns = np.maximum(slices.free_turns, 1e-6) * POSE_SPREAD
    posterior = space.posterior(_thinned(observed, len(space.mean), thin), np.r_[turns, [POSE_SPREAD * radius] * 3])
    motion = posterior.motion
    moved = replace(observed, position=motion.to_frame(observed.position), direction=observed.direction @ motion.axes.T)
    return Fit(space.instance(posterior.coefficients), pose.after(motion), moved)


def _freed(fit: Fit, template: Template, pyramid: Pyramid) -> Fit:
    """Move each point towards what it and its neighbours saw, in proportion to how sure they were."""
    observed = fit.observed
    assert observed is not None
    points, links = pyramid.slices.realigned(fit.points, fit.pose, observed, template.neighbours)
    gaps = observed.gaps(points)
    sums = np.zeros((len(points), 4))
    sums[observed.index] = np.c_[gaps[:, None] * observed.direction, np.ones(len(gaps))] / observed.variance[:, None]
    sums = (OWN_WEIGHT * sums + links @ sums) / (OWN_WEIGHT + links.sum(1)[:, None])
    return replace(fit, points=points + sums[:, :3] / (sums[:, 3:] + STIFFNESS / np.median(observed.variance)))


@dataclass(frozen=True)
class Attempt:
    """The coarse fit from one start."""

    start: Start
    pyramid: Pyramid
    fit: Fit
    penalty: float = 0
    """For how unusual the fitted shape is."""

    @property
    def cost(self) -> float:
        return misfit(self.fit) + self.start.penalty + self.penalty
