"""The posterior shape given a fragment whose points have no known correspondence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose
from ...shapes.space import Observations, Posterior, ShapeSpace
from ...shapes.template import Shape, Template
from .fragment import Fragment
from .placement import candidate_poses, working_radius

# Lengths are shares of the mean shape's working radius, so that they suit a hippocampus as they do a femur.
ROUGH = (0.15, 0.1, 0.07, 0.05, 0.035, 0.025)
FINE = (0.04, 0.03, 0.02, 0.02, 0.015, 0.015)
"""For each step, how far a sample is expected to lie from the surface."""
INDEPENDENT_SAMPLES = 300
"""Neighbouring samples err together, so a fragment counts as this many at most."""
ROUGH_MODES = 40
"""Modes used while poses are compared, which needs no detail."""
ROUGH_SAMPLES = 1200
"""Samples within the model's reach that are used for that, for speed."""
BUMP_COUNT = 400
"""Local bumps added to the modes, at most, which bounds the posterior's cost."""
BUMP_HEIGHT = 0.012
"""In radii: the standard deviation of the detail that the modes miss."""
BUMP_WIDTH = 1.0
"""In the largest distance from any point to a bump's centre, so that the bumps overlap."""
POINTS_PER_BUMP = 4
"""At least, so that a bump is smooth on a coarse mesh."""
BUMP_WRAP = 0.5
"""Added to the normals' cosine, so that a bump goes round an edge but spares a thin part's far side."""
APART = 1e4
"""Millimetres between structures along a fourth axis, so that points match only within their own."""
LEAST_EXPLAINED = 0.3
"""From 0 to 1: a sample that lies on the surface no better than this does not mark it as seen."""
SPACING_NEIGHBOURS, SEEN_SPACINGS = 5, 1.3
"""The spacing is the distance that holds this many samples; a point within this many spacings of one is seen."""
REACH_MARGIN = 0.3
"""In radii round the mean's box. Samples beyond it are of parts that the model does not hold."""
SEARCH_SLACK = 0.2
"""A match may be this share farther than the nearest point, for speed."""
BESIDE_EDGES = 2
"""In the mesh's local spacing: how much farther than its height a sample may be and still lie over its match."""
LEAST_COSINE, COSINE_RAMP = 0.5, 0.3
"""A match counts from this cosine between the normals, and fully from this much more, so that sides do not mix."""
OUTLIER_TOLERANCES = 4
"""In the step's tolerance: a sample farther from the surface has no pull, and above it is outside."""
TURN_SPREAD, SHIFT_SPREAD = 0.3, 0.3
"""The prior's standard deviations of one step's change of pose: radians, and radii."""
HELD_SPREAD = 1e-4
"""Radians: as good as no turn."""
FARTHEST_OUTSIDE = 0.5
"""In radii. A sample farther off is beyond what is modelled, and does not count against the fit."""
DRAWS = 8
"""Fits from shapes drawn at random: enough for their spread to be within a quarter of the true one."""


@dataclass(frozen=True)
class Fit:
    posterior: Posterior
    pose: Pose
    explained: np.ndarray
    """Per sample, from 0 to 1: how well it lies on the surface."""
    outside: np.ndarray
    """Per sample: whether it stands clear of the surface, which nothing that was cut away can do."""
    beside: np.ndarray
    """Per sample: whether it lies over or under the modelled surface, and not beyond its ends."""

    @property
    def points(self) -> np.ndarray:
        """(p, 3) in the frame."""
        return self.posterior.space.instance(self.posterior.coefficients)

    @property
    def strangeness(self) -> float:
        """The shape's squared Mahalanobis distance from the mean."""
        return float(np.sum(self.posterior.coefficients**2 / self.posterior.space.variances))

    @property
    def surprise(self) -> float:
        """By what factor the prior's variances are too small for this shape: MacKay's empirical Bayes estimate."""
        variances = self.posterior.space.variances
        left = np.diag(np.linalg.inv(self.posterior.precision))[: len(variances)]
        return self.strangeness / max(float(np.sum(1 - left / variances)), 1)

    @property
    def quality(self) -> float:
        """From 0 to 1: how well the samples beside the surface lie on it."""
        return float(self.explained.sum() / max(self.beside.sum(), 1))

    @property
    def score(self) -> float:
        """In samples. Comparable between fits to the same ones."""
        return float(self.explained.sum() - self.outside.sum() - self.strangeness)


