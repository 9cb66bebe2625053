"""The learned boundary: from the grey values round a surface point, how far along its normal the true edge lies."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..shapes.space import Observations, ShapeSpace
from .examples import Example, random_motion, random_waves, varied_axes
from .network import Batch, Network, train_network
from .patches import Patch, lattice, surface_axes
from .places import Places
from .view import LEVELS, View, gather

STEPS = np.linspace(-1, 1, 12)
"""The network says, for each of these shares of its reach, whether the boundary lies beyond it."""
HIDDEN = (224, 64)
DRAW_POINTS = 600


@dataclass(frozen=True)
class BoundaryStage:
    reach: float
    """Millimetres searched on either side."""
    patch: Patch
    network: Network

    def observe(self, view: View, places: Places, points: np.ndarray, pose: Pose, index: np.ndarray) -> Observations:
        """Where the boundary lies at some of a fit's points, which are in the frame."""
        here, axes, context = _surroundings(view, places, points, pose, index, self.reach, None)
        features = self.patch.features(view, pose.to_world(here), axes @ pose.axes, None, *context)
        beyond = self.network.probabilities(features).astype(float)
        step = STEPS[1] - STEPS[0]
        move = step * (beyond.sum(1) - len(STEPS) / 2)
        # The variance of a distribution from its survival function, plus that of rounding to a step.
        spread = 2 * step * (beyond @ STEPS) + (len(STEPS) * step / 2) ** 2 - move**2
        variance = (spread.clip(0) + step**2 / 12) * self.reach**2
        return Observations(index, points[index] + self.reach * move[:, None] * axes[:, 0], axes[:, 0], variance)


def _surroundings(
    view: View,
    places: Places,
    points: np.ndarray,
    pose: Pose,
    index: np.ndarray,
    reach: float,
    random: np.random.Generator | None,
) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """For some of a fit's points: where to look, along which axes, and the features that are not grey values."""
    axes = surface_axes(Mesh(points, places.template.faces).normals[index], view, pose)
    here = points[index]
    if random is not None:
        here = here + random.normal(0, 0.15 * reach, (len(index), 1)) * axes[:, 0]
    ahead = np.einsum("nsi,ni->ns", points[places.opposite[index]] - points[index, None], axes[:, 0])
    clicks = view.click_features(pose.to_world(here), axes[:, 0] @ pose.axes, random)
    return here, axes, [places.codes_of(index, random), 2 * np.tanh(ahead / (2 * reach)), clicks]


def boundary_patch(reach: float, resolution: float, thickness: float) -> Patch:
    """Grey values on the normal, on lines beside it, and sparsely further out."""
    side, across = max(0.3 * reach, resolution), max(0.45 * reach, 0.8 * thickness, 1.5 * resolution)
    line = np.linspace(-1.3, 1.3, 17) * max(reach, 4 * resolution)
    close = np.vstack([lattice(line, [0], [0]), lattice(line[1::2], [-side, side], [0])])
    beside = np.vstack([lattice(line[::2], [-2.5 * side, 2.5 * side], [0]), lattice(line[::2], [0], [-across, across])])
    far = max(reach, 6 * resolution) * np.linspace(-2, 2, 5)
    around = np.vstack([lattice(far, far, [0]), lattice(far[1:-1], far[1:-1], [-1.3 * across, 1.3 * across])])
    offsets = [np.empty((0, 3))] * len(LEVELS)
    for group, gap in ((close, line[1] - line[0]), (beside, line[2] - line[0]), (around, far[1] - far[0])):
        level = int(abs(np.log(np.array(LEVELS) * resolution / (0.6 * gap))).argmin())
        offsets[level] = np.vstack([offsets[level], group])
    return Patch(tuple(offsets))


def train_boundary(
    examples: Sequence[Example],
    places: Places,
    space: ShapeSpace,
    reach: float,
    patch: Patch,
    samples: int,
    random: np.random.Generator,
) -> BoundaryStage:
    smooth = [space.project(example.shape.points) for example in examples]
    others = [space.sample(random) for _ in range(100)]

    def draw(number: int) -> Batch:
        example, other = examples[number], others[random.integers(len(others))]
        view = example.views[random.integers(len(example.views))]
        points = wrong_fit(
            smooth[number], other, places, reach * random.uniform(0.15, 0.5), view.separate_slices, random
        )
        return _draw(example, view, points, places, reach, patch, random)

    return BoundaryStage(reach, patch, train_network(draw, len(examples), samples, HIDDEN, random))


def _draw(
    example: Example,
    view: View,
    points: np.ndarray,
    places: Places,
    reach: float,
    patch: Patch,
    random: np.random.Generator,
) -> Batch:
    """Features and targets from one made-up fit that is about as wrong as the fits that this stage will meet."""
    shape, pose, template = example.shape, example.shape.pose, places.template
    usable = np.flatnonzero(shape.seen & ~template.lid & searchable(view, pose.to_world(points)))
    index = random.choice(usable, DRAW_POINTS) if len(usable) else usable
    points, axes, context = _surroundings(view, places, points, pose, index, reach, random)
    expected = np.einsum("ni,ni->n", shape.points[index] - points, axes[:, 0])
    axes = varied_axes(axes, view.separate_slices, random) @ pose.axes
    origins = pose.to_world(points)

    ray = np.linspace(-1.2, 1.2, 49) * reach
    labels = gather(example.smooth_labels, origins, axes, lattice(ray, [0], [0]))
    inside = template.membership[template.owner[index, None], labels]
    exits, between = inside[:, :-1] & ~inside[:, 1:], (ray[1:] + ray[:-1]) / 2
    nearest = np.where(exits, abs(between - expected[:, None]), np.inf).argmin(1)
    # Where the labels show no edge, as beyond the scan, the corresponding point still says how far to go.
    distance = np.where(exits.any(1), between[nearest], expected)
    features = patch.features(view, origins, axes, random, *context)
    return features, distance[:, None] > STEPS * reach


def searchable(view: View, points: np.ndarray) -> np.ndarray:
    """Which LPS points the scan says something about. A stack's blank ends count: they show where it stops."""
    return (view.levels[0] if view.separate_slices else view.scan).contains(points)


def wrong_fit(
    truth: np.ndarray, other: np.ndarray, places: Places, error: float, flat: bool, random: np.random.Generator
) -> np.ndarray:
    """A shape between the true one and another, whose points are about `error` mm out along any one direction."""
    towards = random_motion(random, places.centre, 0.07, 0.07 * places.radius, flat).to_world(other) - truth
    share = min(1.0, error / np.sqrt((towards**2).mean()))
    return truth + share * towards + 0.4 * error * random_waves(random, truth, places.radius)
