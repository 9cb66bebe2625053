"""Lötjönen's model-to-image fit (section 3): conjugate gradients on the profiles' normalised mutual information."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import ndimage

from ..core.errors import InputError
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..shapes.space import ShapeSpace
from ..shapes.template import Shape, Template
from .learned.fitting import Fit
from .nmi_profiles import MeanProfiles, grey_range
from .protocol import Problem

GREY_LEVELS = 32
"""Bins along each side of the joint histogram: few enough for the samples to fill."""
STAGES = ((6.0, 5, 3, 10), (3.0, 15, 3, 10), (1.5, 40, 2, 15), (0.0, None, 1, 20))
"""The scan's blur in profile steps, the modes that are free, the stride through the profiles, and the iterations."""
PRIOR = 1e-3
"""What one standard deviation of one mode costs in NMI, squared and halved as in a Gaussian prior."""
TURN_SPREAD, SHIFT_SPREAD = 0.1, 3.0
"""Of the pose: radians, and profile steps."""
FEWEST_SAMPLES = 200
"""A scan that holds fewer of the profiles' samples is left out, as its histogram would be noise."""
GRADIENT_TOLERANCE = 1e-3
"""In log posterior per standard deviation: a smaller gradient ends a stage early."""
MARGIN_STEPS = 10
"""Profile steps of scan kept round the samples, beside the blur, to leave them room to move."""
EMPTY_BIN = 1e-3
"""Samples that each bin starts with, so that its logarithm is finite."""


@dataclass(frozen=True)
class _Samples:
    """One scan's side of the comparison, for normals that are held still."""

    voxels: np.ndarray
    """Scaled to the grey levels."""
    to_index: np.ndarray
    """(3, 3): a move in the frame, as a move through the array."""
    start: np.ndarray
    """(n, 3) the samples' array indices before any move."""
    profile: np.ndarray
    """(n,) which profile each sample is on."""
    expected: np.ndarray
    """(n,) the mean profile's grey level there."""


@dataclass(frozen=True)
class NmiSearch:
    profiles: MeanProfiles

    reads_other_scans: ClassVar[bool] = True
    decides_voxels: ClassVar[bool] = False

    def fit(self, problem: Problem) -> Fit:
        template, start = problem.point_features.template, problem.attempt.start.pose
        shape = fit_nmi(problem.space, template, self.profiles, problem.scans, start)
        return Fit(shape.points, shape.pose)


def fit_nmi(
    space: ShapeSpace, template: Template, profiles: MeanProfiles, scans: Sequence[Volume], pose: Pose
) -> Shape:
    """Fit the mode weights and the pose to one subject's scans, starting from the mean shape at `pose`."""
    from scipy.optimize import minimize

    weights = np.zeros(space.rank)
    for blur, free, stride, iterations in STAGES:
        points, count = space.instance(weights), min(free or space.rank, space.rank)
        views = _views(template, profiles, scans, points, pose, blur, stride)
        index, centre = profiles.index[::stride], points.mean(0)
        spread = np.r_[np.sqrt(space.variances[:count]), np.repeat([TURN_SPREAD, SHIFT_SPREAD * profiles.step], 3)]
        turns = np.cross(np.eye(3), (points[index] - centre)[:, None]).mT
        basis = np.concatenate([space.modes[index, :, :count], turns, np.broadcast_to(np.eye(3), turns.shape)], 2)
        problem = views, (basis * spread).astype(np.float32), np.r_[weights[:count], np.zeros(6)] / spread
        options = {"maxiter": iterations, "gtol": GRADIENT_TOLERANCE}
        move = minimize(_cost, np.zeros(count + 6), problem, "CG", jac=True, options=options).x * spread
        weights[:count] += move[:count]
        pose = pose.after(Pose.about(centre, move[-6:-3], move[-3:]))
    points = space.instance(weights)
    return Shape(points, np.any([scan.contains(pose.to_world(points)) for scan in scans], 0), pose)


def profile_nmi(template: Template, profiles: MeanProfiles, scans: Sequence[Volume], shape: Shape) -> float:
    """The value that `fit_nmi` maximises, for any shape: from 1 for unrelated grey values to 2 for identical ones."""
    views = _views(template, profiles, scans, shape.points, shape.pose, 0, 1)
    return _nmi_and_gradient(views, np.zeros((len(profiles.index), 3)))[0]


def _cost(
    step: np.ndarray, views: Sequence[_Samples], basis: np.ndarray, start: np.ndarray
) -> tuple[float, np.ndarray]:
    """The negative log posterior and its gradient. `step` and `start` are in standard deviations."""
    flat = basis.reshape(-1, len(step))
    value, gradient = _nmi_and_gradient(views, (flat @ step.astype(np.float32)).reshape(-1, 3))
    weights = start + step
    return weights @ weights / 2 - value / PRIOR, weights - gradient.ravel().astype(np.float32) @ flat / PRIOR


