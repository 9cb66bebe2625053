"""The ends of a stack's structures through one beat. A base descends as its cavity empties, so two numbers place it
in every frame: where it is when the cavity is full, and how far it goes."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import softmax

from ..geometry.volume import Volume
from ..shapes.template import Template
from .ends import Ends, decisive, slice_areas
from .long_axis import ViewedEnds

SHORTENING, THIN_WALLED_SHORTENING, SHORTENING_SPREAD = 0.65, 1.0, 0.25
"""The share by which a ventricle shortens, over that by which the cavities narrow: 17 mm of 90 when that is 30 %.
The right one, whose wall is not modelled, pumps more by its length: 23 mm of 75."""
SHORTENINGS = np.linspace(0, 1.6, 33)
PLACES_PER_SLICE = 8
INDEPENDENT_FRAMES = 4
"""Neighbouring frames err alike, so a whole beat counts as this many."""
VIEW_SPREAD_MM, VIEW_WEIGHT = 6, 1.5
"""Of where one stretch of wall ends about the base's mean height, and how steeply that tells against others."""
NEIGHBOUR_SPREAD_MM = 9
"""Between the base that views have shown and the other ventricle's."""
TIP_SLACK_MM = 4
APICAL_WALL_MM = 10
TOLD = 1e3
"""The log odds of an end that the user has set."""
UPPER = 1


def narrowing(labels: Sequence[Volume], template: Template, axis: int) -> np.ndarray:
    """(n,): the share by which the cavities' width falls short of its greatest, on the slices that always show them."""
    cavities = np.array([False, *(not inner for inner in template.encloses)])
    areas = np.array([slice_areas(cavities[one.voxels], axis) for one in labels])
    always = np.flatnonzero(areas.min(0) > 0)
    total = areas[:, always[1:-1] if len(always) > 2 else always].sum(1)
    return 1 - np.sqrt((total + 1) / (total.max() + 1))


def bases(
    frames: Sequence[Ends],
    faces: np.ndarray,
    narrowed: np.ndarray,
    viewed: Sequence[ViewedEnds | None],
    told: Mapping[tuple[int, int], float],
    first: int,
) -> tuple[np.ndarray, np.ndarray]:
    """(n, s) heights of the upper ends: their means, and their `decisive` faces. NaN where one tapers.

    `told` gives the faces that the user has set, by frame and structure. `first` is the wall, which leads.
    """
    ties, step = frames[0].ties[:, UPPER], np.diff(frames[0].heights).mean()
    fulls = np.arange(faces[1], faces[-1] + 2 * step, step / PLACES_PER_SLICE) + step / PLACES_PER_SLICE / 2
    means, likeliest = np.full((2, len(frames), len(ties)), np.nan)
    leading = None
    for tie in dict.fromkeys([ties[first], *ties]):
        if not frames[0].blunt[tie, UPPER]:
            continue
        length = np.ptp(frames[int(narrowed.argmin())].likeliest[tie])
        tops = fulls[:, None] - np.multiply.outer(narrowed, SHORTENINGS * length)[:, None]
        evidence = sum(one.log_likelihoods(own)[tie, UPPER] for one, own in zip(frames, tops, strict=True))
        for seen, own in zip(viewed, tops, strict=True):
            if seen and ties[seen.wall] == tie:
                evidence = evidence - VIEW_WEIGHT * np.log1p(
                    np.square((own[..., None] - seen.tops) / VIEW_SPREAD_MM)
                ).sum(-1)
        evidence = evidence * min(1, INDEPENDENT_FRAMES / len(frames))
        usual = SHORTENING if tie == ties[first] else THIN_WALLED_SHORTENING
        evidence -= np.square((SHORTENINGS - usual) / SHORTENING_SPREAD) / 2
        if leading is not None:
            evidence -= np.square((fulls[:, None] - leading) / NEIGHBOUR_SPREAD_MM) / 2
        for (frame, structure), face in told.items():
            if ties[structure] == tie:
                evidence -= TOLD * (abs(tops[frame] - face) / step - 1 / PLACES_PER_SLICE).clip(0)
        weights = softmax(evidence)
        if leading is None and any(seen and len(seen.tops) for seen in viewed):
            leading = weights.sum(1) @ fulls
        nearest = abs(tops[..., None] - faces).argmin(-1).reshape(len(frames), -1)
        means[:, ties == tie] = (tops * weights).sum((1, 2))[:, None]
        likeliest[:, ties == tie] = decisive(
            faces, np.array([np.bincount(own, weights.ravel(), len(faces)) for own in nearest])
        )[:, None]
    return means, likeliest


def apices(ends: Ends, seen: ViewedEnds | None) -> np.ndarray:
    """(s,) the faces below which the views show that nothing is left of a wall or its cavity; NaN for the others."""
    lowest = np.full(len(ends.ties), np.nan)
    if seen and len(seen.tips):
        for structure, beyond in ((seen.cavity, 0), (seen.wall, APICAL_WALL_MM)):
            lowest[structure] = ends.faces[abs(ends.faces - (seen.tips.min() - TIP_SLACK_MM - beyond)).argmin()]
    return lowest
