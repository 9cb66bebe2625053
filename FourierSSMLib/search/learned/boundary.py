"""The learned boundary: from the grey values round a surface point, how far along its normal the true edge lies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...shapes.space import Observations, ShapeSpace
from ..slices import Slices
from .examples import Example, random_motion, varied_axes, wave_field
from .network import Batch, Network, train_network
from .patches import Patch, lattice, surface_axes
from .point_features import PointFeatures
from .pyramid import Pyramid, gather, placed

STEPS = np.linspace(-1, 1, 12)
"""A new stage's `steps`."""
HIDDEN = (224, 64)
"""Units in each hidden layer. More gained nothing on held-out cases, and fewer lost accuracy."""
DRAW_POINTS = 700
"""Samples from each made-up fit: few enough that a batch mixes many fits."""
MADE_UP_SHAPES = 100
FIT_ERRORS = (0.15, 0.5)
"""Of a made-up fit, in reaches: about what the stage before leaves."""
JITTER = 0.15
"""In reaches, each point's own further error along its normal."""
SLIP = 0.07
"""A made-up fit's turn in radians, and its shift in radii of the shape."""
RIPPLE = 0.4
"""The share of its error that no shape in the space would have."""
RAY = np.linspace(-1.2, 1.2, 49)
"""Where the true edge is sought, in reaches: a little beyond the steps, and four times as finely."""


@dataclass(frozen=True)
class BoundaryStage:
    reach: float
    """Millimetres searched on either side."""
    steps: np.ndarray
    """The network says, for each of these even shares of the reach, whether the boundary lies beyond it."""
    patch: Patch
    network: Network

    def observe(
        self, pyramid: Pyramid, point_features: PointFeatures, points: np.ndarray, pose: Pose, index: np.ndarray
    ) -> Observations:
        """Where the boundary lies at some of a fit's points, which are in the frame."""
        here, axes, context = _surroundings(pyramid, point_features, points, pose, index, self.reach, None)
        features = self.patch.features(pyramid, placed(pose.to_world(here), pose.turned(axes)), None, *context)
        beyond = self.network.probabilities(features).astype(float)
        step = self.steps[1] - self.steps[0]
        move = step * (beyond.sum(1) - len(self.steps) / 2)
        # The variance of a distribution from its survival function, plus that of rounding to a step.
        spread = 2 * step * (beyond @ self.steps) + (len(self.steps) * step / 2) ** 2 - move**2
        variance = (spread.clip(0) + step**2 / 12) * self.reach**2
        return Observations(index, points[index] + self.reach * move[:, None] * axes[:, 0], axes[:, 0], variance)


