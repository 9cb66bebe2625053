"""The rearrangements of subjects that are as likely as the true one if the column has no effect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product
from math import factorial, prod

import numpy as np

from .regression import NEGLIGIBLE, Regression

SHUFFLES = 1999


@dataclass(frozen=True)
class Shuffles:
    """The first is the true arrangement. Between subjects they change places; within them, changes change sign."""

    orders: np.ndarray | None
    """(s, m) whose residual each subject is given. None within subjects."""
    signs: np.ndarray
    """(s, m) 1 or -1."""
    exhaustive: bool
    """Whether these are all that there are."""
    floor: float
    """The smallest possible p: the share that ask the same question as the true one, such as two groups swapped."""

    @classmethod
    def between(cls, regression: Regression, count: int, random: np.random.Generator) -> "Shuffles":
        kinds = np.unique(np.c_[regression.tested, regression.nuisance], axis=0, return_inverse=True)[1].ravel()
        sizes, places = np.bincount(kinds).tolist(), np.arange(len(kinds))
        exhaustive = factorial(len(kinds)) // prod(map(factorial, sizes)) <= count + 1
        if exhaustive:
            by_kind = np.argsort(kinds, kind="stable")
            orders = np.array(list(_deals(by_kind.tolist(), sizes)))[:, by_kind.argsort()]
        else:
            orders = np.vstack([places, random.permuted(np.tile(places, (count, 1)), axis=1)])
        directions = regression.directions
        overlaps = np.square(directions.T @ directions[orders]).sum((1, 2))
        floor = float(np.mean(overlaps > directions.shape[1] - NEGLIGIBLE))
        return cls(orders, _random_signs(len(orders), len(kinds), random), exhaustive, floor)

    @classmethod
    def within(cls, subjects: int, count: int, random: np.random.Generator) -> "Shuffles":
        exhaustive = 2**subjects <= count + 1
        if exhaustive:
            signs = np.array(list(product((1, -1), repeat=subjects)), np.float32)
        else:
            signs = _random_signs(count + 1, subjects, random)
        return cls(None, signs, exhaustive, float(np.mean(np.ptp(signs, axis=1) == 0)))

    def __len__(self) -> int:
        return len(self.signs)

    def among(self, subjects: np.ndarray) -> "Shuffles":
        """For those in a mask. Following an order until it meets one of them keeps all arrangements equally likely."""
        if self.orders is None:
            return replace(self, signs=self.signs[:, subjects])
        orders = self.orders[:, subjects]
        rows, columns = np.nonzero(~subjects[orders])
        while rows.size:
            orders[rows, columns] = followed = self.orders[rows, orders[rows, columns]]
            rows, columns = rows[~subjects[followed]], columns[~subjects[followed]]
        return replace(self, orders=(subjects.cumsum() - 1)[orders], signs=self.signs[:, subjects])

    def applied(self, data: np.ndarray, some: slice) -> np.ndarray:
        """(m, s, k) from `data` (m, k)."""
        return data[:, None] * self.signs[some].T[..., None] if self.orders is None else data[self.orders[some].T]


def _random_signs(count: int, subjects: int, random: np.random.Generator) -> np.ndarray:
    return np.vstack([np.ones(subjects), random.choice((1, -1), (count - 1, subjects))], dtype=np.float32)


def _deals(subjects: Sequence[int], sizes: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Every way to deal the subjects into hands of these sizes, the order given first."""
    if not sizes:
        yield ()
        return
    for hand in combinations(subjects, sizes[0]):
        yield from (hand + rest for rest in _deals([each for each in subjects if each not in hand], sizes[1:]))
