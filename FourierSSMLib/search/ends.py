"""Where along a stack of slices each structure ends, and labels that end there."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from ..geometry.pose import Pose
from ..geometry.resampling import interpolated
from ..geometry.tidying import bounds
from ..geometry.volume import Volume, indices_in
from ..shapes.template import Template

OUTWARDS = np.array([-1, 1])
"""Along the frame's z, at the lower and the upper end."""
CLASSIFIER_WEIGHT, AREA_WEIGHT, EVEN_AREA = 0.8, 3.0, 0.72
"""A slice's log odds of lying within an end: from the end classifier, and from the voxel passes' area there as a
share of the usual one. Chosen on held-out training hearts."""
DECISIVE = 0.7
"""Below this probability, half a slice is a better guess than all or none of it."""
BLUNT = 0.7
"""An end whose last slice usually has this share of the area of the one before is cut across, as by a valve."""
SURE_QUANTILE = 0.8
"""Of the probabilities over the next slice's labels: those of the voxels that would be the structure's if any were."""
BORROWED = 0.03
"""How much the next slice's labels count where a slice must be filled: they decide only if its own voxels cannot."""
WHOLE = 0.97
"""A slice with this share of its thickness within an end is labelled whole, and one with the rest not at all."""


def slice_heights(scan: Volume, pose: Pose, axis: int) -> np.ndarray:
    """Of each slice across an array axis, where the frame's z meets it."""
    origin, step = scan.to_index(np.array([pose.origin, pose.origin + pose.axes[2]]))[:, axis]
    return (np.arange(scan.voxels.shape[axis]) - origin) / (step - origin)


def slice_areas(voxels: np.ndarray, axis: int) -> np.ndarray:
    return np.moveaxis(voxels, axis, 0).sum((1, 2), dtype=float)


@dataclass(frozen=True)
class Ends:
    """What one scan says of where its structures end."""

    heights: np.ndarray
    """(k,) of its slices along the frame's z, rising."""
    within: np.ndarray
    """(s, 2, k): the log odds that each slice lies within each shell's lower and upper end."""
    blunt: np.ndarray
    """(s, 2)"""
    ties: np.ndarray
    """(s, 2): ends with the same number go together."""

    @classmethod
    def weighed(
        cls, heights: np.ndarray, log_odds: np.ndarray, areas: np.ndarray, tapers: np.ndarray, ties: np.ndarray
    ) -> "Ends":
        """From an end classifier's `log_odds` (s, 2, k), and each structure's expected `areas` (s, k)."""
        padded = np.pad(areas, ((0, 0), (1, 1)))
        inner = np.stack([padded[:, 2:], padded[:, :-2]], 1)
        shares = areas[:, None] / np.maximum(tapers[..., None] * inner, 1)
        # Where a structure tapers, a small area is no sign of anything.
        blunt = tapers > BLUNT
        shares = np.where(blunt[..., None], shares, 1)
        within = CLASSIFIER_WEIGHT * log_odds + AREA_WEIGHT * (shares.clip(0, 1) - EVEN_AREA)
        # Each end is judged only on its own side of the shell's middle.
        middles = areas @ heights / (areas.sum(1) + 1e-9)
        within = np.where(OUTWARDS[:, None] * (heights - middles[:, None, None]) > 0, within, AREA_WEIGHT)
        # A cavity goes on beyond its wall's end, and so does not count against it.
        tied = (ties[:, None] == ties)[..., None]
        return cls(heights, np.where(tied, within, np.inf).min(1), blunt, ties)

    @property
    def faces(self) -> np.ndarray:
        """(k + 1,) the heights at which an end may lie."""
        step = np.diff(self.heights).mean()
        return np.r_[self.heights - step / 2, self.heights[-1] + step / 2]

    def log_likelihoods(self, ends: np.ndarray) -> np.ndarray:
        """(s, 2, ...) of each end's lying at each of some heights (...)."""
        holds = np.multiply.outer(OUTWARDS, ends[..., None] - self.heights) > 0
        return np.einsum("sbk,b...k->sb...", self.within, holds)

    @property
    def likeliest(self) -> np.ndarray:
        """(s, 2) heights."""
        return self.faces[self.log_likelihoods(self.faces).argmax(2)]

    @property
    def decided(self) -> np.ndarray:
        return decisive(self.faces, softmax(self.log_likelihoods(self.faces), 2))


