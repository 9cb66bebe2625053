"""Whether one of a stack's separate slices lies beyond a structure's end: for a heart, in the atria or past the apex.

Patches from all over a slice vote. They see the next slice down and none above, so it does not matter to them how far
the stack runs on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.pose import Pose
from ..ends import OUTWARDS, slice_areas, slice_heights
from ..slices import level_axes
from .examples import Example, random_motion, random_stretches
from .network import Batch, Network, train_network
from .patches import Patch, lattice
from .point_features import PointFeatures
from .pyramid import Pyramid, placed

HIDDEN = (160, 64)
DEPTHS = np.array([0, 0.25, 0.5])
"""Radii of the shape. Only the first is asked later, but learning the others makes use of the slices well within."""
PLACES = 7
"""Along each axis, of the patches that are asked about one slice."""
DRAW_SLICES, DRAW_PLACES = 8, 40
NEAR_END = 0.7
"""In radii: the slices within an end that it is contrasted with."""
BEYOND_SHARE = 0.35
"""Of the draws about an end. Slices beyond it are few, and the more often seen in other ways."""
ELSEWHERE_SHARE = 0.1
"""Of the draws: a slice turned or shifted out of place, which stands for all that no training stack reached."""
ALONE_SHARE = 0.25
"""Of the patches: they see their own slice in place of the next, as if the stack ran on unchanged."""
TURN, SHIFT = 0.2, 0.1
"""Radians and radii by which a pose is made wrong in training."""
TIED_SHARE = 0.85
"""A wall and its cavity end together if they do so in this share of the training scans."""


@dataclass(frozen=True)
class EndClassifier:
    patch: Patch
    places: np.ndarray
    """(n, 2) the frame's x and y of the patches."""
    ties: np.ndarray
    """(s, 2): at the lower and the upper end, the first structure that ends with this one."""
    tapers: np.ndarray
    """(s, 2): a structure's usual area on its last slice, over that on the one before."""
    network: Network

    def log_odds(self, pyramid: Pyramid, point_features: PointFeatures, pose: Pose, heights: np.ndarray) -> np.ndarray:
        """(s, 2, k): that slices at these heights along the frame's z lie within each end."""
        places = np.c_[np.tile(self.places, (len(heights), 1)), np.repeat(heights, len(self.places))]
        logits = self.network.logits(_features(self.patch, pyramid, point_features, pose, places, None))
        return np.moveaxis(logits.reshape(len(heights), len(self.places), *self.ties.shape, -1)[..., 0].mean(1), 0, -1)


def _features(
    patch: Patch,
    pyramid: Pyramid,
    point_features: PointFeatures,
    pose: Pose,
    places: np.ndarray,
    random: np.random.Generator | None,
) -> np.ndarray:
    axes = pose.axes
    if random is not None:
        stretches = random_stretches(random, len(places), pyramid.slices)
        stretches[random.random(len(places)) < ALONE_SHARE, 2] = 0
        axes = pose.turned(stretches)
    return patch.features(
        pyramid, placed(pose.to_world(places), axes), random, point_features.position_code(places * [1, 1, 0])
    )


def _patch(radius: float) -> Patch:
    """The numbers draw the pattern, which the model keeps."""
    near, far = np.linspace(-0.3, 0.3, 8) * radius, np.linspace(-0.7, 0.7, 6) * radius
    return Patch((np.empty((0, 3)), *(lattice(line, line, [0, -0.25 * radius]) for line in (near, far))))


@dataclass(frozen=True)
class _Stack:
    """A training example's slices."""

    pyramid: Pyramid
    pose: Pose
    heights: np.ndarray
    depths: np.ndarray
    """(k, s, 2) millimetres from each slice to within each end."""
    tapers: np.ndarray

    @classmethod
    def of(cls, example: Example, membership: np.ndarray) -> "_Stack":
        pyramid, labels = example.pyramids[-1], example.labels
        pose = Pose(level_axes(example.shape.pose.axes, pyramid.slices.fixed_axis), example.shape.pose.origin)
        axis, ends, tapers = labels.thick_axis or 0, [], []
        own = slice_heights(labels, pose, axis)
        for label, within in enumerate(membership, 1):
            areas = slice_areas(labels.voxels == label, axis)[own.argsort()]
            shown, areas = (
                np.sort(own[slice_areas(within[labels.voxels], axis) > 0]),
                np.pad(areas[areas > 0], 1, "reflect"),
            )
            ends.append(shown[[0, -1]] + OUTWARDS * labels.spacing[axis] / 2)
            tapers.append(areas[[1, -2]] / areas[[0, -1]])
        heights = slice_heights(pyramid.scan, pose, axis)
        return cls(pyramid, pose, heights, OUTWARDS * (np.array(ends) - heights[:, None, None]), np.array(tapers))


def train_ends(
    examples: Sequence[Example],
    point_features: PointFeatures,
    samples: int,
    start: EndClassifier | None,
    random: np.random.Generator,
) -> EndClassifier | None:
    """None unless the examples are stacks of separate slices."""
    stacks = [
        _Stack.of(example, point_features.template.membership)
        for example in examples
        if example.pyramids[-1].slices.fixed_axis is not None and not example.unlabelled
    ]
    if not stacks:
        return None
    radius, flat = point_features.radius, point_features.mean[:, :2]
    patch = start.patch if start else _patch(radius)
    slices = [(stack, number) for stack in stacks for number in range(len(stack.heights))]
    depths = np.concatenate([stack.depths for stack in stacks])
    beyond, near = depths < 0, (depths > 0) & (depths < NEAR_END * radius)
    odds = (BEYOND_SHARE * beyond / beyond.sum(0).clip(1) + (1 - BEYOND_SHARE) * near / near.sum(0).clip(1)).sum((1, 2))

    def one(stack: _Stack, number: int) -> Batch:
        places = np.c_[
            random.uniform(flat.min(0), flat.max(0), (DRAW_PLACES, 2)), np.full(DRAW_PLACES, stack.heights[number])
        ]
        elsewhere, centre, slices = random.random() < ELSEWHERE_SHARE, point_features.centre, stack.pyramid.slices
        pose = stack.pose.after(random_motion(random, centre, TURN, SHIFT * radius, slices))
        if elsewhere:
            pose = pose.after(
                Pose.about(centre, np.array([0, 0, np.pi]), random.normal(0, radius, 3) * slices.free_shifts)
            )
        deeper = (stack.depths[number, ..., None] > DEPTHS * radius) & (not elsewhere)
        return _features(patch, stack.pyramid, point_features, pose, places, random), np.tile(
            deeper.ravel(), (DRAW_PLACES, 1)
        )

    def draw(_: int) -> Batch:
        features, targets = zip(
            *(one(*slices[n]) for n in random.choice(len(slices), DRAW_SLICES, p=odds / odds.sum())), strict=True
        )
        return np.concatenate(features), np.concatenate(targets)

    ends = np.array([stack.depths[0] for stack in stacks])
    nested = point_features.template.membership[:, 1:]
    ties = (
        (np.isclose(ends[:, :, None], ends[:, None]).mean(0) >= TIED_SHARE) & (nested | nested.T)[..., None]
    ).argmax(1)
    places = lattice(*np.linspace(flat.min(0), flat.max(0), PLACES + 2)[1:-1].T)
    tapers = np.median([stack.tapers for stack in stacks], 0)
    network = train_network(draw, 1, samples, HIDDEN, random, start=start.network if start else None)
    return EndClassifier(patch, places, ties, tapers, network)
