"""From quality metrics to Dice: logistic regressions that serve every anatomy.

`python -m benchmarks.quality_weights` fits them, inside the training tables of several anatomies.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from .metrics import Metrics

Term = Callable[[np.ndarray], np.ndarray]
NOISE_FLOOR = 0.03
"""Of a lost Dice. Below about this, a metric says more about the voxels' size than about the result."""
ORDINARY_UNRECOGNISED = 0.6
"""A locator that learned few scans recognises good new ones this much less."""
TELLING_CONTRASTS = (0.1, 0.4)
"""Good results lie below the first, and beyond the second it is no more telling."""
SHARPEST = -0.5
"""The dullness below which sharper edges are no more reassuring."""
WORST_SIZE = 6
"""Standard deviations, beyond which a size is no more telling."""


def _logged(values: np.ndarray) -> np.ndarray:
    return np.log(values + NOISE_FLOOR)


TERMS: dict[str, tuple[str, Term]] = {
    **{name: (name, _logged) for name in ("dissent", "missed", "excess", "unsure", "drift", "edge_doubt", "edge_gap")},
    **{name: (name, _logged) for name in ("blur", "incoherence", "oddness")},
    "gross_dissent": ("dissent", np.square),
    "unrecognised": ("unrecognised", lambda values: (values - ORDINARY_UNRECOGNISED).clip(0)),
    "dullness": ("dullness", lambda values: values.clip(SHARPEST)),
    "size": ("size", lambda values: values.clip(1, WORST_SIZE) - 1),
    "outside": ("outside", lambda values: values),
    "contrast": ("contrast", lambda values: values.clip(*TELLING_CONTRASTS) - TELLING_CONTRASTS[0]),
}
"""Each term's metric, and the curve that makes its effect on the log odds about linear."""


@dataclass(frozen=True)
class Estimator:
    intercept: float
    weights: Mapping[str, float]
    """By term. None is negative: no cause for doubt may ever reassure."""

    def applies(self, metrics: Metrics) -> bool:
        return all(TERMS[term][0] in metrics for term in self.weights)

    def parts(self, metrics: Metrics) -> dict[str, np.ndarray]:
        """What each term adds to `log_odds`."""
        return {term: weight * term_of(metrics, term) for term, weight in self.weights.items()}

    def log_odds(self, metrics: Metrics) -> np.ndarray:
        """Of 1 - Dice."""
        return self.intercept + np.sum(list(self.parts(metrics).values()), 0)


def term_of(metrics: Metrics, term: str) -> np.ndarray:
    metric, curve = TERMS[term]
    return curve(metrics[metric])


@dataclass(frozen=True)
class Estimators:
    full: Estimator
    unaided: Estimator
    """For a model that has no second opinion."""
    blind: Estimator
    """From edges and shape alone, for a search that needs no training, in a scan that the networks cannot read."""


ESTIMATORS = Estimators(
    full=Estimator(
        intercept=2.56,
        weights={
            "dissent": 0.33,
            "gross_dissent": 1.38,
            "missed": 0.43,
            "excess": 0.45,
            "dullness": 0.28,
            "drift": 0.59,
            "edge_doubt": 0.1,
            "unrecognised": 10.28,
            "size": 0.02,
            "outside": 2.86,
            "contrast": 0.19,
        },
    ),
    unaided=Estimator(
        intercept=0.94,
        weights={
            "unsure": 0.14,
            "drift": 0.93,
            "edge_doubt": 0.33,
            "unrecognised": 11.14,
            "size": 0.28,
            "outside": 3.35,
            "contrast": 2.56,
        },
    ),
    blind=Estimator(intercept=2.68, weights={"incoherence": 0.25, "oddness": 1.89, "size": 0.42, "outside": 6.93}),
)
