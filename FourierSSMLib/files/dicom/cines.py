"""Which stack of a study is its cine, going by place and time alone."""

from collections.abc import Mapping

import numpy as np

from .headers import PHASE_CLOCK, TRIGGER_CLOCKS
from .stack import SAME_AXES, Places, heights_of

FEWEST_CINE_SLICES = 3
"""Fewer give a view, and no volume."""
CYCLE_MS = (20.0, 2500.0)
"""From a cine's first trigger time to its last. A contrast agent's passage is taken at one delay, or lasts longer."""
BEYOND_MM = 1.0
"""A slice this far past a stack's end is no repeat of its last one."""


def sole_cine(stacks: Mapping[str, Places]) -> str | None:
    """The name of the one cine of several parallel slices, unless another could be meant or could belong to it."""
    moving = {name: places for name, places in stacks.items() if _may_be_cine(places)}
    names = [name for name, places in moving.items() if len(places) >= FEWEST_CINE_SLICES]
    if len(names) != 1:
        return None
    cine = moving.pop(names[0])
    if any(_continues(cine, other) for other in moving.values()):
        return None
    # Frames that are only counted may be any dynamic scan's. Single moving slices beside them speak for a cine.
    is_gated = _trigger_span_ms(cine) is not None or PHASE_CLOCK in cine[0][0].values
    return names[0] if is_gated or moving else None


def is_view_of(cine: Places, other: Places) -> bool:
    """Whether `other` is one moving slice of the same examination that crosses a cine's, as a long-axis view does."""
    ours, theirs = cine[0][0], other[0][0]
    return (
        len(cine) >= FEWEST_CINE_SLICES
        and len(other) == 1
        and _may_be_cine(cine)
        and _may_be_cine(other)
        and ours.text("StudyInstanceUID") == theirs.text("StudyInstanceUID")
        and bool(np.linalg.norm(np.cross(ours.normal, theirs.normal)) > SAME_AXES)
    )


def _may_be_cine(places: Places) -> bool:
    span = _trigger_span_ms(places)
    return max(map(len, places)) > 1 and (span is None or CYCLE_MS[0] <= span <= CYCLE_MS[1])


def _trigger_span_ms(places: Places) -> float | None:
    frames = max(places, key=len)
    keywords = [keyword for keyword in TRIGGER_CLOCKS if keyword in frames[0].values]
    return max((float(np.ptp([frame.number(keyword) for frame in frames])) for keyword in keywords), default=None)


def _continues(cine: Places, other: Places) -> bool:
    """Whether `other` is parallel to it and beyond an end, as when a slice was added under another name."""
    if np.linalg.norm(np.cross(cine[0][0].normal, other[0][0].normal)) > SAME_AXES:
        return False
    own, added = np.split(heights_of([place[0] for place in (*cine, *other)]), [len(cine)])
    return bool(added.min() < own.min() - BEYOND_MM or added.max() > own.max() + BEYOND_MM)
