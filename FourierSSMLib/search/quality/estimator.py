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
        intercept=2.41,
        weights={
            "dissent": 0.35,
            "gross_dissent": 1.3,
            "missed": 0.38,
            "excess": 0.36,
            "dullness": 0.19,
            "drift": 0.56,
            "edge_doubt": 0.2,
            "unrecognised": 8.64,
            "size": 0.23,
            "outside": 3.3,
            "contrast": 0.24,
        },
    ),
    unaided=Estimator(
        intercept=0.84,
        weights={
            "unsure": 0.32,
            "drift": 0.99,
            "edge_doubt": 0.07,
            "unrecognised": 9.95,
            "size": 0.3,
            "outside": 3.05,
            "contrast": 1.75,
        },
    ),
    blind=Estimator(intercept=6.74, weights={"blur": 0.83, "incoherence": 0.36, "oddness": 3.25, "outside": 6.59}),
)