@dataclass(frozen=True)
class Fitter:
    template: Template
    space: ShapeSpace
    fixed_axis: np.ndarray | None = None
    """The LPS direction that the frame's z must follow, one way or the other."""

    @cached_property
    def radius(self) -> float:
        mean = self.space.mean
        return working_radius(mean, Mesh(mean, self.template.faces).point_areas)

    @cached_property
    def _main(self) -> ShapeSpace:
        return self.space.truncate(ROUGH_MODES)

    def rough_fits(self, fragment: Fragment) -> list[Fit]:
        """The fits from each likely pose on either side, with the main modes only; the best first."""
        poses = [self._upright(pose) for pose in candidate_poses(self.template, self.space.mean, fragment)]
        sample = fragment[: int(ROUGH_SAMPLES / max(self._within_reach(fragment, pose).mean() for pose in poses))]
        fits = [self._fitted(self._main, sample, pose, self._main.mean, ROUGH) for pose in poses]
        return sorted(fits, key=lambda fit: -fit.score)

    def draws(self, fragment: Fragment, rough: Fit, random: np.random.Generator) -> list[Fit]:
        """Other shapes that the fragment allows near a rough fit, by fitting with the prior's mean moved at random.

        One posterior holds each sample to its match. These also show how far the fragment can slide over the shape.
        """
        sample = fragment[: len(rough.explained)]
        spaces = [replace(self._main, mean=self._main.sample(random)) for _ in range(DRAWS)]
        return [self._fitted(space, sample, rough.pose, space.mean, ROUGH) for space in spaces]

    def restored(self, fragment: Fragment, rough: Fit) -> tuple[Shape, np.ndarray]:
        """The whole shape, and each point's standard deviation in millimetres along its normal."""
        template, fragment = self.template, fragment[self._within_reach(fragment, rough.pose)]
        space = _with_bumps(self.space, Mesh(rough.points, template.faces), BUMP_HEIGHT * self.radius)
        fit = self._fitted(space, fragment, rough.pose, rough.points, FINE)
        mesh, kept = Mesh(fit.points, template.faces), fragment[fit.explained > LEAST_EXPLAINED]
        given = KDTree(np.c_[fit.pose.to_frame(kept.points), APART * kept.owner])
        spacing = np.median(given.query(given.data, SPACING_NEIGHBOURS)[0][:, -1])
        seen = given.query(np.c_[mesh.points, APART * template.owner])[0] < SEEN_SPACINGS * spacing
        return Shape(mesh.points, seen, fit.pose), fit.posterior.deviation(mesh.normals)

    def gaps(self, shape: Shape, other: Fit) -> np.ndarray:
        """(p,) about how many millimetres each of a shape's points lies from another fit's surface."""
        mesh, owner = Mesh(other.points, self.template.faces), APART * self.template.owner
        points = other.pose.to_frame(shape.pose.to_world(shape.points))
        distances, nearest = KDTree(np.c_[mesh.points, owner]).query(np.c_[points, owner])
        heights = np.einsum("ni,ni->n", points - mesh.points[nearest], mesh.normals[nearest])
        return np.maximum(abs(heights), distances - np.sqrt(mesh.point_areas[nearest]))

    def _upright(self, pose: Pose) -> Pose:
        if self.fixed_axis is None:
            return pose
        axis = pose.axes @ self.fixed_axis
        turn = Rotation.align_vectors(axis * np.copysign(1, axis[2]), [0, 0, 1])[0]
        return pose.after(Pose.about(self.space.mean.mean(0), turn.as_rotvec(), np.zeros(3)))

    def _within_reach(self, fragment: Fragment, pose: Pose) -> np.ndarray:
        points, margin, mean = pose.to_frame(fragment.points), REACH_MARGIN * self.radius, self.space.mean
        return ((points > mean.min(0) - margin) & (points < mean.max(0) + margin)).all(1)

    def _fitted(
        self, space: ShapeSpace, fragment: Fragment, pose: Pose, points: np.ndarray, steps: Sequence[float]
    ) -> Fit:
        template, radius = self.template, self.radius
        tilt = TURN_SPREAD if self.fixed_axis is None else HELD_SPREAD
        pose_spread = [tilt, tilt, TURN_SPREAD, *[SHIFT_SPREAD * radius] * 3]
        for tolerance in np.array(steps) * radius:
            mesh = Mesh(points, template.faces)
            samples, facing = pose.to_frame(fragment.points), fragment.normals @ pose.axes.T
            tree = KDTree(np.c_[points, APART * template.owner])
            distances, nearest = tree.query(np.c_[samples, APART * fragment.owner], eps=SEARCH_SLACK)
            normals = mesh.normals[nearest]
            # Along the mean of the two normals, two points of one curved surface are level with each other.
            directions = unit(normals + facing)
            heights = np.einsum("ni,ni->n", samples - points[nearest], directions)
            beside = ~template.cut_cap[nearest] & (
                distances < abs(heights) + BESIDE_EDGES * np.sqrt(mesh.point_areas[nearest])
            )
            agreement = ((np.einsum("ni,ni->n", normals, facing) - LEAST_COSINE) / COSINE_RAMP).clip(0, 1) * beside
            weights = agreement * (1 - np.square(heights / (OUTLIER_TOLERANCES * tolerance))).clip(0) ** 2
            variances = tolerance**2 * max(1, weights.sum() / INDEPENDENT_SAMPLES) / (weights + 1e-9)
            posterior = space.posterior(Observations(nearest, samples, directions, variances), pose_spread)
            points, pose = space.instance(posterior.coefficients), pose.after(posterior.motion)
        beside &= distances < FARTHEST_OUTSIDE * radius
        outside = beside & (heights > OUTLIER_TOLERANCES * tolerance)
        return Fit(posterior, pose, agreement / (1 + np.square(heights / tolerance)), outside, beside)