def _surroundings(
    pyramid: Pyramid,
    point_features: PointFeatures,
    points: np.ndarray,
    pose: Pose,
    index: np.ndarray,
    reach: float,
    random: np.random.Generator | None,
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """For some of a fit's points: where to look, along which axes, and the features that are not grey values."""
    axes = surface_axes(Mesh(points, point_features.template.faces).normals[index], pyramid, pose)
    here = points[index]
    if random is not None:
        here = here + random.normal(0, JITTER * reach, (len(index), 1)) * axes[:, 0]
    ahead = np.einsum("nsi,ni->ns", points[point_features.opposite[index]] - points[index, None], axes[:, 0])
    clicks = pyramid.click_features(pose.to_world(here), axes[:, 0] @ pose.axes, random)
    return here, axes, [point_features.codes_of(index, random), pyramid.encoding.codes.depths(ahead, reach), clicks]


def boundary_patch(reach: float, resolution: float, thickness: float, levels: Sequence[float]) -> Patch:
    """Grey values on the normal, on lines beside it, and sparsely further out.

    The numbers draw the pattern, which the model keeps: each group is read from the level that suits its gaps.
    """
    side, across = max(0.3 * reach, resolution), max(0.45 * reach, 0.8 * thickness, 1.5 * resolution)
    line = np.linspace(-1.3, 1.3, 17) * max(reach, 4 * resolution)
    close = np.vstack([lattice(line, [0], [0]), lattice(line[1::2], [-side, side], [0])])
    beside = np.vstack([lattice(line[::2], [-2.5 * side, 2.5 * side], [0]), lattice(line[::2], [0], [-across, across])])
    far = max(reach, 6 * resolution) * np.linspace(-2, 2, 5)
    around = np.vstack([lattice(far, far, [0]), lattice(far[1:-1], far[1:-1], [-1.3 * across, 1.3 * across])])
    offsets = [np.empty((0, 3))] * len(levels)
    for group, gap in ((close, line[1] - line[0]), (beside, line[2] - line[0]), (around, far[1] - far[0])):
        level = int(abs(np.log(np.array(levels) * resolution / (0.6 * gap))).argmin())
        offsets[level] = np.vstack([offsets[level], group])
    return Patch(tuple(offsets))


def train_boundary(
    examples: Sequence[Example],
    point_features: PointFeatures,
    space: ShapeSpace,
    reach: float,
    patch: Patch,
    samples: int,
    start: Network | None,
    random: np.random.Generator,
) -> BoundaryStage:
    smooth = [space.project(example.shape.points) for example in examples]
    others = [space.sample(random) for _ in range(MADE_UP_SHAPES)]

    def draw(number: int) -> Batch:
        example, other = examples[number].drawn(random), others[random.integers(len(others))]
        pyramid = example.pyramids[random.integers(len(example.pyramids))]
        points = wrong_fit(
            smooth[number], other, point_features, reach * random.uniform(*FIT_ERRORS), pyramid.slices, random
        )
        return _draw(example, pyramid, points, point_features, reach, patch, random)

    return BoundaryStage(reach, STEPS, patch, train_network(draw, len(examples), samples, HIDDEN, random, start=start))


def _draw(
    example: Example,
    pyramid: Pyramid,
    points: np.ndarray,
    point_features: PointFeatures,
    reach: float,
    patch: Patch,
    random: np.random.Generator,
) -> Batch:
    """Features and targets from one made-up fit that is about as wrong as the fits that this stage will meet."""
    shape, pose, template = example.shape, example.shape.pose, point_features.template
    usable = np.flatnonzero(
        shape.seen & example.taught(template) & ~template.cut_cap & pyramid.searchable(pose.to_world(points))
    )
    index = random.choice(usable, DRAW_POINTS) if len(usable) else usable
    points, axes, context = _surroundings(pyramid, point_features, points, pose, index, reach, random)
    expected = np.einsum("ni,ni->n", shape.points[index] - points, axes[:, 0])
    places = placed(pose.to_world(points), pose.turned(varied_axes(axes, pyramid.slices, random)))

    ray = RAY * reach
    labels = gather([example.smooth_labels], places, lattice(ray, [0], [0]))
    inside = template.membership.take(labels + template.owner[index, None] * template.membership.shape[1])
    exits, between = inside[:, :-1] & ~inside[:, 1:], (ray[1:] + ray[:-1]) / 2
    nearest = np.where(exits, abs(between - expected[:, None]), np.inf).argmin(1)
    # Where the labels show no edge, as beyond the scan, the corresponding point still says how far to go.
    distance = np.where(exits.any(1), between[nearest], expected)
    features = patch.features(pyramid, places, random, *context)
    return features, distance[:, None] > STEPS * reach


def wrong_fit(
    truth: np.ndarray,
    other: np.ndarray,
    point_features: PointFeatures,
    error: float,
    slices: Slices,
    random: np.random.Generator,
) -> np.ndarray:
    """A shape between the true one and another, whose points are about `error` mm out along any one direction."""
    towards = (
        random_motion(random, point_features.centre, SLIP, SLIP * point_features.radius, slices).to_world(other) - truth
    )
    share = min(1.0, error / np.sqrt((towards**2).mean()))
    return truth + share * towards + RIPPLE * error * wave_field(random, point_features.radius)(truth)
