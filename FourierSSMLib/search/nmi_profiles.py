"""Mean grey profiles along the surface's normals, which Lötjönen's search compares a scan with."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..geometry.mesh import Mesh
from ..geometry.volume import Volume
from ..shapes.template import Shape, Template

PROFILE_POINTS = 21
"""Samples along each profile: odd, so that the middle one lies on the surface."""
MOST_PROFILES = 2100
"""Points that get a profile, which bounds the search's time and the model's size."""
MOST_CASES = 50
"""Cases averaged, which bounds the time spent on reading scans."""
STEPS_ACROSS = 60
"""The structure of median volume, as a cube, is this many profile steps wide: a step is 1.1 mm for a heart."""
FEWEST_CASES = 2
"""A mean of fewer would be one subject's own image."""
SAME_CONTRAST = 0.25
"""The correlation of two scans' profiles below which they are of different kinds, such as CT and MRI."""
RANGE_SAMPLES, RANGE_PERCENTILES = 5000, (1, 99)
"""The grey range comes from at most this many values, for speed, and these percentiles, to pass over outliers."""


@dataclass(frozen=True)
class MeanProfiles:
    index: np.ndarray
    """(q,) the points that have a profile."""
    step: float
    """Millimetres between a profile's samples."""
    views: tuple[np.ndarray, ...]
    """For a case's first scan, its second and so on: (kinds of contrast, q, 21) grey values from 0 to 1.
    NaN where too few scans reached."""

    def offsets(self, template: Template, points: np.ndarray) -> np.ndarray:
        """(q, 21, 3): from each profile's point to its samples, in the frame of `points` (p, 3)."""
        along = self.step * (np.arange(PROFILE_POINTS) - PROFILE_POINTS // 2)
        return Mesh(points, template.faces).normals[self.index, None] * along[:, None]


def learn_profiles(template: Template, shapes: Sequence[Shape], scans: Sequence[tuple[Volume, ...]]) -> MeanProfiles:
    """Average the profiles of the training cases, view by view and contrast by contrast."""
    pictured = [(shape, views) for shape, views in zip(shapes, scans, strict=True) if views]
    pictured = pictured[:: len(pictured) // (MOST_CASES + 1) + 1]
    index = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(~template.cut_cap))[:MOST_PROFILES])
    volume = np.median([template.surface(shapes[0].points, n).volume for n in range(len(template.structures))])
    blank = MeanProfiles(index, float(np.cbrt(abs(volume)) / STEPS_ACROSS), ())
    views: list[list[np.ndarray]] = [[] for _ in range(max((len(views) for _, views in pictured), default=0))]
    for shape, case_scans in pictured:
        places = shape.pose.to_world(shape.points[index, None] + blank.offsets(template, shape.points))
        for view, scan in zip(views, case_scans, strict=False):
            usable = scan.contains(places) & shape.seen[index, None]
            if usable.any():
                grey = np.full(usable.shape, np.nan, np.float32)
                grey[usable] = scan.sample(places[usable])
                low, span = grey_range(grey[usable])
                view.append(((grey - low) / span).clip(0, 1))
    return MeanProfiles(index, blank.step, tuple(_means(view, len(index)) for view in views))


def grey_range(values: np.ndarray) -> tuple[float, float]:
    """The darkest value and the span to the brightest, leaving out the extreme hundredth of each."""
    low, high = np.percentile(values[:: len(values) // RANGE_SAMPLES + 1], RANGE_PERCENTILES)
    return float(low), float(high - low) or 1.0


def _means(cases: Sequence[np.ndarray], count: int) -> np.ndarray:
    means = np.zeros((0, count, PROFILE_POINTS), np.float16)
    if len(cases) < FEWEST_CASES:
        return means
    grey = np.array(cases)
    kinds = _contrasts(grey)
    shared = np.flatnonzero(np.bincount(kinds) >= FEWEST_CASES)
    groups = [grey[kinds == kind] for kind in shared] or [grey]
    counts = np.array([np.isfinite(group).sum(0) for group in groups])
    sums = np.array([np.nansum(group, 0) for group in groups])
    return (sums / np.where(counts >= FEWEST_CASES, counts, np.nan)).astype(np.float16)


def _contrasts(grey: np.ndarray) -> np.ndarray:
    """A cluster number for each case's profiles (n, q, 21)."""
    from scipy.cluster.hierarchy import fcluster, linkage

    flat = grey.reshape(len(grey), -1)
    known = np.isfinite(flat).astype(np.float32)
    centred = np.nan_to_num(flat - np.nanmean(flat, 1, keepdims=True))
    # Each pair is compared only where both scans reach.
    power = centred**2 @ known.T
    correlation = centred @ centred.T / np.sqrt(power * power.T + 1e-12)
    distances = (1 - correlation[np.triu_indices(len(grey), 1)]).clip(0)
    return fcluster(linkage(distances, "average"), 1 - SAME_CONTRAST, "distance")
