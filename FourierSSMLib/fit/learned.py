"""Berg's alternation of a local search and a projection, with the learned boundary as the search."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..appearance.boundary import BoundaryStage, searchable
from ..appearance.places import Places
from ..appearance.view import View
from ..geometry.pose import Pose
from ..shapes.space import Observations, ShapeSpace
from ..shapes.template import Template

POSE_SPREAD = 0.2
"""Radians, and shares of the structure's radius, by which one step may move the pose."""
INDEPENDENT_POINTS = 400
"""Neighbouring points see the same voxels and err together, so a surface counts as this many observations."""
COARSE_POINTS = 900
FEWEST_POINTS = 10
REPEATS = 2


@dataclass(frozen=True)
class Fit:
    points: np.ndarray
    """(p, 3) in the frame."""
    pose: Pose
    observed: Observations | None = None
    """What the last search saw."""


def fit_learned(
    stages: Sequence[BoundaryStage], view: View, places: Places, space: ShapeSpace, fit: Fit, free: bool = False
) -> Fit:
    """Run the stages, coarse to fine. With `free`, the surface may leave the shape space after each projection."""
    template = places.template
    for stage in stages:
        for repeat in range(REPEATS):
            index = np.flatnonzero(~template.lid & searchable(view, fit.pose.to_world(fit.points)))
            if not free:
                index = index[_some(index, len(fit.points), repeat)]
            if len(index) < FEWEST_POINTS:
                return fit
            observed = stage.observe(view, places, fit.points, fit.pose, index)
            fit = _projected(observed, fit.pose, space, places.radius, view.separate_slices, free)
            if free:
                fit = _freed(fit, template, view)
    return fit


def misfit(fit: Fit) -> float:
    """How unsure the last search was, and how far the shape space fell short of it: a log of square millimetres."""
    if fit.observed is None:
        return np.inf
    return float(np.log(fit.observed.variance + _gaps(fit.observed, fit.points) ** 2).mean())


def deviation(
    observed: Observations, points: np.ndarray, normals: np.ndarray, template: Template, space: ShapeSpace
) -> np.ndarray:
    """(p,) millimetres: the search's own doubt where the scan shows a point, and the shape space's everywhere."""
    sums = np.zeros((len(points), 2))
    sums[observed.index] = np.c_[observed.variance + _gaps(observed, points) ** 2, np.ones(len(observed.index))]
    sums += template.neighbours @ sums
    return np.sqrt(
        sums[:, 0] / sums[:, 1].clip(1) + space.posterior(_thinned(observed, len(points), True)).deviation(normals) ** 2
    )


def _some(index: np.ndarray, points: int, phase: int = 0) -> np.ndarray:
    """Which of these indices belong to an even sample of a shape's points."""
    stride = max(1, points // COARSE_POINTS) | 1  # odd, so as not to pick one column of a stack
    return index % stride == phase % stride


def _gaps(observed: Observations, points: np.ndarray) -> np.ndarray:
    return np.einsum("ni,ni->n", observed.position - points[observed.index], observed.direction)


def _thinned(observed: Observations, points: int, thin: bool) -> Observations:
    kept = _some(observed.index, points) if thin else slice(None)
    some = Observations(*(part[kept] for part in vars(observed).values()))
    return replace(some, variance=some.variance * max(1, len(some.index) / INDEPENDENT_POINTS))


def _projected(observed: Observations, pose: Pose, space: ShapeSpace, radius: float, flat: bool, thin: bool) -> Fit:
    turns = np.array([1e-6, 1e-6, 1] if flat else [1, 1, 1]) * POSE_SPREAD  # contours stay in the scan's planes
    posterior = space.posterior(_thinned(observed, len(space.mean), thin), np.r_[turns, [POSE_SPREAD * radius] * 3])
    motion = posterior.motion
    moved = replace(observed, position=motion.to_frame(observed.position), direction=observed.direction @ motion.axes.T)
    return Fit(space.instance(posterior.coefficients), pose.after(motion), moved)


def _freed(fit: Fit, template: Template, view: View) -> Fit:
    """Move each point towards what it and its neighbours saw, in proportion to how sure they were."""
    observed, points, links = fit.observed, fit.points, template.neighbours
    assert observed is not None
    if view.separate_slices:
        slices = view.slice_numbers(fit.pose.to_world(points))
        points = points + _slice_shifts(observed, points, slices[observed.index], slices.max() + 1)[slices]
        rows, columns = links.nonzero()
        links = sparse.csr_array((np.where(slices[rows] == slices[columns], 1, 0.1), (rows, columns)), links.shape)
    gaps = _gaps(observed, points)
    sums = np.zeros((len(points), 4))
    sums[observed.index] = np.c_[gaps[:, None] * observed.direction, np.ones(len(gaps))] / observed.variance[:, None]
    sums = (2 * sums + links @ sums) / (2 + links.sum(1)[:, None])
    return replace(fit, points=points + sums[:, :3] / (sums[:, 3:] + 0.15 / np.median(observed.variance)))


def _slice_shifts(observed: Observations, points: np.ndarray, slices: np.ndarray, count: int) -> np.ndarray:
    """(count, 3): how far breathing moved each slice within its plane."""
    gaps = _gaps(observed, points)
    weighted = (slices == np.arange(count)[:, None]) / observed.variance
    flat = observed.direction[:, :2]
    precision = np.einsum("sn,ni,nj->sij", weighted, flat, flat, optimize=True) + np.eye(2)
    shifts = np.linalg.solve(precision, (weighted @ (flat * gaps[:, None]))[..., None])[..., 0]
    return np.c_[shifts, np.zeros(count)]
