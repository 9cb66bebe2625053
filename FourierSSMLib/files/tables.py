"""CSV tables, as spreadsheets save and open them."""

import csv
import io
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .inputs import read_text
from .output import atomic


def parse_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_table(path: str | Path) -> list[dict[str, str]]:
    rows = csv.DictReader(io.StringIO(read_text(Path(path)), newline=""))
    return [{key: re.sub(r"^'(?='*[=+\-@])", "", value) for key, value in row.items()} for row in rows]


def write_table(path: str | Path, rows: Sequence[Mapping[str, Any]]) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *([_cell(row.get(column)) for column in columns] for row in rows)])


def _cell(value: Any) -> str:
    text = "" if value is None else str(value)
    return f"'{text}" if re.match(r"'*[=+\-@]", text) and parse_number(text) is None else text
