"""CSV tables, as spreadsheets save and open them."""

import csv
import io
import math
import re
from codecs import BOM_UTF8
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .inputs import read_text, reading
from .output import atomic

DELIMITERS = ",;\t|"
TITLE_ROWS = 50
KNOWN_COLUMN = re.compile(r"id|image(_\d+)?|segmentation|landmarks|side|subject|phase|series")
"""These mark the header row, and are recognised in any letter case. Their cells are never taken for numbers."""
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?P<separator>[,.'\s])\d{3}((?P=separator)\d{3})*(?!(?P=separator))[.,]\d+")
"""1,030.25, 1.030,25 and 1 030,25: with both marks there is no doubt."""
FORMULA = re.compile(r"['\s]*[=+\-@]")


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
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if not NUMBER.fullmatch(text) or THOUSANDS.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def read_table(path: str | Path) -> list[dict[str, str]]:
    """The rows under the header, without blank ones. Decimal commas become points."""
    return list(read_numbered_rows(Path(path)).values())


def read_numbered_rows(path: Path) -> dict[int, dict[str, str]]:
    """`read_table`'s rows, by the number that a spreadsheet shows beside each."""
    sheet = _read_sheet(path)
    columns = sheet.columns
    problems = [f"{path}: two columns are named '{name}'" for name, n in Counter(columns).items() if name and n > 1]
    rows = {}
    for number, row in enumerate(sheet.rows[sheet.header + 1 :], sheet.header + 2):
        cells = [_text(cell) for cell in row] + [""] * (len(columns) - len(row))
        if any(cells[len(columns) :]):
            problems.append(f"{path}, row {number}: has more cells than the header; quote any with '{sheet.delimiter}'")
        elif any(cells) and row != sheet.rows[sheet.header]:
            rows[number] = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
    if problems:
        raise InputError("\n".join(problems))
    for name in columns:
        if name and not KNOWN_COLUMN.fullmatch(name):
            _mend_numbers(list(rows.values()), name, sheet.delimiter)
    return rows


def write_table(path: str | Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """The columns are the rows' keys, in order of appearance. None and NaN are left blank."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines: list[list[Any]] = [columns, *([row.get(column) for column in columns] for row in rows)]
    _write_cells(path, ([_cell(value) for value in line] for line in lines))


def append_row(path: Path, row: Mapping[str, Any]) -> None:
    """Add a row, and any columns it needs, leaving the user's own cells, title and delimiter as they are."""
    sheet = _read_sheet(path)
    cells = {name: _cell(value) for name, value in row.items()}
    added = [name for name, cell in cells.items() if cell and name not in sheet.columns]
    rows = [*sheet.rows, [cells.get(name, "") for name in sheet.columns + added]]
    rows[sheet.header] = rows[sheet.header] + [_cell(name) for name in added]
    # Excel needs its byte-order mark back to read the file as UTF-8.
    _write_cells(path, rows, sheet.delimiter, "utf-8-sig" if path.read_bytes().startswith(BOM_UTF8) else "utf-8")


def _read_sheet(path: Path) -> Sheet:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: is a workbook; save it as 'CSV UTF-8'")
    text = read_text(path)

    def rows(delimiter: str, strict: bool = False) -> Iterable[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)

    # The header is the first of the rows that name the most known columns, split so as to give the most cells.
    with reading(path, "a CSV table", csv.Error):
        candidates = [
            ((sum(bool(KNOWN_COLUMN.fullmatch(_column_name(cell))) for cell in row), -index, len(row)), delimiter)
            for delimiter in DELIMITERS
            for index, row in enumerate(islice(rows(delimiter), TITLE_ROWS))
            if "".join(row).strip()
        ]
    if not candidates:
        raise InputError(f"{path}: the table is empty")
    (_, index, _), delimiter = max(candidates, key=lambda candidate: candidate[0])
    try:
        return Sheet(list(rows(delimiter, strict=True)), delimiter, -index)
    except csv.Error as error:
        raise InputError(f"{path}: is not a well-formed CSV table ({error}); check its quotation marks") from error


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
    with atomic(path) as temporary, temporary.open("w", encoding=encoding, errors="replace", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
