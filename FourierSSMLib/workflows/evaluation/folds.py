"""Dividing cases into those to learn from and those to test on. A subject's rows always stay together."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError

FEWEST_SUBJECTS = 3
"""So that each fold has shapes that vary, with one left out."""


@dataclass(frozen=True)
class Fold:
    train: list[int]
    """Row numbers."""
    test: list[int]
    subjects: int
    """How many it learns from."""


def cross_validation(subjects: Sequence[str], count: int, random: np.random.Generator) -> list[Fold]:
    """`count` folds that test every row once; with as many folds as subjects or more, leave one subject out."""
    rank = _shuffled(subjects, random)
    total = len(set(subjects))
    if total < FEWEST_SUBJECTS:
        raise InputError(f"cross-validation needs at least {FEWEST_SUBJECTS} subjects, but the cases have {total}")
    if count < 2 or total - np.ceil(total / count) < FEWEST_SUBJECTS - 1:
        raise InputError(f"folds: with {count}, fewer than {FEWEST_SUBJECTS - 1} subjects are left to learn from")
    return [_fold(rank, rank % count != part, rank % count == part) for part in range(min(count, total))]


def smaller_trainings(subjects: Sequence[str], largest: float, random: np.random.Generator) -> list[list[Fold]]:
    """For a quarter and for half of the subjects, where that is fewer than `largest`, folds that test every row once.

    Two folds are enough for each size: either half of the subjects is tested by a model of the other half.
    """
    rank, total = _shuffled(subjects, random), len(set(subjects))
    sizes = sorted({max(total // part, FEWEST_SUBJECTS - 1) for part in (4, 2)})
    halves = rank % 2 == 0, rank % 2 == 1
    return [
        [_fold(rank, half & (rank < 2 * size), ~half) for half in halves]
        for size in sizes
        if size < largest and 2 * size <= total
    ]


def training_size(folds: Sequence[Fold]) -> float:
    return float(np.mean([fold.subjects for fold in folds]))


def by_subject(values: np.ndarray, subjects: Sequence[str]) -> np.ndarray:
    """Each subject's mean of `values` (rows, ...). A subject's rows are not independent, so tests use these."""
    members = np.unique(subjects)[:, None] == np.array(subjects)
    return np.tensordot(members / members.sum(1, keepdims=True), values, 1)


def _shuffled(subjects: Sequence[str], random: np.random.Generator) -> np.ndarray:
    """For each row, its subject's place in a random order."""
    names, number = np.unique(subjects, return_inverse=True)
    return random.permutation(len(names))[number]


def _fold(rank: np.ndarray, train: np.ndarray, test: np.ndarray) -> Fold:
    return Fold(np.flatnonzero(train).tolist(), np.flatnonzero(test).tolist(), len(np.unique(rank[train])))
