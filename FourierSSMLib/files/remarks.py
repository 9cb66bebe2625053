"""The rows of a case table that are no cases: totals and other summaries, footnotes, and a row of units."""

import math
import re
from collections.abc import Collection

from .tables import KNOWN_COLUMN, Rows, parse_number

_STATISTIC = (
    r"(grand |sub-?)?total[se]?|sum|overall|count|mean|average|avg|median|min(imum)?|max(imum)?|range|iqr|variance|"
    r"s\.?d|s\.?e\.?m?|st(andard|d)?\.? ?(dev(iation)?|error)|std|summe|gesamt(ergebnis|summe)?|mittelwert|anzahl|"
    r"somme|moyenne|[ée]cart[ -]type|suma|media|promedio|totaal|gemiddelde|итого|合计|总计|合計|平均"
)
SUMMARY = re.compile(rf"({_STATISTIC})(?![\w-]|\s*\d+$).*|.+ (total|average|mean|count)|n(\s*[=:(].*)?", re.I | re.S)
"""Such as "Mean (SD)", "control Total" and "n = 12", but not an id such as "SD-01" or "Max 2"."""
FOOTNOTE = re.compile(r"[*†‡§¹²³].*|#\D.*|(notes?|source|abbreviations|legend|nb)\s*:.*|notes?", re.I | re.S)
SENTENCE = re.compile(r"\S+\s+\S+\s+\S.*|.+[:=].+|[\W_]+", re.S)
"""Three words, a definition, or a ruled line."""
UNIT = re.compile(r"[(\[].*[)\]]|units?:?|-*", re.I)
"""What a row of units has under `id`."""
AGREEMENT = 1e-3
"""How nearly a figure must equal its column's sum or mean, as a share of it: it may have been rounded."""


def remarks_among(rows: Rows, with_files: Collection[int]) -> list[int]:
    """A row that names a file is always a case, and so is one that gives no sign of being anything else."""
    first_case, last_case = min(with_files, default=0), max(with_files, default=math.inf)
    figures, remarks = _figures([rows[number] for number in with_files]), list[int]()
    for number, row in rows.items():
        if number in with_files:
            continue
        lead = _lead(row)
        follows_remark = bool(remarks) and remarks[-1] > last_case
        is_footer = number > last_case and (follows_remark or SENTENCE.fullmatch(lead) or _sums_up(row, figures))
        is_units = (
            number < first_case and UNIT.fullmatch(row.get("id", "")) and not any(map(parse_number, row.values()))
        )
        if is_footer or is_units or SUMMARY.fullmatch(lead) or FOOTNOTE.fullmatch(lead):
            remarks.append(number)
    return remarks


def _lead(row: dict[str, str]) -> str:
    """What a row is called: its id, unless that is only a count after a word such as "Total"."""
    first, case_id = next(filter(None, row.values()), ""), row.get("id", "")
    return first if not case_id or (case_id.isdigit() and len(first) > 1 and SUMMARY.fullmatch(first)) else case_id


def _figures(cases: list[dict[str, str]]) -> dict[str, tuple[float, float]]:
    """The sum and the mean of each covariate that has several numbers."""
    figures = {}
    for column in cases[0] if cases else ():
        numbers = [number for case in cases if (number := parse_number(case[column])) is not None]
        if not KNOWN_COLUMN.fullmatch(column) and sum(map(bool, numbers)) > 1:
            figures[column] = sum(numbers), sum(numbers) / len(numbers)
    return figures


def _sums_up(row: dict[str, str], figures: dict[str, tuple[float, float]]) -> bool:
    """Whether a cell is its column's sum, whatever the row is called; or its mean, in a row without an id."""
    return any(
        math.isclose(parse_number(row[column]) or math.nan, figure, rel_tol=AGREEMENT)
        for column, (total, mean) in figures.items()
        for figure in ([total] if row.get("id") else [total, mean])
    )