def _views(
    template: Template,
    profiles: MeanProfiles,
    scans: Sequence[Volume],
    points: np.ndarray,
    pose: Pose,
    blur: float,
    stride: int,
) -> list[_Samples]:
    learned = [kinds for kinds in profiles.views if len(kinds)]
    if not learned:
        raise InputError("The nmi search needs a model that was built from at least two cases with scans.")
    places = pose.to_world(points[profiles.index, None] + profiles.offsets(template, points))[::stride]
    views = []
    for number, scan in enumerate(scans):
        kinds = profiles.views[number] if number < len(profiles.views) and len(profiles.views[number]) else learned[0]
        inside = scan.contains(places)
        candidates = [(mean, inside & np.isfinite(mean)) for mean in kinds[:, ::stride].astype(np.float32)]
        candidates = [(mean, usable) for mean, usable in candidates if usable.sum() >= FEWEST_SAMPLES]
        if not candidates:
            continue
        scan = scan.cropped(scan.window(places[inside], (MARGIN_STEPS + blur) * profiles.step))
        sigma = blur * profiles.step / scan.spacing
        scan = scan.with_voxels(ndimage.gaussian_filter(scan.voxels.astype(np.float32), sigma, mode="nearest"))
        alike = [_view(scan, pose, places, mean, usable) for mean, usable in candidates]
        views.append(max(alike, key=lambda view: _nmi_and_gradient([view], np.zeros((len(places), 3)))[0]))
    if not views:
        raise InputError("The model lies outside the scan: check the landmarks.")
    return views


def _view(scan: Volume, pose: Pose, places: np.ndarray, mean: np.ndarray, usable: np.ndarray) -> _Samples:
    low, span = grey_range(scan.sample(places[usable]))
    darkest, contrast = grey_range(mean[usable])
    expected = ((mean[usable] - darkest) / contrast * GREY_LEVELS).astype(int).clip(0, GREY_LEVELS - 1)
    return _Samples(
        ((scan.voxels - low) / span).clip(0, 1) * np.float32(GREY_LEVELS - 1.001),
        pose.axes @ np.linalg.inv(scan.affine[:3, :3]).T,
        scan.to_index(places[usable]).astype(np.float32),
        np.nonzero(usable)[0],
        expected,
    )


def _nmi_and_gradient(views: Sequence[_Samples], moves: np.ndarray) -> tuple[float, np.ndarray]:
    """(H(A) + H(B)) / H(A, B) over all views' samples, and its derivative by each profile's move (q, 3) in the frame.

    A scan's grey value is shared between its two nearest levels, which makes the histogram differentiable.
    """
    samples, joint = [], np.full(GREY_LEVELS**2, EMPTY_BIN)
    for view in views:
        grey, slope = _trilinear(view.voxels, view.start + (moves @ view.to_index).astype(np.float32)[view.profile])
        level = grey.astype(int)
        cell, share = view.expected * GREY_LEVELS + level, grey - level
        joint += np.bincount(cell, 1 - share, len(joint)) + np.bincount(cell + 1, share, len(joint))
        samples.append((cell, slope))
    total = joint.sum()
    both = joint.reshape(GREY_LEVELS, -1) / total
    model_entropy, scan_entropy, joint_entropy = (-(p * np.log(p)).sum() for p in (both.sum(1), both.sum(0), both))
    value = (model_entropy + scan_entropy) / joint_entropy
    per_level = np.diff((value * np.log(both) - np.log(both.sum(0))).ravel()) / (joint_entropy * total)
    gradient = np.zeros_like(moves, float)
    for view, (cell, slope) in zip(views, samples, strict=True):
        summed = [np.bincount(view.profile, part, len(moves)) for part in slope * per_level[cell]]
        gradient += np.transpose(summed) @ view.to_index.T
    return float(value), gradient


def _trilinear(voxels: np.ndarray, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Values (n,) at array indices (n, 3), and their exact derivatives (3, n). The edge's values continue outside."""
    shape = np.array(voxels.shape)[:, None]
    clipped = np.ascontiguousarray(index.T).clip(0, (shape - 1).astype(np.float32))
    low = np.minimum(clipped.astype(int), (shape - 2).clip(0))
    k, j, i = (clipped - low).astype(np.float32)
    strides = np.array([voxels[0].size, voxels.shape[2], 1])
    corners = np.indices((2, 2, 2)).reshape(3, -1).T @ (strides * (shape[:, 0] > 1))
    cube = voxels.ravel().take(corners[:, None] + strides @ low).reshape(2, 2, 2, -1)
    by_k = cube[1] - cube[0]
    plane = cube[0] + k * by_k
    by_j, by_k = plane[1] - plane[0], by_k[0] + j * (by_k[1] - by_k[0])
    line = plane[0] + j * by_j
    slopes = by_k[0] + i * (by_k[1] - by_k[0]), by_j[0] + i * (by_j[1] - by_j[0]), line[1] - line[0]
    return line[0] + i * slopes[2], np.array(slopes) * (clipped == index.T)
