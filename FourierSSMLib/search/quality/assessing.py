"""From a result's quality metrics to what users are told."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from .calibration import Calibration
from .estimator import ESTIMATORS, Estimator, Estimators
from .metrics import Metrics
from .review import Review

LEAST_RECOGNITION = 0.25
"""Of the locator's usual score. With less, the networks cannot read the scan, or the anatomy is not there."""
MARGIN = 0.08
"""A structure is flagged when its expected Dice is this far below its usual one. Estimates are cautious: they fall
by about half of what the truth does."""
LEAST_DICE = 0.65
"""Or when it is below this, however weak the model: `ok` must not mean merely no worse than usual."""
MOST_OUTSIDE = 0.2
"""The share of a surface, beyond what the training scans leave out, that may lie outside the scan."""
UNLIKE_CONTRAST, UNLIKE_GLARE = 0.3, 2.0
"""Beyond these, the metrics of those names are worth a word."""

CAUSES = {
    **dict.fromkeys(("dissent", "gross_dissent"), "a second opinion disagrees"),
    "missed": "a second opinion finds more of it",
    "excess": "a second opinion finds less of it",
    **dict.fromkeys(("unsure", "edge_doubt", "edge_gap", "dullness"), "weak boundaries"),
    **dict.fromkeys(("blur", "incoherence"), "it follows no clear edge"),
    **dict.fromkeys(("drift", "oddness"), "unusual shape"),
    "size": "unusual size",
    "unrecognised": "hard to recognise",
    "outside": "partly outside the scan",
    "contrast": "unusual contrast",
}
"""For each of the estimators' terms."""
NOT_RECOGNISED = "the anatomy was not recognised, so the outline may be of something else"
CONTRAST = "the contrast is unlike the training scans'"
METAL = "there are very bright spots or streaks, as from metal"
BY_EDGES_ALONE = "this scan is unlike the training ones, so its expected Dice is a rough one from edges and shape"
UNTRIED = "the model was never tried on a subject that it had not seen, so its expected Dice is rough"


def assess(
    metrics: Metrics,
    calibration: Calibration,
    names: Sequence[str],
    learned_fit: bool,
    estimators: Estimators = ESTIMATORS,
    absent: Collection[int] = (),
    leniency: Sequence[float] = (),
) -> tuple[Review, np.ndarray]:
    """The review, and for each structure what turns the search's own standard deviations into millimetres.

    A scan that is unlike the training ones gets a note. Only evidence against the result itself gives a reason.
    `leniency` widens each structure's `MARGIN`.
    """
    readable = 1 - metrics["unrecognised"][0] >= LEAST_RECOGNITION
    blind = not readable and not learned_fit
    trained = estimators.full if estimators.full.applies(metrics) else estimators.unaided
    estimator = estimators.blind if blind else trained
    expected, usual = calibration.expected_dice(metrics, estimator), calibration.usual_dice
    reasons = [] if readable or blind else [NOT_RECOGNISED]
    for structure, name in enumerate(names):
        dice = expected[structure]
        if structure in absent:
            # Nothing in one scan tells an organ that was removed from one that was missed.
            reasons.append(f"{name}: not found, so it is reported as absent")
            expected[structure] = 0
        elif metrics["outside"][structure] > MOST_OUTSIDE:
            reasons.append(f"{name}: much of it lies outside the scan")
        elif usual is not None and dice < usual[structure] - MARGIN * (leniency[structure] if leniency else 1):
            cause = _cause(metrics, calibration, estimator, structure)
            reasons.append(f"{name}: expected Dice {dice:.2f} where {usual[structure]:.2f} is usual ({cause})")
        elif dice < LEAST_DICE:
            weak = "" if usual is None else " (the model is weak on it, so label more cases)"
            reasons.append(f"{name}: expected Dice only {dice:.2f}{weak}")
    notes = {
        BY_EDGES_ALONE: blind,
        CONTRAST: not blind and metrics["contrast"][0] > UNLIKE_CONTRAST,
        METAL: metrics["glare"][0] > UNLIKE_GLARE,
        UNTRIED: not calibration.trials,
    }
    by_name = dict(zip(names, expected.tolist(), strict=True))
    review = Review(
        tuple(reasons),
        by_name,
        tuple(note for note, holds in notes.items() if holds),
        metrics,
        tuple(names[one] for one in absent),
    )
    return review, calibration.error_scale(expected, trained)


def _cause(metrics: Metrics, calibration: Calibration, estimator: Estimator, structure: int) -> str:
    """What most sets a structure apart from its trials."""
    if not calibration.trials:
        return "by the unlabelled scans"
    usual, shares = estimator.parts(calibration.trials.metrics), Counter[str]()
    for term, part in estimator.parts(metrics).items():
        shares[CAUSES[term]] += part[structure] - np.median(usual[term][:, structure])
    return shares.most_common(1)[0][0]
