"""Learning from unlabelled scans: segment them, learn from what can be trusted, and go round again."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..core.cases import Case
from ..core.progress import Progress, titled
from ..search.learned.examples import Example
from ..shapes.template import Template
from .drafts import LEAST_AGREEMENT, LEAST_DICE, Draft, drafted
from .learner import RECOGNITION_GAIN_OF_FEW, Learner
from .model import Model

MOST_SCANS = 40
"""Of the pool. More add time and memory faster than accuracy."""
FIRST_EFFORT, ROUND_EFFORT = 0.25, 0.2
"""Shares of the whole effort: before any draft, and for each round that is followed by another."""
LAST_EFFORT, LAST_EFFORT_OF_FEW = 0.75, 0.35
"""And for the last. A few labelled subjects are soon learned."""
BEST_SHARES = (0.3, 0.8, 0.9)
"""In each round, the share of the drafts that is trusted. A model confirms whatever it is taught, so it is first
taught only its surest work."""
NEAR_BEST = 0.03
"""So is a body whose expected Dice is so near to that of the first round's share."""
FEWEST_ROUNDS, SETTLED_SHARE = 2, 0.6
"""Of the pool. Once so much is trusted, further rounds only teach a model what it says already."""

log = logging.getLogger("FourierSSMLib")


def self_trained(
    learner: Learner, pool: Sequence[Case], earlier: Model | None, progress: Progress
) -> tuple[Model, list[Example], list[Draft]]:
    """A model, the model-labelled examples that it last learned from, and all that round's drafts of its anatomy.

    Rounds go on while they make more of the pool trusted. An `earlier` model that has had them needs only the last.
    """
    model = learner.model(FIRST_EFFORT / (2 if earlier else 1), earlier.learned if earlier else None, (), progress)
    shares, before = BEST_SHARES[-1:] if earlier and earlier.model_labelled_count else BEST_SHARES, -1.0
    last_effort = ROUND_EFFORT if len(shares) == 1 else LAST_EFFORT_OF_FEW if learner.has_few_subjects else LAST_EFFORT
    for number, best in enumerate(shares, 1):
        step = titled(progress, f"Unlabelled scans, round {number}")
        drafts, faults = drafted(_wary(model), pool, "Segmenting", step)
        recognised = [draft for draft in drafts if draft.is_recognised]
        trusted = trusted_structures(recognised, learner.template, best)
        share = trusted.mean(1).sum() / len(pool)
        is_last = number == len(shares) or (number >= FEWEST_ROUNDS and not before < share < SETTLED_SHARE)
        cases = [draft.scanned(model, own) for draft, own in zip(recognised, trusted, strict=True) if own.any()]
        examples, before = learner.examples_of(cases, step), share
        if is_last:
            model = learner.finishing(examples).model(last_effort, model.learned, examples, step)
            break
        model = learner.model(ROUND_EFFORT, model.learned, examples, step)
    for name, fault in faults.items():
        log.warning("Unlabelled case %s is left out: %s", name, fault)
    log.info("Learned from %d of %d unlabelled scans.", len(examples), len(pool))
    return model, examples, recognised


def _wary(model: Model) -> Model:
    """Half trained, it is like a model of few subjects, and keeps to the usual orientations as those do. A draft that
    lay upside down would teach it to expect that."""
    return replace(model, calibration=replace(model.calibration, recognition_gain=RECOGNITION_GAIN_OF_FEW))


def trusted_structures(drafts: Sequence[Draft], template: Template, share: float) -> np.ndarray:
    """(n, s). Joined structures go together, since each one's labels say where the others end."""
    together = np.equal.outer(template.bodies, template.bodies)
    if not drafts:
        return together[:0]
    means = together / together.sum(0)
    dice = np.array([draft.expected_dice for draft in drafts]) @ means
    agreement = 1 - np.array([draft.metrics["dissent"] for draft in drafts]) @ means
    least = np.minimum(np.quantile(dice, 1 - share, 0), np.quantile(dice, 1 - BEST_SHARES[0], 0) - NEAR_BEST)
    return (dice >= least) & (dice > LEAST_DICE) & (agreement > LEAST_AGREEMENT)
