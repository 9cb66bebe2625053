"""What `--by` asks for: which rows are compared, and which of them may be shuffled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from ...core.phases import phase_of
from ...files.tables import parse_number

MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "unknown", "-", "?", "."}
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
    """(u,) ascending."""
    rows: np.ndarray
    """(u, n) True for the cases that make up each unit."""
    within: bool
    """Whether each subject is compared with itself; otherwise a subject is one unit."""
    notes: tuple[str, ...]

    @classmethod
    def of(cls, cases: Sequence[Case], column: str) -> "Design":
        column, texts = _cells(cases, column)
        groups, values = _coded(column, texts)
        subjects = np.unique([case.subject or case.id for case in cases], return_inverse=True)[1]
        notes = []

        def leave_out(rows: np.ndarray, why: str) -> None:
            if rows.any():
                values[rows] = np.nan
                notes.append(f"{rows.sum()} of {len(cases)} cases are left out of the comparison: {why}.")

        leave_out(np.isnan(values), f"they have no {column}")
        levels = np.array(
            [len(np.unique(values[(subjects == each) & ~np.isnan(values)])) for each in range(subjects.max() + 1)]
        )
        within = bool((levels > 1).sum() > (levels == 1).sum())
        if within:
            leave_out((levels[subjects] == 1) & ~np.isnan(values), f"their subject has only one {column}")
        elif groups:
            leave_out((levels[subjects] > 1) & ~np.isnan(values), f"their subject has more than one {column}")
        else:
            for each in np.flatnonzero(levels > 1):
                own = (subjects == each) & ~np.isnan(values)
                values[own] = values[own].mean()
        lone = [index for index in range(len(groups)) if len(set(subjects[values == index])) == 1]
        leave_out(np.isin(values, lone), "their group has only one subject")
        units = np.unique(np.c_[subjects, values][~np.isnan(values)], axis=0)
        present, indices = np.unique(units[:, 1], return_inverse=True)
        if len(present) < 2 or len(set(units[:, 0])) < FEWEST_SUBJECTS:
            raise InputError(
                f"--by {column}: a comparison needs at least {FEWEST_SUBJECTS} subjects and two different values, "
                "and a group needs two subjects"
            )
        rows = (subjects == units[:, :1]) & (values == units[:, 1:])
        names = tuple(groups[int(index)] for index in present) if groups else ()
        return cls(column, names, indices if groups else units[:, 1], units[:, 0], rows, within, tuple(notes))

    @property
    def subject_count(self) -> int:
        return len(set(self.subjects))

    @property
    def case_values(self) -> np.ndarray:
        """(n,) NaN for a case that is left out."""
        return np.where(self.rows.any(0), self.values @ self.rows, np.nan)

    def shuffles(self, count: int, random: np.random.Generator) -> np.ndarray:
        """(count, u) values that are as likely as the true ones if the column has no effect."""
        blocks = self.subjects if self.within else 0
        return self.values[np.argsort(blocks + random.random((count, len(self.values))), axis=1)]

    def unit_means(self, data: np.ndarray) -> np.ndarray:
        """(u, k) from the cases' data (n, k), with NaN for what was not seen."""
        known = ~np.isnan(data)
        with np.errstate(invalid="ignore"):
            return (self.rows @ np.where(known, data, 0)) / (self.rows @ known.astype(data.dtype))


def _cells(cases: Sequence[Case], wanted: str) -> tuple[str, list[str]]:
    """The column's name as the table spells it, and its cells."""
    rows = [{"side": case.side or "", "phase": phase_of(case)} | case.covariates for case in cases]
    columns = list(dict.fromkeys(column for row in rows for column, text in row.items() if text))
    column = next((column for column in columns if column.casefold() == wanted.strip().casefold()), None)
    if column is None:
        raise InputError(f"--by {wanted}: the cases have no such column; they have {', '.join(columns) or 'none'}")
    return column, [row.get(column, "").strip() for row in rows]


def _coded(column: str, texts: Sequence[str]) -> tuple[tuple[str, ...], np.ndarray]:
    """The groups, if any, and each cell as a group index or number; NaN where it is missing."""
    given = [text for text in texts if text.casefold() not in MISSING]
    numbers = {text: parse_number(text) for text in given}
    distinct, words = set(numbers.values()) - {None}, [text for text, number in numbers.items() if number is None]
    if len(distinct) > 2 and not words:
        return (), np.array([numbers.get(text) for text in texts], float)
    if len(distinct) > 5:
        raise InputError(f"--by {column}: holds numbers, but also {words[0]!r}; correct that cell or empty it")
    keys = {text: text.casefold() if number is None else f"{number:020.6f}" for text, number in numbers.items()}
    spelled = {keys[text]: text for text, _ in reversed(Counter(given).most_common())}
    order = sorted(spelled)
    values = [order.index(keys[text]) if text in keys else np.nan for text in texts]
    return tuple(spelled[key] for key in order), np.array(values, float)
