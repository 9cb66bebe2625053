"""What `--by` and `--adjust` ask for: which rows are compared, and as what regression."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from .columns import Column, read_column
from .regression import NEGLIGIBLE, Regression
from .shuffles import Shuffles

FEWEST_SUBJECTS = 4


@dataclass(frozen=True)
class Design:
    """The rows of one subject that have the same value are averaged into one unit."""

    column: str
    groups: tuple[str, ...]
    """Empty for a trend with a number."""
    values: np.ndarray
    """(u,) each unit's group index or number."""
    subjects: np.ndarray
    """(u,) ascending from 0."""
    rows: np.ndarray
    """(u, n) True for the cases that make up each unit."""
    within: bool
    """Whether each subject is compared with itself; otherwise a subject is one unit."""
    adjusted: tuple[Column, ...]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        cases: Sequence[Case],
        by: str,
        adjust: Sequence[str] = (),
        measures: Mapping[str, np.ndarray] | None = None,
        others: Sequence[Case] = (),
    ) -> "Design":
        """`adjust` may also name any of `measures`, which hold a number or NaN per case.

        `others` are the table's rows that are not compared. What a column means must not depend on which those are.
        """

        def read(name: str, option: str, measures: Mapping[str, np.ndarray] | None = None) -> Column:
            whole = read_column([*cases, *others], name, option, measures)
            return replace(whole, values=whole.values[: len(cases)])

        column = read(by, "--by")
        adjusted = {each.name: each for each in (read(name, "--adjust", measures) for name in adjust)}
        subjects = np.unique([case.subject or case.id for case in cases], return_inverse=True)[1]
        values, within, notes = _comparable(column, list(adjusted.values()), subjects)
        units = np.unique(np.c_[subjects, values][~np.isnan(values)], axis=0)
        present, indices = np.unique(units[:, 1], return_inverse=True)
        if len(present) < 2 or len(set(units[:, 0])) < FEWEST_SUBJECTS:
            need = f"at least {FEWEST_SUBJECTS} subjects and two different values, and a group needs two subjects."
            raise InputError(" ".join([f"--by {column.name}: a comparison needs {need}", *notes]))
        rows = (subjects == units[:, :1]) & (values == units[:, 1:])
        groups = tuple(column.groups[int(index)] for index in present) if column.groups else ()
        owners = np.unique(units[:, 0], return_inverse=True)[1]
        kept = indices if groups else units[:, 1]
        design = cls(column.name, groups, kept, owners, rows, within, tuple(adjusted.values()), tuple(notes))
        design._check()
        return design

    def _check(self) -> None:
        shown = [~np.isnan(data[:, 0]) for data in self.responses(np.zeros((self.rows.shape[1], 1)))]
        told = [own.any() and each.of(own).estimable.all() for each, own in zip(self.regressions, shown, strict=True)]
        if any(told):
            return
        if self.adjusted:
            raise InputError(
                f"--adjust {' '.join(each.name for each in self.adjusted)}: leaves nothing of {self.column} to test; "
                f"either they determine it, or {self.subject_count} subjects are too few for so many values"
            )
        raise InputError(f"--by {self.column}: too few subjects share any two of its values, or differ in it")

    @property
    def subject_count(self) -> int:
        return int(self.subjects[-1]) + 1

    @property
    def group_sizes(self) -> dict[str, int]:
        """In subjects."""
        return {group: int(np.sum(self.values == index)) for index, group in enumerate(self.groups)}

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.groups)), 2))

    @property
    def contrasts(self) -> list[str]:
        """What each effect is."""
        return [f"{self.groups[b]} minus {self.groups[a]}" for a, b in self.pairs] or [f"per unit of {self.column}"]

    @property
    def case_values(self) -> np.ndarray:
        """(n,) NaN for a case that is left out."""
        return np.where(self.rows.any(0), self.values @ self.rows, np.nan)

    @cached_property
    def covariates(self) -> np.ndarray:
        """(u, c) standardised: a column for each number, and for each group of the others."""
        parts = [
            each.values[:, None] == np.arange(len(each.groups)) if each.groups else each.values[:, None]
            for each in self.adjusted
        ]
        means = self.unit_means(np.hstack([np.empty((self.rows.shape[1], 0)), *parts]))
        means = means[:, means.std(0) > NEGLIGIBLE * abs(means).max(0)]
        return (means - means.mean(0)) / means.std(0)

    @cached_property
    def regressions(self) -> list[Regression]:
        """Between subjects there is one. Within them, each contrast has its own, of the subjects' own changes."""
        alike, spread = np.zeros(self.subject_count, int), self.values.std()
        per_unit = np.array([[1 / spread]])
        if self.within:
            regressions = []
            for change, coding in self._changes:
                # What never changes within a subject leaves rounding error, which must not pass for a covariate.
                nuisance = (changes := change @ self.covariates) * (abs(changes) > NEGLIGIBLE)
                regressions.append(Regression(change @ coding[:, None] / spread, nuisance, per_unit, alike))
            return regressions
        nuisance = np.c_[np.ones(self.subject_count), self.covariates]
        if not self.groups:
            standard = (self.values - self.values.mean()) / spread
            return [Regression(standard[:, None], nuisance, per_unit, alike)]
        codes = np.eye(len(self.groups))
        contrasts = np.array([codes[b] - codes[a] for a, b in self.pairs])
        return [Regression(codes[self.values], nuisance, contrasts, self.values)]

    def responses(self, data: np.ndarray) -> list[np.ndarray]:
        """What each of `regressions` explains, (m, k), from the cases' data (n, k). NaN is what was not seen."""
        means = self.unit_means(data)
        if not self.within:
            return [means]
        gaps, known = np.isnan(means).astype(float), np.nan_to_num(means)
        return [
            np.where((abs(change) @ gaps == 0) & np.any(change, 1, keepdims=True), change @ known, np.nan)
            for change, _ in self._changes
        ]

    def shuffles(self, count: int, random: np.random.Generator) -> Shuffles:
        if self.within:
            return Shuffles.within(self.subject_count, count, random)
        return Shuffles.between(self.regressions[0], count, random)

    def unit_means(self, data: np.ndarray) -> np.ndarray:
        """(u, k) from the cases' data (n, k), with NaN for what was not seen."""
        known, rows = ~np.isnan(data), self.rows.astype(float)
        with np.errstate(invalid="ignore"):
            return (rows @ np.where(known, data, 0)) / (rows @ known.astype(float))

    @cached_property
    def _changes(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each contrast, (m, u) unit vectors that take each subject's change along it, and (u,) its coding."""
        owns = self.subjects == np.arange(self.subject_count)[:, None]
        codings = [(self.values == b, owns & np.isin(self.values, (a, b))) for a, b in self.pairs]
        changes = []
        for coding, used in codings or [(self.values, owns)]:
            coding = coding.astype(float)
            offsets = used * (coding - (used @ coding / used.sum(1).clip(1))[:, None])
            lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
            changes.append((offsets / np.where(lengths > 0, lengths, 1), coding))
        return changes


def _comparable(column: Column, adjusted: Sequence[Column], subjects: np.ndarray) -> tuple[np.ndarray, bool, list[str]]:
    """The column's values, NaN for cases that are left out; whether it varies within subjects; and what was done."""
    values, notes = column.values.copy(), []

    def leave_out(rows: np.ndarray, why: str) -> None:
        if count := np.sum(rows & ~np.isnan(values)):
            notes.append(f"{count} of {len(values)} cases are left out of the comparison: {why}.")
        values[rows] = np.nan

    def levels(of: np.ndarray) -> np.ndarray:
        """Each subject's count of different values."""
        distinct = np.unique(np.c_[subjects, of][~np.isnan(values)], axis=0)
        return np.bincount(distinct[:, 0].astype(int), minlength=subjects.max() + 1)

    values[np.isnan(values)] = 0
    for each in (column, *adjusted):
        spelled = f" ({', '.join(map(repr, each.missing))} taken for missing)" if each.missing else ""
        leave_out(np.isnan(each.values), f"they have no {each.name}{spelled}")
    counts = levels(values)
    within = bool((counts > 1).sum() > (counts == 1).sum())
    if within:
        leave_out(counts[subjects] == 1, f"their subject has only one {column.name}")
        if constant := [each.name for each in adjusted if levels(each.values).max() == 1]:
            notes.append(f"Each subject is compared with itself, which already allows for {', '.join(constant)}.")
    elif column.groups:
        leave_out(counts[subjects] > 1, f"their subject has more than one {column.name}")
    else:
        for subject in np.flatnonzero(counts > 1):
            own = (subjects == subject) & ~np.isnan(values)
            values[own] = values[own].mean()
    lone = {index: name for index, name in enumerate(column.groups) if len(set(subjects[values == index])) == 1}
    named = ", ".join(map(repr, list(lone.values())[:5])) + (", ..." if len(lone) > 5 else "")
    leave_out(np.isin(values, list(lone)), f"their group has only one subject ({named})")
    return values, within, notes
