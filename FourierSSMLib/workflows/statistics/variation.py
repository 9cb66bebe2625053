"""The cohort's own modes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from ...shapes.missing import fill_unseen
from ...shapes.space import ShapeSpace
from ...shapes.template import Shape, Template
from .scores import MOST_MODES


@dataclass(frozen=True)
class CohortModes:
    pca: ShapeSpace
    coverage: np.ndarray
    """(p,) the share of the cases that showed each point."""
    standard: np.ndarray
    """(n, m) each case's scores in standard deviations; NaN for those that were left out."""

    @classmethod
    def of(cls, template: Template, shapes: Sequence[Shape], included: np.ndarray) -> "CohortModes":
        own = fill_unseen(template, list(compress(shapes, included)))
        points, coverage = np.array([shape.points for shape in own], float), np.mean([shape.seen for shape in own], 0)
        # How guesses differ is not how the cohort does.
        points[:, coverage == 0] = points[:, coverage == 0].mean(0)
        pca = ShapeSpace.from_shapes(points)
        leading = pca.truncate(MOST_MODES)
        standard = np.full((len(shapes), leading.rank), np.nan)
        standard[included] = [leading.coefficients(each) / np.sqrt(leading.variances) for each in points]
        return cls(pca, coverage, standard)

    def row(self, case: int) -> dict[str, float]:
        return {f"cohort_mode_{mode}_sd": round(score, 4) for mode, score in enumerate(self.standard[case], 1)}
