"""Where on a result to look first."""

from dataclasses import dataclass

import numpy as np

from ...model.result import Result

SMOOTHING_PASSES = 3
"""Of averaging each point with its neighbours, so that a doubtful patch counts for more than one odd point."""


@dataclass(frozen=True)
class DoubtfulPlace:
    position: np.ndarray
    """(3,) in LPS: a point of the fitted surface."""
    uncertainty_mm: float


def doubtful_places(result: Result) -> dict[str, DoubtfulPlace]:
    """By structure, where its surface is least certain. One that lies wholly beyond the scan has no such place.

    Only what the scan shows counts: what lies beyond it is always doubtful, but there is nothing to look at.
    """
    template, points = result.model.template, result.fitted_points
    shown = result.scan.contains(points) & result.shape.seen & ~template.cut_cap
    sums = np.column_stack([result.uncertainty * shown, shown]).astype(float)
    for _ in range(SMOOTHING_PASSES):
        sums = (sums + template.neighbours @ sums) * shown[:, None]
    places = {}
    for number, structure in enumerate(template.structures):
        members = template.members(number, with_cavities=True)
        if len(members := members[shown[members]]):
            worst = members[np.argmax(sums[members, 0] / sums[members, 1])]
            places[structure.name] = DoubtfulPlace(points[worst], float(result.uncertainty[worst]))
    return places
