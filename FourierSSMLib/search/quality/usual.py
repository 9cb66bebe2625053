"""Whether a result can be trusted, judged against the results that the training scans gave."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...geometry.mesh import unit
from .metrics import QualityMetrics
from .review import Review

NOT_RECOGNISED = "the anatomy was hard to recognise in this scan"
WEAK = "weak boundaries"
UNUSUAL = "unusual shape or size"
CONTRAST = "a contrast unlike the training scans"
METAL = "very bright spots or streaks, as from metal"
OUTSIDE = "much of it lies outside the scan"

WEIGHTS = ((NOT_RECOGNISED, 0.5), (WEAK, 1.1), (WEAK, 3.5), (UNUSUAL, 0.12), (CONTRAST, 4.0), (METAL, 0.3))
"""What each of `Calibration.departures` adds to the risk. A result is flagged when the risk reaches one."""
LEAST_RECOGNISED = 0.25
MOST_OUTSIDE = 0.2
"""The share of the surface, beyond what the training scans leave out, that may lie outside the scan."""


@dataclass(frozen=True)
class Calibration:
    """The metrics of the training scans' own results."""

    usual: QualityMetrics
    """Their medians, but for `profile`, which has a row for each kind of contrast among them."""
    error_per_deviation: float
    """What turns a fit's own standard deviations into millimetres of real error."""

    @classmethod
    def of(cls, trials: Sequence[QualityMetrics], error_per_deviation: float) -> "Calibration":
        profiles = np.array([metrics.profile for metrics in trials])
        kinds = np.unique(profiles @ profiles.T > 0.85, axis=0) @ profiles
        names = ("recognised", "edge_doubt", "expected_dice", "oddness", "outside")
        medians = {name: float(np.median([getattr(metrics, name) for metrics in trials])) for name in names}
        return cls(
            QualityMetrics(**medians, glare=max(metrics.glare for metrics in trials), profile=unit(kinds)),
            error_per_deviation,
        )

    def recognises(self, score: float) -> bool:
        """Whether a score from the locator could be that of the anatomy, in a scan like the training ones."""
        return score >= LEAST_RECOGNISED * self.usual.recognised

    def departures(self, metrics: QualityMetrics) -> np.ndarray:
        """How much worse than usual each sign is, in the order of `WEIGHTS`; zero where it is no worse."""
        usual = self.usual

        def excess(larger: float, smaller: float) -> float:
            return float(np.log((larger + 1e-6) / (smaller + 1e-6)))

        found = (
            excess(usual.recognised, metrics.recognised),
            excess(metrics.edge_doubt, usual.edge_doubt),
            usual.expected_dice - metrics.expected_dice,
            excess(metrics.oddness, usual.oddness),
            1 - (usual.profile @ metrics.profile).max(),
            excess(metrics.glare, 1.3 * usual.glare),
        )
        return np.nan_to_num(found, nan=1, posinf=10).clip(0)

    def review(self, metrics: QualityMetrics) -> Review:
        """Short of extremes no one sign is decisive, so they are summed. The reasons are those that weigh most."""
        risks = dict.fromkeys((reason for reason, _ in WEIGHTS), 0.0)
        for (reason, weight), departure in zip(WEIGHTS, self.departures(metrics), strict=True):
            risks[reason] += weight * departure
        if not self.recognises(metrics.recognised):
            risks[NOT_RECOGNISED] += 1
        reasons = [OUTSIDE] if metrics.outside > self.usual.outside + MOST_OUTSIDE else []
        if sum(risks.values()) >= 1:
            enough = min(0.3, max(risks.values()))
            reasons += sorted((reason for reason in risks if risks[reason] >= enough), key=lambda one: -risks[one])
        return Review(tuple(reasons))
