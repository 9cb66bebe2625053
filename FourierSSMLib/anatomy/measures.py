"""What is measured on one case. Each column's name ends in its unit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

REASON_COLUMN, NOTE_COLUMN = "not_measured", "note"
DECIMALS, SIGNIFICANT_DIGITS = 3, 4
"""A table gives a value to these decimals, and one under 1 to these digits."""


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
    doubts: dict[str, str] = field(default_factory=dict)
    """Why each value that should be checked should be."""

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
        return Measures(
            self.values | other.values,
            self.reasons | other.reasons,
            self.points | other.points,
            self.doubts | other.doubts,
        )

    def doubting(self, doubts: Mapping[str, str]) -> "Measures":
        """With further doubts about those columns that have a value and no doubt yet."""
        valued = {column: doubt for column, doubt in doubts.items() if self.values.get(column) is not None}
        return replace(self, doubts=valued | self.doubts)

    def checked(self, plausible: Mapping[str, tuple[float, float]]) -> "Measures":
        """With a doubt about each value that lies outside its range."""
        return self.doubting(
            {
                column: f"{value:.4g} is outside the plausible {low:g} to {high:g}"
                for column, (low, high) in plausible.items()
                if (value := self.values.get(column)) is not None and not low <= value <= high
            }
        )

    @property
    def concerns(self) -> tuple[str, ...]:
        """The doubts as reasons for a review, each naming its measures."""
        return _explained(self.doubts)

    @property
    def row(self) -> dict[str, float | str | None]:
        """For a table: the values, then one cell that explains the empty ones."""
        values = {column: value and rounded(value) for column, value in self.values.items()}
        return {**values, REASON_COLUMN: "; ".join(_explained(self.reasons))}


def rounded(value: float) -> float:
    """As tables give it: a volume of a few nanolitres keeps its digits."""
    return round(value, DECIMALS) if abs(value) >= 1 else float(f"{value:.{SIGNIFICANT_DIGITS}g}")


def _explained(reasons: Mapping[str, str]) -> tuple[str, ...]:
    columns_by_reason: dict[str, list[str]] = {}
    for column, reason in reasons.items():
        columns_by_reason.setdefault(reason, []).append(column)
    return tuple(f"{', '.join(columns)}: {reason}" for reason, columns in columns_by_reason.items())


@dataclass(frozen=True)
class Cycle:
    """What is measured over the frames of a 4D scan."""

    curves: dict[str, list[float | None]] = field(default_factory=dict)
    """Millilitres per frame, by the name of what holds them."""
    phases: dict[str, int] = field(default_factory=dict)
    """The frames that have a name, counted from 0. The first of them stands for the scan."""
    measures: Measures = field(default_factory=Measures)
    notes: tuple[str, ...] = ()
    """What is worth knowing, but no cause for doubt."""
