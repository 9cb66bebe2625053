"""Reading a column of the case table as its author meant it, or saying what is ambiguous."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from ...core.phases import phase_of
from ...core.spelling import is_missing, plain
from ...files.tables import NUMBER, parse_number

KINDS = ("groups", "numbers")
"""After a column's name and a colon, these settle what it holds."""
MISSING_OR_GROUP = {"nd", "nk", "nat", "blank", "empty", "error", "pending"}
"""Such as a normal diet, or a defect left empty. Among numbers, sexes or answers they can only mean missing."""
MISSING_CODE = re.compile(r"-?9+|-1|-?(777+|888+|99+[78])")
"""What statistics packages and questionnaires write for no answer."""
WITH_UNIT = re.compile(rf"(?P<number>{NUMBER.pattern})\s*(?P<unit>[^\d\s.,+-][^\s]*)")
SHORT_FORMS = {"male": "m", "female": "f", "yes": "y", "no": "n", "left": "l", "right": "r"}
MOST_CODES = 5
"""More distinct amounts than this, such as `61 kg`, are measurements and not the names of groups."""
FAR_SD = 3.5
"""From the nearest other value, in standard deviations of those."""
RARE_SHARE = 0.2
"""Of the cases: a value that fewer hold may be a slip."""


@dataclass(frozen=True)
class Column:
    name: str
    """As the table spells it."""
    groups: tuple[str, ...]
    """Empty for numbers."""
    values: np.ndarray
    """(n,) each case's group index or number; NaN where it is missing."""
    missing: tuple[str, ...] = ()
    """The cells that were taken for missing, other than empty ones."""


def read_column(
    cases: Sequence[Case], wanted: str, option: str, measures: Mapping[str, np.ndarray] | None = None
) -> Column:
    """One of the table's columns, or else of `measures`. `option` is what messages blame."""
    rows = [{"side": case.side or "", "phase": phase_of(case)} | case.covariates for case in cases]
    columns = list(dict.fromkeys(column for row in rows for column, text in row.items() if text))
    stem, _, ending = wanted.rpartition(":")
    kind = plain(ending) if plain(ending) in KINDS and not _named(wanted, columns) else None
    if name := _named(stem if kind else wanted, columns):
        try:
            return _coded(name, [row.get(name, "").strip() for row in rows], kind)
        except InputError as doubt:
            raise InputError(f"{option} {name}: {doubt}") from None
    if measures and (name := _named(wanted, list(measures))):
        return Column(name, (), measures[name].copy())
    also = f"; the measures are {', '.join(measures)}" if measures else ""
    raise InputError(
        f"{option} {wanted}: the cases have no such column; they have {', '.join(columns) or 'none'}{also}"
    )


def _named(wanted: str, columns: Sequence[str]) -> str | None:
    return wanted if wanted in columns else next((name for name in columns if plain(name) == plain(wanted)), None)


def _given(texts: Sequence[str]) -> list[str]:
    """The cells that are not missing."""
    signs = {"+", "-"} <= set(texts)
    given = [text for text in texts if not is_missing(text) or (signs and text == "-")]
    keys = set(map(plain, given)) - MISSING_OR_GROUP
    if keys and all(map(NUMBER.fullmatch, keys)):
        return [text for text in given if plain(text) in keys]
    if keys - {"none"} <= {*SHORT_FORMS, *SHORT_FORMS.values()} and len(keys - {"none"}) > 1:
        return [text for text in given if plain(text) in keys - {"none"}]
    return given


def _coded(name: str, texts: Sequence[str], kind: str | None) -> Column:
    given = _given(texts)
    missing = tuple(text for text in dict.fromkeys(texts) if text and text not in given)
    numbers = _numbers(given, kind)
    if words := [text for text in dict.fromkeys(given) if text not in numbers]:
        if kind != "groups" and (unclear := next(filter(NUMBER.fullmatch, words), None)):
            raise InputError(f"{unclear!r} could be either of two numbers; write it without the comma")
        if kind == "numbers" or (numbers and not kind):
            raise InputError(
                f"holds numbers, but also {words[0]!r}; correct that cell or empty it, "
                f"or write {name}:groups if each value names a group"
            )
    elif not kind and (stray := _stray([numbers[text] for text in given])) is not None:
        raise InputError(
            f"{stray:g} is unlike its other values, and may be a slip or stand for a missing one; correct or empty "
            f"such cells, or write {name}:numbers or {name}:groups if it is meant"
        )
    if kind == "numbers" or (not kind and len(set(numbers.values())) > 2):
        return Column(name, (), np.array([numbers.get(text) for text in texts], float), missing)
    spellings = set(map(plain, words))
    short = {long: letter for long, letter in SHORT_FORMS.items() if letter in spellings}
    keys = {text: (1, 0.0, short.get(plain(text), plain(text))) for text in words}
    keys |= {text: (0, number, "") for text, number in numbers.items()}
    commonest = {keys[text]: text for text, _ in reversed(Counter(given).most_common())}
    order = {key: index for index, key in enumerate(sorted(commonest))}
    values = np.array([order[keys[text]] if text in keys else np.nan for text in texts], float)
    return Column(name, tuple(commonest[key] for key in order), values, missing)


def _numbers(texts: Sequence[str], kind: str | None) -> dict[str, float]:
    """Of the cells that are numbers. Measurements may carry a unit, if it is always the same one."""
    amounts = {text: match for text in texts if (match := WITH_UNIT.fullmatch(text)) and not NUMBER.fullmatch(text)}
    if len({plain(match["unit"]) for match in amounts.values()}) > 1 or (
        len(amounts) <= MOST_CODES and kind != "numbers"
    ):
        amounts = {}
    parsed = {text: parse_number(amounts[text]["number"] if text in amounts else text) for text in texts}
    return {text: number for text, number in parsed.items() if number is not None}


def _stray(numbers: Sequence[float]) -> float | None:
    """A value that would turn two codes into a trend, or that looks like a code for no answer."""
    counts = Counter(numbers).most_common()
    if len(counts) < 3:
        return None
    few = max(RARE_SHARE * len(numbers), 1)
    if counts[1][1] > 1 and counts[2][1] == 1 and len(counts) - 2 <= few:
        return counts[2][0]
    for value, count in counts:
        # A common 9 is more likely a month or a dose.
        if MISSING_CODE.fullmatch(f"{value:g}") and (count <= few or abs(value) > 9):
            others = np.array([other for other, _ in counts if other != value])
            if abs(others - value).min() > FAR_SD * others.std() or value < 0 <= others.min():
                return value
    return None
