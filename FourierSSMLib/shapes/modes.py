"""The leading modes of a covariance that is never formed, and how many of them to keep."""

from numbers import Integral, Real

import numpy as np
from scipy import linalg

from ..core.errors import InputError
from .space import ShapeSpace

Modes = int | float | str
"""A count, a share of the variance between 0 and 1, or "knee" for the corner of the L-curve."""

MOST_MODES = 600
"""A share or the knee is looked for among this many."""
NEGLIGIBLE_VARIANCE = 1e-9
"""Relative to the first mode's: below this, a mode is rounding error."""


def check_modes(modes: object) -> None:
    count = isinstance(modes, Integral) and not isinstance(modes, bool) and int(modes) >= 1
    share = isinstance(modes, Real) and not isinstance(modes, Integral) and 0 < float(modes) <= 1
    if not (count or share or modes in (None, "knee")):
        raise InputError(f"modes: {modes!r} is not a count of 1 or more, a share between 0 and 1, or 'knee'")


def modes_needed(modes: Modes) -> int:
    """How many modes must be known before `mode_count` can choose."""
    return int(modes) if isinstance(modes, Integral) else MOST_MODES


def mode_count(variances: np.ndarray, modes: Modes, total: float | None = None) -> int:
    """How many of these descending variances to keep. `total` is the whole variance, if they are only its start."""
    if isinstance(modes, Integral) or len(variances) < 2:
        return min(modes_needed(modes), len(variances))
    explained = np.cumsum(variances) / (total or variances.sum())
    if modes == "knee":
        return max(1, knee(np.sqrt(np.r_[1, 1 - explained].clip(0))))
    return min(int(np.searchsorted(explained, float(modes))) + 1, len(variances))


def knee(errors: np.ndarray) -> int:
    """The corner of an L-curve: the index at which it lies furthest below the line that joins its ends."""
    return int((np.linspace(errors[0], errors[-1], len(errors)) - errors).argmax())


def leading_modes(mean: np.ndarray, deviations: np.ndarray, count: int, random: np.random.Generator) -> ShapeSpace:
    """At most `count` eigenvectors of the sum of the outer products of `deviations` (k, p, d), as float32.

    A tall stack is first condensed by a randomised range finder (Halko, Martinsson and Tropp, 2011).
    """
    rows = deviations.reshape(len(deviations), -1)
    width = count + max(30, count // 4)
    if len(rows) > 2 * width:
        mixture = random.standard_normal((len(rows), width), np.float32)
        for _ in range(2):
            mixture = linalg.qr(rows @ (rows.T @ mixture), mode="economic", check_finite=False)[0]
        rows = mixture.T @ rows
    rows = rows.astype(float)
    variances, mixture = np.linalg.eigh(rows @ rows.T)
    variances, mixture = variances[::-1][:count], mixture[:, ::-1][:, :count]
    real = variances > NEGLIGIBLE_VARIANCE * variances[0]
    modes = rows.T @ (mixture[:, real] / np.sqrt(variances[real]))
    return ShapeSpace(mean, modes.astype(np.float32).reshape(*mean.shape, int(real.sum())), variances[real])
