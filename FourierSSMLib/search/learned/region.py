"""The second opinion: a network that labels any voxel near the anatomy, without seeing the fitted surfaces.

It is less exact than the search, but it errs in other ways, so it shows what a fit has lost or wrongly taken in.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ...core.parallel import on_spare_cores
from ...geometry.mesh import unit
from ...geometry.pose import Pose
from .encoding import Likeness
from .examples import Example, random_motion, random_stretches
from .network import Batch, Network, train_network
from .patches import Patch, lattice
from .point_features import PointFeatures
from .pyramid import Pyramid, placed

HIDDEN = (160, 64)
RELIT_GAIN = 2.2
"""Times the other networks' share of relit copies, since this one must find a body that the fit has lost."""
SHELLS = 5
"""Of its patch: each has a sample in 26 directions."""
NEAREST_SHELL, FARTHEST_SHELL = 1.5, 0.6
"""In units of the resolution, and in radii of the shape."""
LEAST_FARTHEST = 8
"""In units of the resolution: a structure of few voxels is known by what lies round it."""
EMPTIED_SHARE = 0.08
"""Of the draws from an example that has emptied copies."""
LEVEL_PER_SHELL = 0.35
"""A shell is read from the pyramid's level whose voxels are nearest to this share of its radius."""
BOX_MARGIN = 0.25
"""Round a structure, as a share of its size: where a part that the fit lost would be."""
DRAW_POINTS = 450
"""From each draw of a scan: so many anywhere in the structures' boxes, and as many near their surfaces."""
SURFACE_SPREAD = 3
"""In units of the resolution: how near."""
POSE_ERROR = 0.07
"""Radians, and radii of the shape, by which a fit's pose is made wrong in training."""
POINTS_AT_ONCE = 1500


@dataclass(frozen=True)
class RegionClassifier:
    patch: Patch
    network: Network

    def probabilities(
        self, pyramid: Pyramid, point_features: PointFeatures, pose: Pose, positions: np.ndarray
    ) -> np.ndarray:
        """(n, s + 1) at positions (n, 3) in the frame: background, then each structure."""
        parts = np.array_split(positions, len(positions) // POINTS_AT_ONCE + 1)

        def of(part: np.ndarray) -> np.ndarray:
            return self.network.probabilities(_features(self.patch, pyramid, point_features, pose, part, None))

        return np.vstack(on_spare_cores(of, parts))


def box_round(points: np.ndarray) -> np.ndarray:
    """(2, 3): the corners of the region in which a structure's voxels are asked about."""
    margin = BOX_MARGIN * np.cbrt(np.ptp(points, axis=0).prod())
    return np.array([points.min(0) - margin, points.max(0) + margin])


def in_boxes(places: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """(n,) whether each of some places (n, 3) lies in any of the boxes (b, 2, 3)."""
    return ((places >= boxes[:, :1]) & (places <= boxes[:, 1:])).all(2).sum(0) > 0


def _features(
    patch: Patch,
    pyramid: Pyramid,
    point_features: PointFeatures,
    pose: Pose,
    positions: np.ndarray,
    random: np.random.Generator | None,
) -> np.ndarray:
    axes = pose.axes if random is None else pose.turned(random_stretches(random, len(positions), pyramid.slices))
    return patch.features(
        pyramid, placed(pose.to_world(positions), axes), random, point_features.position_code(positions)
    )


def _patch(radius: float, resolution: float, levels: np.ndarray) -> Patch:
    directions = unit(np.delete(lattice(*[[-1, 0, 1]] * 3), 13, 0))
    offsets = [np.zeros((1, 3)), *[np.empty((0, 3))] * (len(levels) - 1)]
    farthest = max(FARTHEST_SHELL * radius, LEAST_FARTHEST * resolution)
    for shell in np.geomspace(NEAREST_SHELL * resolution, farthest, SHELLS):
        level = abs(np.log(levels / (LEVEL_PER_SHELL * shell))).argmin()
        offsets[level] = np.vstack([offsets[level], shell * directions])
    return Patch(tuple(offsets), Likeness(len(offsets[0])))


def train_region(
    examples: Sequence[Example],
    point_features: PointFeatures,
    resolution: float,
    samples: int,
    start: RegionClassifier | None,
    random: np.random.Generator,
) -> RegionClassifier:
    template, levels = point_features.template, np.multiply(examples[0].pyramids[0].encoding.levels, resolution)
    patch = start.patch if start else _patch(point_features.radius, resolution, levels)
    shells = list(map(template.members, range(len(template.structures))))
    trees = [None if example.doubted is None else KDTree(example.shape.points) for example in examples]
    all_boxes = [
        np.array([box_round(np.r_[example.shape.points[shell], point_features.mean[shell]]) for shell in shells])
        for example in examples
    ]

    def draw(number: int) -> Batch:
        example, emptied = (
            examples[number].drawn(random, RELIT_GAIN * examples[number].relit_share),
            examples[number].emptied,
        )
        if emptied and random.random() < EMPTIED_SHARE:
            example = emptied[random.integers(len(emptied))]
        pyramid, points = example.pyramids[random.integers(len(example.pyramids))], example.shape.points
        boxes = all_boxes[number]
        anywhere = random.uniform(*boxes[random.integers(len(boxes), size=DRAW_POINTS)].swapaxes(0, 1))
        near = random.normal(random.choice(points, DRAW_POINTS), SURFACE_SPREAD * resolution)
        places = np.r_[anywhere, near]
        world = example.shape.pose.to_world(places)
        truth = example.labels.sample(world, 0) * example.labels.contains(world)
        known = pyramid.scan.contains(world) & ((truth > 0) | ~in_boxes(places, boxes[list(example.unlabelled)]))
        if (tree := trees[number]) is not None:
            known &= example.taught(template)[tree.query(places, eps=1)[1]]
        shift = POSE_ERROR * point_features.radius
        pose = example.shape.pose.after(random_motion(random, point_features.centre, POSE_ERROR, shift, pyramid.slices))
        return _features(patch, pyramid, point_features, pose, pose.to_frame(world[known]), random), truth[known]

    network = train_network(
        draw, len(examples), samples, HIDDEN, random, len(shells) + 1, start.network if start else None
    )
    return RegionClassifier(patch, network)
