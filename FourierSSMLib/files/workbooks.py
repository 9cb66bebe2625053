"""Excel workbooks, as the text of their cells."""

import warnings
import zipfile
from contextlib import closing
from datetime import datetime, time
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from .archive import FAULTS
from .inputs import MAX_TEXT_BYTES, existing_file, first_bytes, reading

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNCALCULATED = "\0"
"""Stands for a formula that was saved without its value, as scripts save them. No real cell can hold this."""
OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
SIGNIFICANT_DIGITS = 15
"""As spreadsheets show and export: any more are rounding errors."""


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """Each visible sheet's rows, from the first one and all of one width."""
    try:
        from openpyxl import load_workbook
    except ImportError as error:
        raise InputError(f"{path}: reading a workbook needs openpyxl; install it, or save as 'CSV UTF-8'") from error

    if first_bytes(existing_file(path, MAX_TEXT_BYTES)).startswith(OLE_SIGNATURE):
        raise InputError(f"{path}: has a password, or is of the old .xls kind; save it as a plain .xlsx")
    # Every XML parser's errors are SyntaxErrors.
    with reading(path, "a workbook", *FAULTS, SyntaxError), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which are not needed
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist() if part.filename.endswith(".xml")) > MAX_TEXT_BYTES:
                raise InputError(f"{path}: would unpack to over {MAX_TEXT_BYTES / 1e6:,.0f} MB, the limit on size")
        # openpyxl gives either the values or the formulas, and merged cells only when it does not stream.
        formulas = load_workbook(path)
        with closing(load_workbook(path, read_only=True, data_only=True)) as values:
            visible = [sheet for sheet in formulas.worksheets if sheet.sheet_state == "visible"]
            return {sheet.title: _rows(values[sheet.title], sheet) for sheet in visible}


def _rows(values: Any, formulas: Any) -> list[list[str]]:
    values.reset_dimensions()  # Some programs state them wrongly.
    texts: dict[tuple[int, int], str] = {}
    for cell in (cell for row in values.iter_rows() for cell in row if hasattr(cell, "row")):
        if cell.value is not None:
            texts[cell.row, cell.column] = _shown(cell.value, cell.number_format)
        elif cell.data_type == "n" and formulas.cell(cell.row, cell.column).data_type == "f":
            texts[cell.row, cell.column] = UNCALCULATED
    height = max((row for row, _ in texts), default=0)
    # A cell merged downwards, such as one subject's beside two scans, is meant for each of its rows.
    for merged in formulas.merged_cells.ranges:
        for row in range(merged.min_row + 1, min(merged.max_row, height) + 1):
            texts[row, merged.min_col] = texts.get((merged.min_row, merged.min_col), "")
    columns = sorted({column for _, column in texts})
    return [[texts.get((row, column), "") for column in columns] for row in range(1, height + 1)]


def _shown(value: Any, number_format: str | None) -> str:
    """Numbers in full, not rounded as they may be shown, but with the leading zeros of an id such as 007."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        text = str(value) if isinstance(value, int) else f"{value:.{SIGNIFICANT_DIGITS}g}"
        return (
            text.zfill(len(number_format)) if number_format and set(number_format) == {"0"} and text.isdigit() else text
        )
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)