def decisive(faces: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The likeliest of some faces, by the last axis; NaN if it is in doubt, and so left to the voxels."""
    return np.where(probabilities.max(-1) > DECISIVE, faces[probabilities.argmax(-1)], np.nan)


def ended(
    labels: Volume,
    maps: Sequence[Volume],
    template: Template,
    pose: Pose,
    axis: int,
    ends: np.ndarray,
    filled: np.ndarray,
) -> Volume:
    """Labels in which each shell stops at its `ends` (s, 2): heights along the frame's z, or NaN to leave one alone.

    An end that is to be `filled` (s, 2) also reaches that far, at full width. Where it lies within a slice, that share
    of the slice's area is kept. `maps` are the probabilities of background and of each structure, if there are any.
    """
    if not labels.voxels.any():
        return labels
    window = list(labels.window(maps[0].corners, 0) if maps else bounds(labels.voxels))
    window[axis] = slice(0, labels.voxels.shape[axis])
    whole = labels.with_voxels(labels.voxels.copy())
    part = whole.cropped(tuple(window))
    stack, heights = np.moveaxis(part.voxels, axis, 0), slice_heights(part, pose, axis)
    step = abs(heights[1] - heights[0]) if len(heights) > 1 else labels.spacing[axis]
    wanted = [
        (structure, end)
        for structure in template.outermost_first
        for end in np.flatnonzero(~np.isnan(ends[structure]))
        if template.membership[structure][stack].any()
    ]
    shells = {structure: _shell(maps, template, structure, part, axis) for structure in dict(wanted)}
    shares = (OUTWARDS[:, None] * (ends[..., None] - heights) / step + 0.5).clip(0, 1)
    for structure, end in (pair for pair in wanted if filled[pair]):
        within, order = template.membership[structure], np.argsort(OUTWARDS[end] * heights)
        order = order[slice_areas(within[stack], 0)[order].argmax() :]
        order = order[shares[structure, end, order] > 1 - WHOLE]
        # The last two, and all from the last that has labels, which may be only part of one.
        first = min(len(order) - 2, int(np.count_nonzero(slice_areas(within[stack], 0)[order])) - 1)
        for inner, number in pairwise(order[max(first - 1, 0) :]):
            free = np.isin(stack[number], [0, *(wall + 1 for wall in template.walls_of(structure))])
            stack[number][free & _filling(shells[structure][number], within[stack[inner]])] = structure + 1
    for structure, end in wanted:
        walls = template.walls_of(structure)
        # A cavity that ends with its wall is cut with it.
        if not any(ends[wall, end] == ends[structure, end] for wall in walls):
            for number in np.flatnonzero(shares[structure, end] < WHOLE):
                mask = template.membership[structure][stack[number]]
                kept = _kept(mask, shells[structure][number], shares[structure, end, number])
                stack[number][mask & ~kept] = walls[-1] + 1 if walls else 0
    return whole


def _shell(maps: Sequence[Volume], template: Template, structure: int, grid: Volume, axis: int) -> np.ndarray:
    """By slice, the probability of lying within a structure's shell: nothing if that is not known."""
    known = (
        interpolated(template.shell_probability(maps, structure), grid).voxels if maps else np.zeros(grid.voxels.shape)
    )
    return np.moveaxis(known, axis, 0)


def spanning(
    template: Template, points: np.ndarray, pose: Pose, labels: Volume, axis: int, moved: np.ndarray | bool = True
) -> np.ndarray:
    """A fit's points with each shell stretched along z, so that its `moved` ends (s, 2) are those of its labels."""
    points, half = points.copy(), labels.spacing[axis] / 2
    for structure, moves in enumerate(np.broadcast_to(moved, (len(template.structures), 2))):
        index = indices_in(template.filled(labels.voxels, structure)) if moves.any() else np.empty((0, 3))
        if len(index):
            heights, own = pose.to_frame(labels.to_world(index))[:, 2], template.owner == structure
            before = points[own, 2].min(), points[own, 2].max()
            after = np.where(moves, (heights.min() - half, heights.max() + half), before)
            points[own, 2] = np.interp(points[own, 2], before, after)
    return points


def _filling(probabilities: np.ndarray, before: np.ndarray) -> np.ndarray:
    """A slice's voxels, given that the structure is on it. `before` is its mask on the slice before."""
    if not before.any():
        return before
    return (probabilities + BORROWED * before) / (np.quantile(probabilities[before], SURE_QUANTILE) + BORROWED) > 0.5


def _kept(mask: np.ndarray, probabilities: np.ndarray, share: float) -> np.ndarray:
    """That share of a slice's mask, as a tilted end would leave it: on the side where it is likeliest."""
    if share <= 1 - WHOLE or not mask.any():
        return np.zeros_like(mask)
    index, kept = np.argwhere(mask), np.zeros_like(mask)
    along = index @ ((probabilities[mask] - probabilities[mask].mean()) @ index)
    kept[tuple(index[np.argsort(-along, kind="stable")[: round(share * len(index))]].T)] = True
    return kept
