"""Least squares for many variables at once, with standard errors that hold under unequal variances."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import linalg, special

CONFIDENCE = 0.95
BALANCED_RATIO = 1.5
"""Between the sizes of groups: up to this, unequal variances do not upset a plain permutation of Welch's t."""
NEGLIGIBLE = 1e-8
"""Of quantities near 1: below this is rounding error."""


@dataclass(frozen=True)
class Effects:
    """Each is (q, k): by contrast and variable. NaN where the subjects that show a variable cannot tell."""

    value: np.ndarray
    error: np.ndarray
    """The standard error."""
    freedom: np.ndarray

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        margin = special.stdtrit(self.freedom, (1 + CONFIDENCE) / 2) * self.error
        return self.value - margin, self.value + margin

    @property
    def p(self) -> np.ndarray:
        """Two-sided, and not corrected."""
        return 2 * special.stdtr(self.freedom, -abs(self.value) / self.error.clip(np.finfo(np.float32).tiny))


@dataclass(frozen=True)
class Regression:
    """One row per subject. Variances are the HC2 sandwich's (MacKinnon and White), with Satterthwaite's degrees of
    freedom. Between groups and with no covariates, that is exactly Welch's t test.
    """

    tested: np.ndarray
    """(m, t)"""
    nuisance: np.ndarray
    """(m, c), of about unit size."""
    contrasts: np.ndarray
    """(q, t) the combinations of the tested coefficients that are asked for."""
    variance_groups: np.ndarray
    """(m,) the subjects that are expected to scatter alike share a number."""

    def by_pattern(self, data: np.ndarray) -> Iterator[tuple["Regression", np.ndarray, np.ndarray]]:
        """For each pattern of NaN in `data` (m, k): the regression of those it leaves, their mask, its columns."""
        seen = ~np.isnan(data)
        _, first, pattern = np.unique(np.packbits(seen, 0), True, True, axis=1)
        for number, own in enumerate(seen.T[first]):
            if own.any() and (part := self.of(own)).estimable.any():
                yield part, own, np.flatnonzero(pattern.ravel() == number)

    def of(self, subjects: np.ndarray) -> "Regression":
        if subjects.all():
            return self
        tested, nuisance, groups = self.tested[subjects], self.nuisance[subjects], self.variance_groups[subjects]
        return replace(self, tested=tested, nuisance=nuisance, variance_groups=groups)

    def effects(self, data: np.ndarray) -> Effects:
        found = np.full((3, len(self.contrasts), data.shape[1]), np.nan)
        for part, own, columns in self.by_pattern(data):
            # A variable that the nuisance determines then has no effect, rather than one of rounding error.
            value, variance, freedom = part.fit(part.null_residuals(data[np.ix_(own, columns)]))
            found[:, :, columns] = np.where(part.estimable[:, None], [value, np.sqrt(variance), freedom], np.nan)
        return Effects(*found)

    def fit(self, data: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each contrast's value, its variance and the degrees of freedom, (q, k), for complete data (m, k)."""
        weights, sandwich, pooling, first, second = (each.astype(data.dtype) for each in self._operators)
        squares = np.square(self.residuals(data))
        scatter = pooling @ squares + np.finfo(data.dtype).tiny ** 0.25
        freedom = np.square(first @ scatter) / (second @ np.square(scatter) + np.finfo(data.dtype).tiny)
        return weights @ data, sandwich @ squares, freedom.clip(1)

    def residuals(self, data: np.ndarray) -> np.ndarray:
        return _less_projection(data, self._basis)

    def scaled_residuals(self, data: np.ndarray) -> np.ndarray:
        """Widened by as much as fitting narrows them."""
        return self.residuals(data) / np.sqrt(self._slack)[:, None]

    def null_residuals(self, data: np.ndarray) -> np.ndarray:
        """What the nuisance leaves of `data` (m, k); 0 where that is NaN, or leaves only rounding error."""
        left = np.zeros(data.shape)
        for part, own, columns in self.by_pattern(data):
            cells = np.ix_(own, columns)
            left[cells] = _less_projection(data[cells], _span(part.nuisance))
        return left * (np.linalg.norm(left, axis=0) > NEGLIGIBLE * np.linalg.norm(np.nan_to_num(data), axis=0))

    def scatter(self, data: np.ndarray) -> np.ndarray:
        """(m, k) the variance about the fit, in each subject's variance group."""
        return self._members.T @ (self._operators[2] @ np.square(self.residuals(data)))

    @property
    def is_balanced(self) -> bool:
        sizes = self._members.sum(1)
        return bool(sizes.max() <= BALANCED_RATIO * sizes.min())

    @cached_property
    def directions(self) -> np.ndarray:
        """(m, r) orthonormal: what the tested columns add to the nuisance."""
        return _span(self._weights.T)

    @cached_property
    def estimable(self) -> np.ndarray:
        """(q,) False for a contrast that the nuisance hides, or that rests on a subject with no residual."""
        recovered = np.isclose(self._weights @ self._design, self._padded_contrasts, atol=NEGLIGIBLE**0.5).all(1)
        return recovered & (abs(self._weights) @ (self._slack <= NEGLIGIBLE) <= NEGLIGIBLE * abs(self._weights).sum(1))

    @cached_property
    def _design(self) -> np.ndarray:
        return np.c_[self.tested, self.nuisance]

    @cached_property
    def _padded_contrasts(self) -> np.ndarray:
        return np.c_[self.contrasts, np.zeros((len(self.contrasts), self.nuisance.shape[1]))]

    @cached_property
    def _weights(self) -> np.ndarray:
        return self._padded_contrasts @ np.linalg.pinv(self._design, NEGLIGIBLE)

    @cached_property
    def _basis(self) -> np.ndarray:
        return _span(self._design)

    @cached_property
    def _slack(self) -> np.ndarray:
        """One less each subject's leverage."""
        return (1 - np.square(self._basis).sum(1)).clip(NEGLIGIBLE)

    @cached_property
    def _members(self) -> np.ndarray:
        return (self.variance_groups == np.unique(self.variance_groups)[:, None]).astype(float)

    @cached_property
    def _operators(self) -> tuple[np.ndarray, ...]:
        """A variance is the quadratic form y'By, so its first two moments follow from B and the groups' scatter."""
        sandwich, members = np.square(self._weights) / self._slack, self._members
        first, second = np.zeros((2, len(sandwich), len(members)))
        for contrast, diagonal in enumerate(sandwich):
            form = self.residuals(self.residuals(np.diag(diagonal / max(diagonal.sum(), NEGLIGIBLE**4))).T)
            first[contrast], second[contrast] = members @ form.diagonal(), members @ np.square(form).sum(1)
        return self._weights, sandwich, members / (members @ self._slack)[:, None], first, second


def _span(columns: np.ndarray) -> np.ndarray:
    return linalg.orth(columns, NEGLIGIBLE) if columns.size else columns


def _less_projection(data: np.ndarray, basis: np.ndarray) -> np.ndarray:
    basis = basis.astype(data.dtype)
    return data - basis @ (basis.T @ data)
