"""Finding the anatomy with no clicks: a network says which part of it a patch shows, and the patches vote."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from ...geometry.pose import Pose
from ...geometry.resampling import resized
from ...geometry.volume import Volume
from .encoding import GreyMapping
from .examples import Example, random_motion, random_stretches
from .network import Batch, Network, train_network
from .patches import lattice
from .point_features import PointFeatures
from .pyramid import as_bytes, gather, placed, side_by_side

CELLS_PER_RADIUS = 3.2
"""This gives a compact shape some 200 parts: enough for a pose, and each large enough to recognise."""
CELLS_PER_FIELD, LEAST_CELL_VOXELS = 22, 2.5
"""A small structure in a large or coarse scan is found by its surroundings, so these bound a cell from below."""
DRAW_POINTS = 180
"""Samples near the anatomy from each draw of a scan, with half as many from anywhere in it."""
CLOSE_DRAWS = 0.4
"""The share of draws from a close look. The others, from whole scans, show more of what is not the anatomy."""
WRONG_SCALES = (0.45, 2.2)
PROBE_SPACING = 1.3
"""Cells between the patches that are tried: about a dozen still fall on the anatomy's every side."""
PROBES_AT_ONCE, VOTERS = 1500, 400
"""To bound memory, and the surest patches, which alone vote."""
SPENT = 0.01
"""A vote that gave a peak more than this share of its weight goes to no other peak."""
FEWEST_PARTS = 4
"""In the scan, for a pose to be fitted at all."""
NEIGHBOURING, PULL_RANGE = 3.5, 12
"""Squared cells: within the first a part counts as recognised, and over the second it pulls the pose."""
ALIKE_TRACE = 2
"""Of the turn between two poses that face the same way: 60 degrees. A mirror image's is at most 1."""
TURN = 0.25
"""Radians by which a guessed orientation is typically out, about each axis."""
PATTERN = np.vstack(
    [
        lattice(*[np.linspace(-1.5, 1.5, 5)] * 3),
        lattice(*[np.linspace(-1.15, 1.15, 4)] * 2, [0]),
        lattice(*[[-0.4, 0.4]] * 3),
        lattice(*[[-3, 0, 3]] * 2, [-2.5, 0, 2.5]),
    ]
)
"""A new locator's patch, in cells."""


@dataclass(frozen=True)
class Recipe:
    """How a locator is trained."""

    cells_per_radius: float
    hidden: tuple[int, ...]
    lookalikes: dict[str, float]
    """The shares of draws that show the right place in a wrong way, which is not the anatomy."""
    length: float
    """Of the training, against the usual."""


ONE_CONTRAST = Recipe(CELLS_PER_RADIUS, (160, 80), {"none": 0.76, "flipped": 0.12, "negative": 0.06, "scaled": 0.06}, 1)
ANY_CONTRAST = Recipe(4.2, (256, 128), {"none": 0.8, "flipped": 0.14, "scaled": 0.06}, 2)
"""Brightness then says little, so it must learn outlines, which are finer. A negative is just another contrast."""


@dataclass(frozen=True)
class Overview:
    """How the locator sees a whole scan. A model file holds this, so the defaults affect only new models."""

    grey: GreyMapping = field(default_factory=lambda: GreyMapping(percentiles=(1, 99)))
    pattern: np.ndarray = field(default_factory=lambda: PATTERN)
    """(k, 3) the patch, in cells."""
    samples_per_cell: float = 6
    """A finer scan is thinned to this first, which is much quicker than averaging all of it."""
    voxels_per_cell: float = 3.5
    most_upsampling: float = 2
    tissue_stride: int = 7
    """Every nth voxel is sample enough for the grey scale."""
    close_margin: float | None = 3
    """Cells round the parts that a close look holds, with a grey scale of its own: as far as the patch reaches.
    None if the locator only ever saw whole scans."""

    def close(self, scan: Volume, parts: np.ndarray, cell: float) -> Volume | None:
        """The neighbourhood of the parts, given in LPS, so that nothing far from the anatomy sets its brightness."""
        if self.close_margin is None:
            return None
        near = scan.cropped(scan.window(parts, self.close_margin * cell))
        return self.of(near, cell) if near.voxels.size else None

    def of(self, scan: Volume, cell: float) -> Volume:
        """The scan, coarse and as bytes."""
        strides = np.maximum(1, (cell / self.samples_per_cell / scan.spacing).astype(int))
        first = (np.array(scan.voxels.shape) - 1) % strides // 2
        part = scan.cropped(tuple(slice(start, None) for start in first))
        thinned = Volume(part.voxels[:: strides[0], :: strides[1], :: strides[2]], part.affine * np.r_[strides, 1])
        small = resized(thinned, np.maximum(cell / self.voxels_per_cell, scan.spacing / self.most_upsampling))
        return as_bytes(self.grey.applied(small, small.voxels.reshape(-1)[:: self.tissue_stride]))


