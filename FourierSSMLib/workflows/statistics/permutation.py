"""Permutation tests of many variables at once, with missing values, corrected by the largest statistic."""

from dataclasses import dataclass

import numpy as np

from .design import Design

SHUFFLES = 1999
LEVEL = 0.05
_CELLS_AT_ONCE = 2_000_000
_TIE = 1 - 1e-4


@dataclass(frozen=True)
class Outcome:
    p: float
    """Of all the variables together."""
    explained: float
    """The share of their weighted variance that goes with the column."""
    effect: np.ndarray
    """(k,) the second group minus the first; the highest minus the lowest of more; or the slope."""
    p_corrected: np.ndarray
    """(k,) controls the chance of any false positive among the variables (Westfall and Young's max-F)."""


def permutation_test(
    design: Design, data: np.ndarray, weights: np.ndarray, random: np.random.Generator, shuffles: int = SHUFFLES
) -> Outcome:
    """Whether `data` (u, k), with NaN for what was not seen, depends on the design's column."""
    values = np.vstack([design.values, design.shuffles(shuffles, random)]).astype(float)
    # Within subjects, a variable counts only for those that show it in every unit.
    same = (design.subjects[:, None] == design.subjects).astype(float)
    if design.within:
        average = same / same.sum(1, keepdims=True)
        data = np.where(same @ np.isnan(data) > 0, np.nan, data - average @ np.nan_to_num(data))
        values = values if design.groups else values - values @ average
    seen = ~np.isnan(data)
    counts = seen.sum(0)
    centred = np.where(seen, data - np.nansum(data, 0) / counts.clip(1), 0)
    total = np.square(centred).sum(0)
    varies = total > 1e-12 * (1 + np.nansum(np.square(data), 0))
    spread = np.where(varies, np.sqrt(total), np.inf)
    standard = (centred / spread).astype(np.float32)
    baselines = (seen / same.sum(1, keepdims=True)).sum(0) if design.within else 1
    freedom = (counts - baselines - max(len(design.groups) - 1, 1)).clip(0).astype(np.float32)
    variance_shares = weights * total / max(weights @ total, 1e-300)
    # Most variables share one pattern of missing values, and so their counts.
    patterns, pattern = np.unique(seen, axis=1, return_inverse=True)
    explain = _explained_by_groups if design.groups else _explained_by_trend
    overall: list[np.ndarray] = []
    largest: list[np.ndarray] = []
    for part in np.array_split(values, 1 + min(shuffles, len(values) * data.shape[1] // _CELLS_AT_ONCE)):
        shares = explain(part, standard, patterns.astype(np.float32), pattern.ravel()).clip(0, 1 - 1e-6)
        f = shares / (1 - shares) * freedom
        if not overall:
            observed = f[0]
        overall.append(shares @ variance_shares)
        largest.append(f.max(1))
    overalls, ranked = np.concatenate(overall), np.sort(np.concatenate(largest))
    return Outcome(
        float(np.mean(overalls >= overalls[0] * _TIE)),
        float(overalls[0]),
        _effect(values[0], bool(design.groups), centred, seen),
        (len(ranked) - np.searchsorted(ranked, observed * _TIE)) / len(ranked),
    )


def _explained_by_groups(values: np.ndarray, data: np.ndarray, patterns: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """(s, k): the between-group sum of squares of centred data, for each row of group indices (s, u)."""
    explained = np.zeros((len(values), data.shape[1]), np.float32)
    for group in np.unique(values[0]):
        members = (values == group).astype(np.float32)
        explained += np.square(members @ data) / (members @ patterns).clip(1)[:, pattern]
    return explained


def _explained_by_trend(values: np.ndarray, data: np.ndarray, patterns: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    values = ((values - values[0].mean()) / values[0].std()).astype(np.float32)
    spread = np.square(values) @ patterns - np.square(values @ patterns) / patterns.sum(0).clip(1)
    return np.square(values @ data) / np.where(spread > 1e-3, spread, np.inf)[:, pattern]


def _effect(values: np.ndarray, grouped: bool, centred: np.ndarray, seen: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", divide="ignore"):
        if not grouped:
            offsets = (values[:, None] - values @ seen / seen.sum(0)) * seen
            return (offsets * centred).sum(0) / np.square(offsets).sum(0)
        members = (values == np.unique(values)[:, None]).astype(float)
        means = members @ centred / (members @ seen)
    return means[1] - means[0] if len(means) == 2 else np.fmax.reduce(means) - np.fmin.reduce(means)
