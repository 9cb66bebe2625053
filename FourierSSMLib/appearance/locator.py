"""Finding the anatomy with no clicks: a network says which part of it a patch shows, and the patches vote."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from ..geometry.pose import Pose
from ..geometry.volume import Volume
from .examples import Example, random_motion, random_stretches
from .network import Batch, Network, train_network
from .patches import brightness, lattice, standardised
from .places import Places
from .view import GREY_HIGH, GREY_LOW, as_bytes, gather, resized, to_grey

CELLS_PER_RADIUS = 3.2
HIDDEN = (160, 80)
DRAW_POINTS = 150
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
"""The patch, in cells."""


@dataclass(frozen=True)
class Sighting:
    pose: Pose
    score: float
    """The share of the anatomy that is recognised where this pose puts it."""


def overview(scan: Volume, cell: float) -> Volume:
    """A whole scan, coarse and as bytes."""
    strides = np.maximum(1, (cell / 6 / scan.spacing).astype(int))
    first = (np.array(scan.voxels.shape) - 1) % strides // 2
    part = scan.cropped(tuple(slice(start, None) for start in first))
    thinned = Volume(part.voxels[:: strides[0], :: strides[1], :: strides[2]], part.affine * np.r_[strides, 1])
    small = resized(thinned, np.maximum(cell / 3.5, scan.spacing / 2))
    return as_bytes(to_grey(small, *np.percentile(small.voxels.reshape(-1)[::7], [1, 99])))


def _features(grey: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
    return np.hstack(standardised(brightness(grey, random)))


@dataclass(frozen=True)
class Locator:
    cell: float
    """Millimetres between the parts."""
    parts: np.ndarray
    """(c, 3) their centres in the frame. Class 0 of the network is "none of them"."""
    network: Network
    orientations: np.ndarray
    """(h, 3, 3) the axes that the training scans had, thinned out."""

    def _chances(self, picture: Volume, places: np.ndarray, axes: np.ndarray) -> np.ndarray:
        return self.network.probabilities(_features(gather(picture, places, axes, PATTERN * self.cell)))[:, 1:]

    def peaks(self, picture: Volume, axes: np.ndarray, count: int = 3) -> list[Sighting]:
        """The origins with the most votes, for one orientation. Their scores compare only with each other's."""
        sizes = np.array(picture.voxels.shape)
        steps = np.ceil(sizes * picture.spacing / (1.3 * self.cell)).astype(int)
        index = np.stack(np.meshgrid(*[(np.arange(n) + 0.5) / n for n in steps]), -1).reshape(-1, 3) * sizes - 0.5
        places = picture.to_world(index)
        parts, weights = [], []
        for start in range(0, len(places), 4096):
            chances = self._chances(picture, places[start : start + 4096], axes)
            parts.append(chances.argmax(1))
            weights.append(chances.max(1))
        best = np.argsort(-np.concatenate(weights))[:400]
        votes, weight = places[best] - self.parts[np.concatenate(parts)[best]] @ axes, np.concatenate(weights)[best]
        near = np.exp(-((votes[:, None] - votes) ** 2).sum(2) / (2 * self.cell**2))
        peaks = []
        for _ in range(count):
            support = near[(near @ weight).argmax()]
            score = float(support @ weight)
            peaks.append(Sighting(Pose(axes, (support * weight) @ votes / max(score, 1e-12)), score))
            weight = np.where(support > 0.01, 0, weight)
        return peaks

    def judged(self, picture: Volume, pose: Pose) -> tuple[float, Pose]:
        """A pose's score, and the better pose that the patches under it suggest."""
        places = pose.to_world(self.parts)
        shown = picture.contains(places)
        if shown.sum() < 4:
            return 0.0, pose
        gaps = ((self.parts[shown, None] - self.parts) ** 2).sum(2) / self.cell**2
        chances = self._chances(picture, places[shown], pose.axes)
        score = float((chances * (gaps < 3.5)).sum() / max(shown.sum(), 0.5 * len(shown)))
        near = chances * np.exp(-gaps / 12) + 1e-12
        return score, Pose.fit(near @ self.parts / near.sum(1)[:, None], places[shown], near.sum(1), pose.mirrored)


def train_locator(
    examples: Sequence[Example], places: Places, shifted: bool, samples: int, random: np.random.Generator
) -> Locator:
    cell = places.radius / CELLS_PER_RADIUS
    shown = np.mean([example.scan.contains(example.shape.pose.to_world(places.mean)) for example in examples], 0)
    parts = np.unique(np.round(places.mean[shown >= min(0.5, np.median(shown))] / cell), axis=0) * cell
    tree, pictures = KDTree(parts), [overview(example.scan, cell) for example in examples]

    def one(number: int) -> Batch:
        picture, pose = pictures[number], examples[number].shape.pose
        flat = shifted and examples[number].scan.thick_axis is not None
        close = parts[random.integers(len(parts), size=DRAW_POINTS)] + random.normal(0, 0.5 * cell, (DRAW_POINTS, 3))
        anywhere = random.uniform(-0.5, np.array(picture.voxels.shape) - 0.5, (DRAW_POINTS // 2, 3))
        spots = np.vstack([pose.to_world(close), picture.to_world(anywhere)])
        spots = spots[picture.contains(spots)]
        distance, part = tree.query(pose.to_frame(spots))
        targets = np.where(distance < cell, part + 1, 0)
        turn = random_motion(random, np.zeros(3), TURN, 0, flat).axes @ random_stretches(random, len(spots), flat)
        fault = random.choice(4, p=[0.76, 0.12, 0.06, 0.06])
        if fault:  # the right place mirrored or upside down, in negative or at another scale is not the anatomy
            targets[:] = 0
        if fault == 1:
            turn *= 1 - 2.0 * np.unpackbits(np.uint8(random.integers(1, 8)))[-3:, None]
        elif fault == 3:
            turn *= random.choice([0.45, 2.2])
        grey = gather(picture, spots, turn @ pose.axes, PATTERN * cell)
        if fault == 2:
            grey = (GREY_LOW + GREY_HIGH - grey.astype(int)).clip(0)
        return _features(grey, random), targets

    network = train_network(one, len(examples), samples, HIDDEN, random, len(parts) + 1)
    return Locator(cell, parts, network, distinct([example.shape.pose.axes for example in examples]))


def distinct(orientations: Sequence[np.ndarray]) -> np.ndarray:
    """A few of the orientations (3, 3), the most typical first, such that all the rest are close to one of them."""
    all_axes = np.array(orientations)
    close = np.einsum("aij,bij->ab", all_axes, all_axes) > 1 + 2 * np.cos(2 * TURN)
    chosen, left = [], np.ones(len(close), bool)
    while left.any():
        chosen.append((close & left).sum(1).argmax())
        left &= ~close[chosen[-1]]
    return all_axes[chosen]
