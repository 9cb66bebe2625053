"""Learning from unlabelled scans: segment them, learn from what can be trusted, and go round again."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..core.cases import Case
from ..core.progress import Progress, titled
from ..search.learned.examples import Example
from ..search.learned.preparing import prepared
from ..shapes.template import Template
from .drafts import Draft, drafted
from .learner import Learner
from .model import Model

MOST_SCANS = 40
"""Of the pool. More add time and memory faster than accuracy."""
FIRST_EFFORT, ROUND_EFFORT, LAST_EFFORT = 0.25, 0.2, 0.45
"""Shares of the whole effort: before any draft, for each round that may be followed by another, and for the last."""
KEPT_SHARES = (0.4, 0.65, 0.9)
"""In each round, the share of the recognised scans whose bodies are trusted, the best first."""
NEAR_BEST = 0.06
"""So is any body whose expected Dice is within this of the last of the first round's share."""
LEAST_AGREEMENT, LEAST_RECOGNITION = 0.5, 0.1
"""With less Dice against the second opinion, or less of the locator's usual score, a scan shows something else."""
LEAST_GAIN = 0.005
"""In the mean expected Dice from one round to the next. With less, the round is the last."""

log = logging.getLogger("FourierSSMLib")


@dataclass(frozen=True)
class Outcome:
    model: Model
    examples: Sequence[Example]
    """The model-labelled ones that it last learned from."""
    recognised: Sequence[Draft]
    """The last drafts of the scans that show its anatomy."""


def self_trained(learner: Learner, pool: Sequence[Case], earlier: Model | None, progress: Progress) -> Outcome:
    """An `earlier` model that has had its rounds needs only one more."""
    model = earlier or learner.model(FIRST_EFFORT, None, (), progress)
    shares, before = KEPT_SHARES[-1:] if earlier and earlier.model_labelled_count else KEPT_SHARES, 0.0
    if earlier:
        model = learner.model(ROUND_EFFORT / 2, earlier.learned, (), progress)
    for number, share in enumerate(shares, 1):
        step = titled(progress, f"Unlabelled scans, round {number}")
        drafts, faults = drafted(model, pool, "Segmenting", step)
        recognised = list(filter(is_recognised, drafts))
        expected = sum(draft.expected_dice.mean() for draft in recognised) / len(pool)
        is_last, before = number == len(shares) or expected < before + LEAST_GAIN, expected
        examples = _examples(learner, model, recognised, share, step)
        effort = LAST_EFFORT + ROUND_EFFORT * (len(shares) - number) if is_last else ROUND_EFFORT
        model = learner.model(effort, model.learned, examples, step)
        if is_last:
            break
    for name, fault in faults.items():
        log.warning("Unlabelled case %s is left out: %s", name, fault)
    log.info("Learned from %d of %d unlabelled scans, in %d rounds.", len(examples), len(pool), number)
    return Outcome(model, examples, recognised)


def is_recognised(draft: Draft) -> bool:
    agreement, recognition = 1 - draft.metrics["dissent"].min(), 1 - draft.metrics["unrecognised"][0]
    return bool(agreement > LEAST_AGREEMENT and recognition > LEAST_RECOGNITION)


def _examples(
    learner: Learner, model: Model, drafts: Sequence[Draft], share: float, progress: Progress
) -> list[Example]:
    if not drafts:
        return []
    pairs = zip(drafts, trusted_structures(drafts, learner.template, share), strict=True)
    cases = [draft.scanned(model, trusted) for draft, trusted in pairs if trusted.any()]
    effort = ROUND_EFFORT * learner.settings.effort
    return prepared(cases, learner.template, learner.viewpoint, effort, learner.random, progress) if cases else []


def trusted_structures(drafts: Sequence[Draft], template: Template, share: float) -> np.ndarray:
    """(n, s). Joined structures go together, since each one's labels say where the others end."""
    together = np.equal.outer(template.bodies, template.bodies)
    means = together / together.sum(0)
    dice = np.array([draft.expected_dice for draft in drafts]) @ means
    agreement = 1 - np.array([draft.metrics["dissent"] for draft in drafts]) @ means
    least = np.minimum(np.quantile(dice, 1 - share, 0), np.quantile(dice, 1 - KEPT_SHARES[0], 0) - NEAR_BEST)
    return (dice >= least) & (dice > 0) & (agreement > LEAST_AGREEMENT)
