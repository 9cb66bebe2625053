"""The posterior shape given a fragment whose points have no known correspondence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...geometry.mesh import Mesh, radius_of, unit
from ...geometry.pose import Pose
from ...shapes.space import Observations, Posterior, ShapeSpace
from ...shapes.template import Shape, Template
from .fragment import Fragment
from .placement import candidate_poses

# Lengths are shares of the mean shape's radius, so that they suit a hippocampus as they do a femur.
ROUGH = (0.15, 0.1, 0.07, 0.05, 0.035, 0.025)
FINE = (0.04, 0.03, 0.02, 0.02, 0.015, 0.015)
"""For each step, how far a sample is expected to lie from the surface."""
INDEPENDENT_SAMPLES = 300
ROUGH_MODES = 40
ROUGH_SAMPLES = 1200
BUMP_COUNT = 400
BUMP_HEIGHT = 0.012
WIDTH = 1.0
APART = 1e4


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    pose: Pose
    explained: np.ndarray
    """Per sample, from 0 to 1: how well it lies on the surface."""
    outside: np.ndarray
    """Per sample: whether it stands clear of the surface, which nothing that was cut away can do."""


def rough_fit(space: ShapeSpace, template: Template, fragment: Fragment, mirrors: Sequence[bool]) -> Fit:
    """The best of the fits from each likely pose, with the main modes only."""
    main, fits = space.truncate(ROUGH_MODES), []
    poses = candidate_poses(template, space.mean, fragment, mirrors)
    sample = fragment[: int(ROUGH_SAMPLES / max(_within_reach(space, fragment, pose).mean() for pose in poses))]
    fits = [_fitted(main, template, sample, pose, main.mean, ROUGH) for pose in poses]
    return max(fits, key=lambda fit: fit.explained.sum() - fit.outside.sum() - _penalty(fit.posterior))


def restored(space: ShapeSpace, template: Template, fragment: Fragment, rough: Fit) -> tuple[Shape, np.ndarray]:
    """The whole shape, and each point's standard deviation in millimetres along its normal."""
    start, fragment = (
        rough.posterior.space.instance(rough.posterior.coefficients),
        fragment[_within_reach(space, fragment, rough.pose)],
    )
    fit = _fitted(_with_bumps(space, Mesh(start, template.faces)), template, fragment, rough.pose, start, FINE)
    mesh = Mesh(fit.posterior.space.instance(fit.posterior.coefficients), template.faces)
    kept = fragment[fit.explained > 0.3]
    given = KDTree(np.c_[fit.pose.to_frame(kept.points), APART * kept.owner])
    spacing = np.median(given.query(given.data, 5)[0][:, -1])
    seen = given.query(np.c_[mesh.points, APART * template.owner])[0] < 1.3 * spacing
    return Shape(mesh.points, seen, fit.pose), fit.posterior.deviation(mesh.normals)


def _penalty(posterior: Posterior) -> float:
    return float(np.sum(posterior.coefficients**2 / posterior.space.variances))


def _within_reach(space: ShapeSpace, fragment: Fragment, pose: Pose) -> np.ndarray:
    points, margin = pose.to_frame(fragment.points), 0.3 * radius_of(space.mean)
    return ((points > space.mean.min(0) - margin) & (points < space.mean.max(0) + margin)).all(1)


def _fitted(
    space: ShapeSpace, template: Template, fragment: Fragment, pose: Pose, points: np.ndarray, steps: Sequence[float]
) -> Fit:
    radius = radius_of(space.mean)
    for tolerance in np.array(steps) * radius:
        mesh, samples, facing = (
            Mesh(points, template.faces),
            pose.to_frame(fragment.points),
            fragment.normals @ pose.axes.T,
        )
        tree = KDTree(np.c_[points, APART * template.owner])
        distances, nearest = tree.query(np.c_[samples, APART * fragment.owner], eps=0.2)
        normals = mesh.normals[nearest]
        # Along the mean of the two normals, two points of one curved surface are level with each other.
        directions = unit(normals + facing)
        heights = np.einsum("ni,ni->n", samples - points[nearest], directions)
        beside = ~template.lid[nearest] & (distances < abs(heights) + 2 * np.sqrt(mesh.point_areas[nearest]))
        agreement = ((np.einsum("ni,ni->n", normals, facing) - 0.5) / 0.3).clip(0, 1) * beside
        weights = agreement * (1 - np.square(heights / (4 * tolerance))).clip(0) ** 2
        # Neighbouring samples err together, so many of them count for little more than a few.
        variances = tolerance**2 * max(1, weights.sum() / INDEPENDENT_SAMPLES) / (weights + 1e-9)
        posterior = space.posterior(Observations(nearest, samples, directions, variances), (0.3, 0.3 * radius))
        points, pose = space.instance(posterior.coefficients), pose.after(posterior.motion)
    outside = beside & (heights > 4 * tolerance) & (distances < 0.5 * radius)
    return Fit(posterior, pose, agreement / (1 + np.square(heights / tolerance)), outside)


def _with_bumps(space: ShapeSpace, mesh: Mesh) -> ShapeSpace:
    """The model plus small local bumps: the detail that no training set foresees.

    They let the result follow the fragment closely and meet it without a step, and they are why a restored point is
    never certain. The modes are no longer orthogonal, which `posterior` does not need.
    """
    centres, distances = [0], np.linalg.norm(mesh.points - mesh.points[0], axis=1)
    while len(centres) < min(BUMP_COUNT, len(mesh.points) // 4):
        centres.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(mesh.points - mesh.points[centres[-1]], axis=1))
    normals = mesh.normals
    bumps = np.exp(-0.5 * (cdist(mesh.points, mesh.points[centres]) / (WIDTH * distances.max())) ** 2)
    bumps *= (normals @ normals[centres].T + 0.5).clip(0, 1)
    bumps /= np.linalg.norm(bumps, axis=1, keepdims=True).clip(1e-6)
    modes = np.concatenate([space.modes, normals.astype(np.float32)[..., None] * bumps.astype(np.float32)[:, None]], 2)
    return ShapeSpace(
        space.mean, modes, np.r_[space.variances, np.full(len(centres), (BUMP_HEIGHT * radius_of(space.mean)) ** 2)]
    )
