"""What one model's trials say about its results on new scans."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from .estimator import Estimator
from .metrics import Metrics
from .trials import Trials
from .usual import UsualLook

DICE_BOUNDS = (0.01, 0.995)
"""Keep log odds finite."""
FOUND_DICE = 0.5
"""A trial below this lost the structure, and says nothing of how closely labels can be matched."""
OFFSET_TRUST, OFFSET_PRIOR_TRIALS = 0.9, 2
"""The share of the understudies' offset that holds for the search itself, and the trials at which half of that does."""
USUAL_QUANTILE = 0.6
"""Of the trials' Dice: a little above the median, which an understudy's failures to find the anatomy pull down."""
RELIABLE_DICE = 0.8
FULL_TRAINING_GAIN = 0.1
"""Log odds by which the search, with more cases and longer training, beats its understudies."""
COVERED = 0.965
"""The share of sound trials' errors that two standard deviations hold, so that they hold 95 % of all results'."""
SOUND_WITHIN = 0.15
"""Of the usual Dice: a trial that scores less went wrong."""
NORMAL_MEDIAN = 0.674
"""Of the size of a normal error, in standard deviations."""
LOST_SHARE = 0.2
"""Of the trials. The mean counts the worst of them as no worse than the next: understudies get lost more often."""
ERROR_GROWTH = 0.25
"""The errors of a result that is expected to lose more Dice than usual grow as this power of the ratio."""
TURN_BAR = 1.7


@dataclass(frozen=True)
class Calibration:
    look: UsualLook
    trials: Trials | None
    """None if no subject could be held out, and in models of format 1."""
    untried_error_scale: float = 1
    """What turns the search's own standard deviations into millimetres where there are no trials."""
    untried_offset: float = 0
    """And what is then added to the estimator's log odds of lost Dice."""
    unlabelled_dice: np.ndarray | None = None
    """(n, s): the expected Dice of unlabelled scans, which stands in for the trials' where there are none."""
    recognition_gain: float = 1
    """A locator that learned few subjects scores them far above good new scans. This makes up for it."""

    @property
    def turn_bar(self) -> float:
        return turn_bar_for(self.recognition_gain)

    def expected_dice(self, metrics: Metrics, estimator: Estimator) -> np.ndarray:
        """(s,), allowing for how exactly each structure's labels could be matched in the trials."""
        offset = np.array([self.untried_offset])
        if self.trials:
            misses = np.ma.masked_where(
                self.trials.dice < FOUND_DICE,
                _log_odds(self.trials.dice) - self._estimated(self.trials.metrics, estimator),
            )
            trust = OFFSET_TRUST * misses.count(0) / (misses.count(0) + OFFSET_PRIOR_TRIALS)
            offset = trust * np.ma.filled(np.ma.median(misses, 0), 0)
        return expit(-self._estimated(metrics, estimator) - offset)

    def _estimated(self, metrics: Metrics, estimator: Estimator) -> np.ndarray:
        unrecognised = metrics["unrecognised"] - (self.recognition_gain - 1) * (1 - metrics["unrecognised"])
        return estimator.log_odds(metrics | {"unrecognised": unrecognised})

    @property
    def usual_dice(self) -> np.ndarray | None:
        """(s,) what a typical new scan scores."""
        return None if self._dice is None else np.quantile(self._dice, USUAL_QUANTILE, 0)

    @property
    def _dice(self) -> np.ndarray | None:
        return _improved(self.trials.dice) if self.trials else self.unlabelled_dice

    @property
    def reliable(self) -> tuple[int, ...]:
        """The structures that are usually found well."""
        return () if self.usual_dice is None else tuple(np.flatnonzero(self.usual_dice > RELIABLE_DICE).tolist())

    @property
    def mean_dice(self) -> np.ndarray | None:
        """(s,) what new scans score on average."""
        dice = self._dice
        return None if dice is None else np.maximum(dice, np.quantile(dice, LOST_SHARE, 0)).mean(0)

    @property
    def typical_error(self) -> np.ndarray:
        """(s,) the standard deviation of most errors, as a share of the stated one, which also covers gross ones."""
        if not self.trials:
            return np.ones(len(self.look.outside))
        median, covering = _sound_quantiles(self.trials.error_ratios, self.trials.dice, (0.5, COVERED))
        return np.minimum(median / NORMAL_MEDIAN / (covering / 2 + 1e-9), 1)

    def error_scale(self, expected: np.ndarray, estimator: Estimator) -> np.ndarray:
        """(s,): what turns the search's own standard deviations into millimetres, for a result of that Dice."""
        if not self.trials:
            return np.full(len(expected), self.untried_error_scale)
        ratios = self.trials.error_ratios / _growth(self.expected_dice(self.trials.metrics, estimator))[..., None]
        [covering] = _sound_quantiles(ratios, self.trials.dice, [COVERED])
        return covering / 2 * _growth(expected)


def turn_bar_for(recognition_gain: float) -> float:
    """`Detector.turn_bar`. To a locator of few subjects, new scans are strange any way up, so the usual ways win."""
    return TURN_BAR if recognition_gain > 1 else 0


def _sound_quantiles(ratios: np.ndarray, dice: np.ndarray, quantiles: Sequence[float]) -> np.ndarray:
    """(quantiles, s) of ratios (t, s, q), without the trials that went wrong: one of those would set them all."""
    sound = dice >= np.quantile(dice, USUAL_QUANTILE, 0) - SOUND_WITHIN
    return np.transpose([np.quantile(ratios[own, structure], quantiles) for structure, own in enumerate(sound.T)])


def _log_odds(dice: np.ndarray) -> np.ndarray:
    return -logit(dice.clip(*DICE_BOUNDS))


def _improved(dice: np.ndarray) -> np.ndarray:
    return expit(FULL_TRAINING_GAIN - _log_odds(dice))


def _growth(expected: np.ndarray) -> np.ndarray:
    return (1 - expected.clip(*DICE_BOUNDS)) ** ERROR_GROWTH
