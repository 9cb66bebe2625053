"""Freedman and Lane's permutation tests, with statistics that hold under unequal variances."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from .design import Design
from .regression import NEGLIGIBLE, Effects, Regression
from .shuffles import Shuffles

LEVEL = 0.05
_LEAST_SCALE = 0.02
"""Of the widest group's, so that a group of identical values does not divide by zero."""
_CELLS_AT_ONCE = 200_000
"""Of shuffled data: few enough to stay in the processor's cache."""
_TIE = 1 - 1e-4
"""Statistics this close are equal but for single precision."""


@dataclass(frozen=True)
class Overall:
    p: np.ndarray
    """(q,) of all the variables together, for each contrast, corrected for the contrasts."""
    explained: float
    """The share of their weighted variance, beyond the covariates', that goes with the column."""


def effects_of(design: Design, data: np.ndarray) -> Effects:
    """Of the cases' data (n, k), with NaN for what was not seen."""
    parts = [each.effects(own) for each, own in zip(design.regressions, design.responses(data), strict=True)]
    return Effects(*np.concatenate([[part.value, part.error, part.freedom] for part in parts], 1))


def corrected_p(design: Design, data: np.ndarray, shuffles: Shuffles) -> np.ndarray:
    """(q, k) controls the chance of any false positive among all contrasts and variables (Westfall and Young)."""
    observed, largest = [], np.zeros(len(shuffles))
    for regression, response in zip(design.regressions, design.responses(data), strict=True):
        residuals = regression.null_residuals(response)
        residuals /= np.linalg.norm(residuals, axis=0).clip(NEGLIGIBLE**4)
        scales = _scales(regression, residuals)
        observed.append(np.zeros((len(regression.contrasts), data.shape[1])))
        for part, own, columns in regression.by_pattern(response):
            fits = _fits(part, residuals[np.ix_(own, columns)], scales[own], shuffles.among(own))
            for some, (value, variance, freedom) in fits:
                scores = _normal_squares(np.square(value) / (variance + NEGLIGIBLE**2), freedom)
                scores[~part.estimable] = 0
                largest[some] = np.maximum(largest[some], scores.max((0, 2)))
                if some.start == 0:
                    observed[-1][:, columns] = scores[:, 0]
    return _share_reaching(np.vstack(observed), largest).clip(shuffles.floor)


def overall_test(design: Design, data: np.ndarray, weights: np.ndarray, shuffles: Shuffles) -> Overall:
    """The statistic is a contrast's weighted sum of squares over that of its standard errors."""
    ratios, left, total = [], 0.0, 0.0
    for regression, response in zip(design.regressions, design.responses(data), strict=True):
        own = ~np.isnan(response).all(1)
        ratios.append(np.zeros((len(regression.contrasts), len(shuffles))))
        if not own.any():
            continue
        scores, part = compressed(regression.null_residuals(response)[own], weights), regression.of(own)
        left, total = left + np.square(part.residuals(scores)).sum(), total + np.square(scores).sum()
        scores /= max(np.linalg.norm(scores), NEGLIGIBLE**4)
        for some, (value, variance, _) in _fits(part, scores, _scales(part, scores), shuffles.among(own)):
            ratios[-1][:, some] = np.square(value).sum(2) / (variance.sum(2) + NEGLIGIBLE**2) * part.estimable[:, None]
    every = np.vstack(ratios)
    p = _share_reaching(every[:, 0], every.max(0)).clip(shuffles.floor)
    return Overall(p, float(1 - left / total) if total else 0.0)


def compressed(data: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """At most as many columns as rows, with the same weighted distances between the rows."""
    weighted = data * np.sqrt(weights)
    return np.transpose(np.linalg.qr(weighted.T, mode="r"))


def _scales(regression: Regression, residuals: np.ndarray) -> np.ndarray:
    """(m, 1) how widely each subject's group scatters, over all the variables."""
    scatter = regression.scatter(residuals).mean(1, keepdims=True) + NEGLIGIBLE**4
    return np.sqrt(scatter / scatter.max()).clip(_LEAST_SCALE)


def _fits(
    regression: Regression, residuals: np.ndarray, scales: np.ndarray, shuffles: Shuffles
) -> Iterator[tuple[slice, list[np.ndarray]]]:
    """Some of the shuffles at a time, and `Regression.fit` for them, (q, s, k).

    Unbalanced groups need more, or a small group's null would be a large one's. The full model's residuals are
    shuffled, as by ter Braak, so that a true effect does not skew them; each takes the scale of the group it joins.
    """
    balanced = regression.is_balanced
    source = (residuals if balanced else regression.scaled_residuals(residuals) / scales).astype(np.float32)
    step = max(_CELLS_AT_ONCE // residuals.size, 1)
    for start in range(0, len(shuffles), step):
        some = slice(start, start + step)
        shuffled = shuffles.applied(source, some)
        if not balanced:
            # Reordering fixes the residuals' mean, which matters once scales differ; flipping signs lets it vary.
            shuffled += (shuffles.signs[some] - 1) @ source / len(source)
            shuffled *= scales[:, None].astype(np.float32)
            if start == 0:
                shuffled[:, 0] = residuals
        fit = regression.fit(shuffled.reshape(len(shuffled), -1))
        yield some, [each.reshape(-1, *shuffled.shape[1:]) for each in fit]


def _normal_squares(t_squares: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Wallace's z for Student's t, squared, so that statistics with different degrees of freedom compare."""
    return np.square((8 * freedom + 1) / (8 * freedom + 3)) * freedom * np.log1p(t_squares / freedom)


def _share_reaching(observed: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    return (len(shuffled) - np.searchsorted(np.sort(shuffled), observed * _TIE)) / len(shuffled)
