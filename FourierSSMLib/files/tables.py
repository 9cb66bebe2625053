"""Tables, as spreadsheets save and open them."""

import csv
import io
import logging
import math
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .inputs import read_text, reading, suffix_among
from .output import atomic
from .workbooks import UNCALCULATED, WORKBOOK_SUFFIXES, read_workbook

Rows = dict[int, dict[str, str]]
"""By the number that a spreadsheet shows beside each."""

UNREAD_WORKBOOK_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *UNREAD_WORKBOOK_SUFFIXES)
DELIMITERS = ",;\t|"
TITLE_ROWS = 50
KNOWN_COLUMN = re.compile(r"id|image(_\d+)?|segmentation|landmarks|side|subject|phase|series")
"""These mark the header row, and are recognised in any letter case. Their cells are never taken for numbers."""
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<separator>[,.'\s])\d{3}((?P=separator)\d{3})*(?!(?P=separator))[.,]\d+")
"""1,030.25, 1.030,25 and 1 030,25: with both marks there is no doubt."""
FORMULA = re.compile(r"['\s]*[=+\-@]")
FAILED_FORMULA = re.compile(r"#(NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!|ERROR!)|Err:5\d\d")
"""What spreadsheets show in its place. Not #N/A, with which people mark what is missing."""
TO_ASCII = {ord("\N{MINUS SIGN}"): "-"} | {code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~") + 1)}
"""With the full-width forms that East Asian keyboards type. NFKC would also turn 10\N{SUPERSCRIPT TWO} into 102."""
CASES_SHEET = "cases"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sheet:
    """A table's cells as they stand in the file."""

    rows: list[list[str]]
    delimiter: str
    header: int
    """The index of the row that names the columns."""

    @property
    def columns(self) -> list[str]:
        return [_column_name(cell) for cell in self.rows[self.header]]


def parse_number(text: str) -> float | None:
    """With a decimal point or comma. None for anything else, and for 1,234, which could be either of two numbers."""
    text = text.strip().translate(TO_ASCII)
    if not NUMBER.fullmatch(text) or THOUSANDS.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def read_table(path: str | Path) -> list[dict[str, str]]:
    """The rows under the header, without blank ones. Decimal commas become points."""
    return list(read_numbered_rows(Path(path)).values())


def read_numbered_rows(path: Path, unwanted: Callable[[Rows], Collection[int]] = lambda _: ()) -> Rows:
    """`read_table`'s rows, without those that `unwanted` picks: these are neither checked nor mended."""
    sheet = _read_sheet(path)
    columns = sheet.columns
    problems = [f"{path}: two columns are named '{name}'" for name, n in Counter(columns).items() if name and n > 1]
    rows, too_long = {}, set()
    for number, line in enumerate(sheet.rows[sheet.header + 1 :], sheet.header + 2):
        cells = [_text(cell) for cell in line] + [""] * (len(columns) - len(line))
        row = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
        if any(cells[len(columns) :]):
            too_long.add(number)
        if number in too_long or (any(row.values()) and line != sheet.rows[sheet.header]):
            rows[number] = row
    for number in unwanted(rows):
        del rows[number]
    for number, row in rows.items():
        if number in too_long:
            problems.append(f"{path}, row {number}: has more cells than the header; quote any with '{sheet.delimiter}'")
        problems += _without_failed_formulas(row, f"{path}, row {number}")
    if problems:
        raise InputError("\n".join(problems))
    for name in columns:
        if name and not KNOWN_COLUMN.fullmatch(name):
            _mend_numbers(list(rows.values()), name, sheet.delimiter)
    return rows


def write_table(path: str | Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """The columns are the rows' keys, in order of appearance. None and NaN are left blank."""
    write_rows(path, list(dict.fromkeys(column for row in rows for column in row)), rows)


def write_rows(path: str | Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """The same, for rows that are too many to hold at once."""
    lines = chain([columns], ([row.get(column) for column in columns] for row in rows))
    _write_cells(path, ([_cell(value) for value in line] for line in lines))


def insert_row(path: Path, row: Mapping[str, Any], after: int | None) -> None:
    """Add a row below the one numbered `after`, or else the header, and any columns it needs.

    The user's own cells, title and delimiter stay as they are.
    """
    sheet = _read_sheet(path)
    cells = {name: _cell(value) for name, value in row.items()}
    added = [name for name, cell in cells.items() if cell and name not in sheet.columns]
    rows = list(sheet.rows)
    rows.insert(after or sheet.header + 1, [cells.get(name, "") for name in sheet.columns + added])
    rows[sheet.header] = rows[sheet.header] + [_cell(name) for name in added]
    # Excel needs its byte-order mark back to read the file as UTF-8.
    encoding = "utf-8-sig" if path.read_bytes().startswith(BOM_UTF8) else "utf-8"
    _write_cells(path.resolve() if path.is_symlink() else path, rows, sheet.delimiter, encoding)


def refuse_workbook(path: str | Path) -> None:
    """No library writes one back with all its charts, formats and formulas' values."""
    if suffix_among(Path(path), WORKBOOK_SUFFIXES + UNREAD_WORKBOOK_SUFFIXES):
        raise InputError(f"{path}: FourierSSM writes to no workbook, lest part of it be lost; use a 'CSV UTF-8' table")


def _read_sheet(path: Path) -> Sheet:
    if suffix := suffix_among(path, UNREAD_WORKBOOK_SUFFIXES):
        raise InputError(f"{path}: {suffix} workbooks are not read; save it as .xlsx or 'CSV UTF-8'")
    return _chosen_sheet(path) if suffix_among(path, WORKBOOK_SUFFIXES) else _csv_sheet(path)


def _csv_sheet(path: Path) -> Sheet:
    text = read_text(path)

    def rows(delimiter: str, strict: bool = False) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)

    with reading(path, "a CSV table", csv.Error):
        headers = {delimiter: found for delimiter in DELIMITERS if (found := _header(rows(delimiter)))}
    if not headers:
        raise InputError(f"{path}: the table is empty")
    delimiter = max(headers, key=headers.__getitem__)
    try:
        return Sheet(list(rows(delimiter, strict=True)), delimiter, -headers[delimiter][1])
    except csv.Error as error:
        raise InputError(f"{path}: is not a well-formed CSV table ({error}); check its quotation marks") from error


def _chosen_sheet(path: Path) -> Sheet:
    """The one named as cases; else the only one that names files, or has ids, or holds anything."""
    found = {name: Sheet(rows, ",", -best[1]) for name, rows in read_workbook(path).items() if (best := _header(rows))}
    if not found:
        raise InputError(f"{path}: the table is empty")
    name, *others = (
        [name for name in found if name.strip().lower() == CASES_SHEET]
        or [name for name in found if {"image", "segmentation"} & set(found[name].columns)]
        or [name for name in found if "id" in found[name].columns]
        or found
    )
    if others:
        names = ", ".join(map(repr, [name, *others]))
        raise InputError(f"{path}: any of the sheets {names} could be meant; rename the right one '{CASES_SHEET}'")
    if len(found) > 1:
        log.info("%s: only the sheet %r is read", path, name)
    return found[name]


def _header(rows: Iterable[list[str]]) -> tuple[int, int, int] | None:
    """The first of the rows that name the most known columns: how many, its negated index, and its width.

    Of two ways to split a text, the greater answer is the better.
    """
    candidates = (
        (sum(bool(KNOWN_COLUMN.fullmatch(_column_name(cell))) for cell in row), -index, len(row))
        for index, row in enumerate(islice(rows, TITLE_ROWS))
        if "".join(row).strip()
    )
    return max(candidates, default=None)


def _without_failed_formulas(row: dict[str, str], place: str) -> list[str]:
    """A covariate that has no value becomes blank. For any other cell that has none, a line says so."""
    problems = []
    for column, cell in row.items():
        if cell == UNCALCULATED:
            problems.append(f"{place}: {column} is a formula with no saved value; open it in a spreadsheet and save it")
        elif FAILED_FORMULA.fullmatch(cell) or (column, cell) == ("id", "#N/A"):
            if KNOWN_COLUMN.fullmatch(column):
                problems.append(f"{place}: {column} is the error {cell}; mend its formula")
            else:
                log.warning("%s: %s is the error %s, and counts as blank", place, column, cell)
                row[column] = ""
    return problems


def _column_name(cell: str) -> str:
    name = re.sub(r"^image[ _-]?(?=\d)", "image_", cell.strip().lower())
    return name if KNOWN_COLUMN.fullmatch(name) else _text(cell)


def _mend_numbers(rows: list[dict[str, str]], column: str, delimiter: str) -> None:
    """Semicolons, or one value such as 1,5, settle what the commas in a column's numbers mean."""
    for row in rows:
        if grouped := GROUPED.fullmatch(row[column]):
            row[column] = row[column].replace(grouped["separator"], "").replace(",", ".")
    numbers = [row for row in rows if "," in row[column] and NUMBER.fullmatch(row[column])]
    if delimiter == ";" or not all(THOUSANDS.fullmatch(row[column]) for row in numbers):
        for row in numbers:
            row[column] = row[column].replace(",", ".")


def _cell(value: Any) -> str:
    """A leading apostrophe makes a spreadsheet take for text what it would otherwise run."""
    text = "" if value is None or value != value else str(value)
    return f"'{text}" if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def _text(cell: str) -> str:
    """The inverse of `_cell`."""
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and FORMULA.match(cell) else cell


def _write_cells(path: str | Path, rows: Iterable[list[str]], delimiter: str = ",", encoding: str = "utf-8") -> None:
    refuse_workbook(path)
    with atomic(path) as temporary, temporary.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