def _with_bumps(space: ShapeSpace, mesh: Mesh, height: float) -> ShapeSpace:
    """The model plus small local bumps: the detail that no training set foresees.

    They let the result follow the fragment closely and meet it without a step, and they are why a restored point is
    never certain. The modes are no longer orthogonal, which `posterior` does not need.
    """
    centres, distances = [0], np.linalg.norm(mesh.points - mesh.points[0], axis=1)
    while len(centres) < min(BUMP_COUNT, len(mesh.points) // POINTS_PER_BUMP):
        centres.append(int(distances.argmax()))
        distances = np.minimum(distances, np.linalg.norm(mesh.points - mesh.points[centres[-1]], axis=1))
    normals = mesh.normals
    bumps = np.exp(-0.5 * (cdist(mesh.points, mesh.points[centres]) / (BUMP_WIDTH * distances.max())) ** 2)
    bumps *= (normals @ normals[centres].T + BUMP_WRAP).clip(0, 1)
    bumps /= np.linalg.norm(bumps, axis=1, keepdims=True).clip(1e-6)
    modes = np.concatenate([space.modes, normals.astype(np.float32)[..., None] * bumps.astype(np.float32)[:, None]], 2)
    return ShapeSpace(space.mean, modes, np.r_[space.variances, np.full(len(centres), height**2)])
