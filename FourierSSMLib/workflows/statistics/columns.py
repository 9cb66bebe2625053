"""Reading a column of the case table as its author meant it, or saying what is ambiguous."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from ...core.phases import phase_of
from ...files.tables import NUMBER, parse_number

KINDS = ("groups", "numbers")
"""After a column's name and a colon, these settle what it holds."""
MISSING = re.compile(
    r"|na|nan|nat|nd|nk|null|unk(nown)?|undefined|missing(data|value)?|blank|empty|pending|tb[acd]|error|no(data|value)"
    r"|unavailable|not(available|applicable|assessed|done|given|known|measured|recorded|reported|specified|stated)"
)
"""Of a cell's letters and digits alone. `none` is not here: it is often a treatment."""
SPREADSHEET_ERROR = re.compile(r"#[^\W\d].*[!?]|#¡.*|#n[/.]?[^\W\d]{1,3}|#getting_data|err:\d+")
MISSING_CODE = re.compile(r"-?9+|-1|-?(777+|888+|99+[78])")
"""What statistics packages and questionnaires write for no answer."""
WITH_UNIT = re.compile(rf"(?P<number>{NUMBER.pattern})\s*(?P<unit>[^\d\s.,+-][^\s]*)")
SHORT_FORMS = {"male": "m", "female": "f", "yes": "y", "no": "n", "left": "l", "right": "r"}
MOST_CODES = 5
"""More distinct amounts than this, such as `61 kg`, are measurements and not the names of groups."""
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
    kind = _key(ending) if _key(ending) in KINDS and not _named(wanted, columns) else None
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


def with_one_spelling(cases: Sequence[Case]) -> list[Case]:
    """`P1` and `p1` are one subject, and likewise phases; rows whose subject is `?` are not."""
    subjects: dict[str, str] = {}
    phases: dict[str, str] = {}
    spelled = []
    for case in cases:
        subject = case.id if _is_missing(case.subject) else case.subject
        phase = None if not case.phase or _is_missing(case.phase) else phases.setdefault(_key(case.phase), case.phase)
        spelled.append(replace(case, subject=subjects.setdefault(_key(subject), subject), phase=phase))
    return spelled


def _key(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _named(wanted: str, columns: Sequence[str]) -> str | None:
    return wanted if wanted in columns else next((name for name in columns if _key(name) == _key(wanted)), None)


def _is_missing(text: str) -> bool:
    # A plus is a finding, as in `+` against `++`.
    return bool(MISSING.fullmatch(re.sub(r"[^\w+]|_", "", _key(text))) or SPREADSHEET_ERROR.fullmatch(_key(text)))


def _coded(name: str, texts: Sequence[str], kind: str | None) -> Column:
    signs = {"+", "-"} <= set(texts)
    given = [text for text in texts if not _is_missing(text) or (signs and text == "-")]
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
    spellings = set(map(_key, words))
    short = {long: letter for long, letter in SHORT_FORMS.items() if letter in spellings}
    keys = {text: (1, 0.0, short.get(_key(text), _key(text))) for text in words}
    keys |= {text: (0, number, "") for text, number in numbers.items()}
    commonest = {keys[text]: text for text, _ in reversed(Counter(given).most_common())}
    order = {key: index for index, key in enumerate(sorted(commonest))}
    values = np.array([order[keys[text]] if text in keys else np.nan for text in texts], float)
    return Column(name, tuple(commonest[key] for key in order), values, missing)


def _numbers(texts: Sequence[str], kind: str | None) -> dict[str, float]:
    """Of the cells that are numbers. Measurements may carry a unit, if it is always the same one."""
    amounts = {text: match for text in texts if (match := WITH_UNIT.fullmatch(text)) and not NUMBER.fullmatch(text)}
    if len({_key(match["unit"]) for match in amounts.values()}) > 1 or (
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
    few = RARE_SHARE * len(numbers)
    if counts[1][1] > 1 and counts[2][1] == 1 and len(counts) - 2 <= max(few, 1):
        return counts[2][0]
    for value, count in counts:
        if MISSING_CODE.fullmatch(f"{value:g}"):
            others = np.array([other for other, _ in counts if other != value])
            if abs(others - value).min() > 2 * others.std() + np.ptp(others) / 2 or (
                value < 0 <= min(others) and count < few
            ):
                return value
    return None