@dataclass(frozen=True)
class Detection:
    pose: Pose
    score: float
    """The share of the anatomy that is recognised where this pose puts it."""


@dataclass(frozen=True)
class Locator:
    cell: float
    """Millimetres between the parts."""
    parts: np.ndarray
    """(c, 3) their centres in the frame. Class 0 of the network is "none of them"."""
    network: Network
    orientations: np.ndarray
    """(h, 3, 3) the axes that the training scans had, thinned out."""
    grid_orientations: np.ndarray | None
    """The same against each scan's own grid, which radiographers set by the anatomy. None in models of format 1."""
    overview: Overview
    usual_score: float
    """What it gives its own training scans."""

    def picture(self, scan: Volume) -> Volume:
        return self.overview.of(scan, self.cell)

    def _probabilities(self, picture: Volume, places: np.ndarray, axes: np.ndarray) -> np.ndarray:
        patches = gather([picture], placed(places, axes), self.overview.pattern * self.cell)
        return self.network.probabilities(side_by_side(self.overview.grey.columns(patches, None)))[:, 1:]

    def peaks(self, picture: Volume, axes: np.ndarray, count: int = 3) -> list[Detection]:
        """The origins with the most votes, for one orientation. Their scores compare only with each other's."""
        sizes = np.array(picture.voxels.shape)
        steps = np.ceil(sizes * picture.spacing / (PROBE_SPACING * self.cell)).astype(int)
        index = np.stack(np.meshgrid(*[(np.arange(n) + 0.5) / n for n in steps]), -1).reshape(-1, 3) * sizes - 0.5
        places = picture.to_world(index)
        parts, weights = [], []
        for start in range(0, len(places), PROBES_AT_ONCE):
            probabilities = self._probabilities(picture, places[start : start + PROBES_AT_ONCE], axes)
            parts.append(probabilities.argmax(1))
            weights.append(probabilities.max(1))
        best = np.argsort(-np.concatenate(weights))[:VOTERS]
        votes, weight = places[best] - self.parts[np.concatenate(parts)[best]] @ axes, np.concatenate(weights)[best]
        near = np.exp(-cdist(votes, votes, "sqeuclidean") / (2 * self.cell**2))
        peaks = []
        for _ in range(count):
            support = near[(near @ weight).argmax()]
            score = float(support @ weight)
            peaks.append(Detection(Pose(axes, (support * weight) @ votes / max(score, 1e-12)), score))
            weight = np.where(support > SPENT, 0, weight)
        return peaks

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray]:
        """(c, c) each: which parts are neighbours, and how hard each pulls another."""
        gaps = cdist(self.parts, self.parts, "sqeuclidean") / self.cell**2
        return gaps < NEIGHBOURING, np.exp(-gaps / PULL_RANGE)

    def scored(self, picture: Volume, pose: Pose, among: np.ndarray | bool = True) -> tuple[float, Pose]:
        """A pose's score, and the better pose that the patches under it suggest. `among` (c,) leaves parts out."""
        places = pose.to_world(self.parts)
        shown = picture.contains(places) & among
        if shown.sum() < FEWEST_PARTS:
            return 0.0, pose
        neighbours, pulls = (links[shown] for links in self._links)
        probabilities = self._probabilities(picture, places[shown], pose.axes)
        score = float((probabilities * neighbours).sum() / max(shown.sum(), 0.5 * len(shown)))
        near = probabilities * pulls + 1e-12
        return score, Pose.fit(near @ self.parts / near.sum(1)[:, None], places[shown], near.sum(1), pose.mirrored)


