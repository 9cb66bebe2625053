"""Body surface area from a case table's height and weight, and measures indexed to it."""

import math
import re
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..core.cases import Case
from ..core.spelling import is_missing, plain
from ..files.tables import parse_number
from .measures import REASON_COLUMN, NotMeasurable, rounded

BSA_COLUMN = "bsa_m2"
PER_BSA = "_per_m2"
"""Follows the column of the measure that is indexed."""
FORMULA = "Body surface area is Mosteller's: the square root of height (cm) times weight (kg) over 3600."
PLAUSIBLE_BMI = (7.0, 110.0)
"""Kilograms per square metre of height. Inches taken for centimetres, or exchanged columns, give far more."""
AGREEMENT = 0.02
"""Two figures for one person that differ by less than this share were only rounded differently."""
_AMOUNT = re.compile(r"(?P<number>[^a-z]+?)\s*(?P<unit>[a-z]*)")

Row = MutableMapping[str, Any]


@dataclass(frozen=True)
class _Quantity:
    name: str
    headers: str
    """A pattern for what tables call it."""
    units: Mapping[str, float | None]
    """Each one's size in the first. None where a decimal point may part two units, as in 5.11 for feet and inches."""
    assumed: tuple[str, ...]
    """The units of a bare number. At most one of them makes it plausible."""
    plausible: tuple[float, float]
    """From a premature infant to the largest adult."""

    def columns(self, case: Case) -> dict[str, str]:
        """Those that give it, each with the unit in its header."""
        pattern = rf"(patient|subject|body)?s?({self.headers})(in)??(?P<unit>{'|'.join(self.units)}|)s?"
        matches = {column: re.fullmatch(pattern, re.sub(r"[\W_]", "", plain(column))) for column in case.covariates}
        return {column: match["unit"] for column, match in matches.items() if match}

    def of(self, case: Case, relatives: Sequence[Case]) -> float:
        """In the first of `units`: from the case's own row, or else from the other rows of its subject."""
        if not any(map(self.columns, relatives)):
            raise NotMeasurable(f"the table has no {self.name} column")
        values = self._given(case) or [value for other in relatives for value in self._given(other)]
        if not values:
            raise NotMeasurable(f"no {self.name} is given")
        if not math.isclose(min(values), max(values), rel_tol=AGREEMENT):
            raise NotMeasurable(f"the {self.name}s that are given disagree")
        return values[0]

    def _given(self, case: Case) -> list[float]:
        cells = [(case.covariates[column], unit) for column, unit in self.columns(case).items()]
        return [self._read(cell, unit) for cell, unit in cells if not is_missing(cell)]

    def _read(self, cell: str, header_unit: str) -> float:
        amount = _AMOUNT.fullmatch(plain(cell))
        if not amount or (number := parse_number(amount["number"])) is None:
            raise NotMeasurable(f"the {self.name} is not a number")
        unit = amount["unit"].removesuffix("s") or header_unit
        sizes = [self.units.get(each) for each in ([unit] if unit else self.assumed)]
        if None in sizes:
            raise NotMeasurable(f"the {self.name} is in {unit}, not in {' or '.join(self.assumed)}")
        for size in filter(None, sizes):
            if self.plausible[0] <= number * size <= self.plausible[1]:
                return number * size
        raise NotMeasurable(f"a {self.name} of {number:g} {unit or ' or '.join(self.assumed)} is not plausible")


_HEIGHT = _Quantity(
    "height",
    "height|ht|stature|(?<=patient)size|(?<=body)length",
    dict.fromkeys(("cm", "centimetre", "centimeter"), 1.0)
    | dict.fromkeys(("m", "metre", "meter"), 100.0)
    | dict.fromkeys(("in", "inch", "inche"), 2.54)
    | {"mm": 0.1, "ft": None, "feet": None, "ftin": None},
    ("cm", "m"),
    (25, 260),
)
_WEIGHT = _Quantity(
    "weight",
    "weight|wt|(?<=body)mass",
    dict.fromkeys(("kg", "kilo", "kilogram"), 1.0)
    | dict.fromkeys(("lb", "pound"), 0.45359237)
    | {"g": 0.001, "gram": 0.001, "st": None, "stone": None},
    ("kg",),
    (0.3, 400),
)


def add_body_surface(rows: Sequence[Row], cases: Sequence[Case]) -> None:
    """Give each row that has not failed its area, or the reason for none, if the table has a height or a weight."""
    if not any(quantity.columns(case) for case in cases for quantity in (_HEIGHT, _WEIGHT)):
        return
    subjects: dict[str, list[Case]] = {}
    for case in cases:
        subjects.setdefault(case.subject or case.id, []).append(case)
    for row, case in zip(rows, cases, strict=True):
        if row["status"] == "failed":
            continue
        try:
            row[BSA_COLUMN] = rounded(_area_m2(case, subjects[case.subject or case.id]))
        except NotMeasurable as reason:
            row[BSA_COLUMN], why = None, f"{BSA_COLUMN}: {reason}, so nothing is indexed"
            row[REASON_COLUMN] = "; ".join(filter(None, [row.get(REASON_COLUMN), why]))


def add_indexed(rows: Sequence[Row], columns: Sequence[str]) -> None:
    """Divide those of `columns` that a row has by its area. The row may have been read from a file."""
    for row in (row for row in rows if BSA_COLUMN in row):
        for column in (column for column in columns if column in row):
            is_known = row[BSA_COLUMN] and row[column] not in (None, "")
            row[column + PER_BSA] = rounded(float(row[column]) / float(row[BSA_COLUMN])) if is_known else None


def _area_m2(case: Case, relatives: Sequence[Case]) -> float:
    """Mosteller's formula."""
    height_cm, weight_kg = _HEIGHT.of(case, relatives), _WEIGHT.of(case, relatives)
    if not PLAUSIBLE_BMI[0] <= weight_kg / (height_cm / 100) ** 2 <= PLAUSIBLE_BMI[1]:
        raise NotMeasurable(f"{height_cm:g} cm and {weight_kg:g} kg fit no one (put the units in the headers)")
    return math.sqrt(height_cm * weight_kg / 3600)
