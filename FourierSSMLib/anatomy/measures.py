"""What is measured on one case. Each column's name ends in its unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

REASON_COLUMN = "not_measured"


class NotMeasurable(Exception):
    """Raised with the reason, which users read beside the empty cell."""


@dataclass(frozen=True)
class Measures:
    values: dict[str, float | None] = field(default_factory=dict)
    """By column name, which ends in the unit."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each empty value is empty."""
    points: dict[str, np.ndarray] = field(default_factory=dict)
    """LPS points that a value was taken between: (2, 3) the ends of a length, or a centre and the end of its radius;
    (3, 3) an angle at the middle point; (4, 3) the angle between two lines."""

    @classmethod
    def of(cls, column: str, take: Callable[[], float]) -> "Measures":
        try:
            return cls({column: float(take())})
        except NotMeasurable as reason:
            return cls.missing([column], str(reason))

    @classmethod
    def missing(cls, columns: Sequence[str], reason: str) -> "Measures":
        return cls(dict.fromkeys(columns), dict.fromkeys(columns, reason))

    def __or__(self, other: "Measures") -> "Measures":
        return Measures(self.values | other.values, self.reasons | other.reasons, self.points | other.points)

    @property
    def row(self) -> dict[str, float | str | None]:
        """For a table: the values, then one cell that explains the empty ones."""
        columns_by_reason: dict[str, list[str]] = {}
        for column, reason in self.reasons.items():
            columns_by_reason.setdefault(reason, []).append(column)
        explained = "; ".join(f"{', '.join(columns)}: {reason}" for reason, columns in columns_by_reason.items())
        rounded = {column: None if value is None else round(value, 3) for column, value in self.values.items()}
        return {**rounded, REASON_COLUMN: explained}


@dataclass(frozen=True)
class Cycle:
    """What is measured over the frames of a 4D scan."""

    curves: dict[str, list[float | None]] = field(default_factory=dict)
    """Millilitres per frame, by the name of what holds them."""
    phases: dict[str, int] = field(default_factory=dict)
    """The frames that have a name, counted from 0. The first of them stands for the scan."""
    measures: Measures = field(default_factory=Measures)