def train_locator(
    examples: Sequence[Example],
    point_features: PointFeatures,
    samples: int,
    start: Locator | None,
    random: np.random.Generator,
) -> Locator:
    recipe = ANY_CONTRAST if examples[0].pyramids[0].encoding.is_for_any_contrast else ONE_CONTRAST
    wanted, samples = point_features.radius / recipe.cells_per_radius, int(recipe.length * samples)
    cell = start.cell if start else _cell(examples, wanted)
    parts, overview = (
        (start.parts, start.overview) if start else (_parts(examples, point_features, cell, recipe), Overview())
    )
    tree = KDTree(parts)
    pictures = {}
    for copy in (copy for example in examples for copy in (example, *example.relit)):
        whole = overview.of(copy.scan, cell)
        pictures[id(copy)] = whole, overview.close(copy.scan, copy.shape.pose.to_world(parts), cell) or whole

    def one(number: int) -> Batch:
        picture = pictures[id(examples[number].drawn(random))][random.random() < CLOSE_DRAWS]
        pose = examples[number].shape.pose
        slices = examples[number].pyramids[0].slices
        close = parts[random.integers(len(parts), size=DRAW_POINTS)] + random.normal(0, 0.5 * cell, (DRAW_POINTS, 3))
        anywhere = random.uniform(-0.5, np.array(picture.voxels.shape) - 0.5, (DRAW_POINTS // 2, 3))
        spots = np.vstack([pose.to_world(close), picture.to_world(anywhere)])
        spots = spots[picture.contains(spots)]
        distance, part = tree.query(pose.to_frame(spots))
        targets = np.where(distance < cell, part + 1, 0)
        turn = random_motion(random, np.zeros(3), TURN, 0, slices).axes @ random_stretches(random, len(spots), slices)
        fault = random.choice(list(recipe.lookalikes), p=list(recipe.lookalikes.values()))
        if fault != "none":
            targets[:] = 0
        if fault == "flipped":
            turn *= 1 - 2.0 * np.unpackbits(np.uint8(random.integers(1, 8)))[-3:, None]
        elif fault == "scaled":
            turn *= random.choice(WRONG_SCALES)
        grey = gather([picture], placed(spots, pose.turned(turn)), overview.pattern * cell)
        if fault == "negative":
            grey = (sum(overview.grey.tissue_bytes) - grey.astype(int)).clip(0)
        return side_by_side(overview.grey.columns(grey, random)), targets

    network = train_network(
        one, len(examples), samples, recipe.hidden, random, len(parts) + 1, start.network if start else None
    )
    orientations = distinct([example.shape.pose.axes for example in examples])
    in_grids = distinct([example.shape.pose.axes @ example.scan.tilt for example in examples])
    locator = Locator(cell, parts, network, orientations, in_grids, overview, 1)
    scores = [locator.scored(pictures[id(example)][1], example.shape.pose)[0] for example in examples]
    return replace(locator, usual_score=max(float(np.median(scores)), 1e-6))


def _parts(examples: Sequence[Example], point_features: PointFeatures, cell: float, recipe: Recipe) -> np.ndarray:
    centre, places = point_features.centre, point_features.mean
    growth = cell * recipe.cells_per_radius / point_features.radius
    places = np.vstack([places, centre + growth * (places - centre)])
    shown = np.mean([example.scan.contains(example.shape.pose.to_world(places)) for example in examples], 0)
    return np.unique(np.round(places[shown >= min(0.5, np.median(shown))] / cell), axis=0) * cell


def _cell(examples: Sequence[Example], wanted: float) -> float:
    voxel = np.median([np.cbrt(example.scan.voxel_volume) for example in examples])
    field = np.median([np.cbrt(example.scan.voxels.size * example.scan.voxel_volume) for example in examples])
    return float(max(wanted, field / CELLS_PER_FIELD, LEAST_CELL_VOXELS * voxel))


def distinct(orientations: Sequence[np.ndarray]) -> np.ndarray:
    """A few of the orientations (3, 3), the most typical first, such that all the rest are close to one of them."""
    all_axes = np.array(orientations)
    close = np.einsum("aij,bij->ab", all_axes, all_axes) > 1 + 2 * np.cos(2 * TURN)
    chosen, left = [], np.ones(len(close), bool)
    while left.any():
        chosen.append((close & left).sum(1).argmax())
        left &= ~close[chosen[-1]]
    return all_axes[chosen]
