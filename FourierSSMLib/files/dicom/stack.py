"""Where frames lie along a stack, and the gaps between them."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .headers import Frame

SAME_PLACE_PIXELS = 0.1
"""Headers round their positions, but no scanner's slices lie this close."""
SAME_AXES = 3e-3
"""Of a step's length: less than a pixel across a slice of the usual size."""
WIDEST_GAP_SLICES = 4.5
"""Three missing slices can be interpolated."""
NEIGHBOURING_GAPS = 3

Places = list[list[Frame]]
"""The frames at each position along a stack."""


def heights_of(frames: Sequence[Frame]) -> np.ndarray:
    """In millimetres along the first frame's normal."""
    return np.array([frame.origin for frame in frames]) @ frames[0].normal


def places_of(frames: Sequence[Frame]) -> Places:
    heights = heights_of(frames)
    order = np.argsort(heights, kind="stable")
    ends = np.flatnonzero(np.diff(heights[order]) > SAME_PLACE_PIXELS * frames[0].pixel_mm) + 1
    return [[frames[index] for index in place] for place in np.split(order, ends)]


def same_grid(one: Frame, other: Frame) -> bool:
    """Whether their pixels are alike in number, size and direction."""
    return one.header.shape == other.header.shape and np.abs(one.axes - other.axes).max() <= SAME_AXES * one.pixel_mm


def gaps_in_slices(slices: Sequence[Frame]) -> np.ndarray:
    """Each gap over the usual one beside it. A protocol may have thin slices at one joint and thick ones at another."""
    gaps = np.diff(heights_of(slices))
    sides = [(gaps[max(n - NEIGHBOURING_GAPS, 0) : n], gaps[n + 1 :][:NEIGHBOURING_GAPS]) for n in range(len(gaps))]
    usual = [max((sorted(side)[(len(side) - 1) // 2] for side in both if len(side)), default=np.inf) for both in sides]
    return gaps / usual


def split_where(slices: Sequence[Frame], breaks: np.ndarray) -> list[list[Frame]]:
    """`breaks` has a flag for each gap."""
    return [list(slices[start:end]) for start, end in pairwise([0, *np.flatnonzero(breaks) + 1, len(slices)])]
