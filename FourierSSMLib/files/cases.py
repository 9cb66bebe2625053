"""Case tables."""

import hashlib
import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from ..core.cases import Case
from ..core.errors import InputError
from ..core.spelling import with_one_spelling
from .folders import bare_name, cases_in
from .inputs import LANDMARK_SUFFIXES, READABLE_SURFACE_SUFFIXES, SCAN_SUFFIXES, reading, suffix_among
from .output import safe_name
from .remarks import remarks_among
from .tables import (
    FAILED_FORMULA,
    KNOWN_COLUMN,
    TO_ASCII,
    Rows,
    insert_row,
    read_numbered_rows,
    refuse_workbook,
    write_table,
)
from .unused import name_unused_scans

CaseSource = str | Path | Sequence[Case]

TABLE_NAME = "cases.csv"
FILE_COLUMN = re.compile(r"image(_\d+)?|segmentation|landmarks")
SIDES = dict.fromkeys(("left", "l", "lt"), "left") | dict.fromkeys(("right", "r", "rt"), "right")
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")


def read_cases(source: CaseSource) -> list[Case]:
    """From a table, a folder of matching names, or cases already made. Their files are not opened."""
    cases, problems = inspect_cases(source)
    if problems:
        raise InputError("\n".join(problems))
    return cases


def inspect_cases(source: CaseSource, check_sides: bool = True) -> tuple[list[Case], list[str]]:
    """The cases, and a line for each fault in their rows, for callers that go on to find more.

    Without `check_sides`, a side that makes no sense is left in its case, to fail that case alone.
    """
    if isinstance(source, str | Path):
        if not (placed := _read(Path(source))):
            advice = "; a DICOM folder of one study is a single scan" if Path(source).is_dir() else ""
            raise InputError(f"{source}: holds no cases{advice}")
    else:
        placed = {f"case {number}": case for number, case in enumerate(source, 1)}
    if not placed:
        raise InputError("there are no cases")
    problems, first_seen = [], dict[str, str]()
    for place, case in placed.items():
        # Many file systems ignore letter case, so such ids would share their results' files.
        if not case.id:
            problems.append(f"{place}: has no id, and no file to take one from")
        elif (first := first_seen.setdefault(unicodedata.normalize("NFC", case.id).casefold(), place)) != place:
            problems.append(f"{place}: duplicate id {case.id!r}, as in {first.rpartition(', ')[2]}")
        if check_sides and case.side not in (None, "left", "right"):
            problems.append(f"{place}: the side of {case.id!r} is {case.side!r}; write left, right, L or R")
    return with_one_spelling(list(placed.values())), problems


def write_cases(path: str | Path, cases: Sequence[Case]) -> None:
    """Paths are written relative to the table, so that a study can be moved whole."""
    rows = [_row(case, Path(path).parent) for case in cases]
    used = {column for row in rows for column, value in row.items() if value}
    write_table(path, [{c: v for c, v in row.items() if c in used or not KNOWN_COLUMN.fullmatch(c)} for row in rows])


def append_case(path: str | Path, case: Case) -> None:
    """Add a case to a table, above any totals and footnotes. The table is made if there is none."""
    refuse_workbook(path := Path(path))
    if not path.exists():
        write_cases(path, [case])
        return
    cases = _listed(path)
    if any(other.id.casefold() == case.id.casefold() for other in cases.values()):
        raise InputError(f"{path}: already has a case {case.id!r}")
    insert_row(path, _row(case, path.parent), max(cases, default=None))


def file_stem(case_id: str) -> str:
    """The id itself if every system takes it as a plain file name; else a safe likeness and a hash of the id."""
    if (safe := safe_name(case_id)) == case_id:
        return safe
    return f"{safe}-{hashlib.sha256(ascii(case_id).encode()).hexdigest()[:10]}"


def _read(path: Path) -> dict[str, Case]:
    """Each case, under the words that say where it is given."""
    if not path.is_dir():
        return {f"{path}, row {number}": case for number, case in _listed(path).items()}
    with reading(path, "a folder"):
        if (path / TABLE_NAME).is_file():
            placed = _read(path / TABLE_NAME)
        else:
            placed = {f"{path}, {case.id}": case for case in cases_in(path.absolute())}
        name_unused_scans(path, [file for case in placed.values() for file in case.files])
    return placed


def _listed(table: Path) -> dict[int, Case]:
    """By their rows' numbers."""
    folder = table.absolute().parent

    def remarks(rows: Rows) -> list[int]:
        numbers = remarks_among(rows, {number for number, row in rows.items() if _names_a_file(row, folder)})
        for number in numbers:
            words = " ".join(filter(None, rows[number].values()))
            logging.getLogger(__name__).info("%s, row %d: is taken for a remark, not a case: %s", table, number, words)
        return numbers

    rows = read_numbered_rows(table, remarks)
    if any(not row.keys() & {"id", "image", "segmentation"} for row in rows.values()):
        raise InputError(f"{table}: no row names the columns; a case table needs id, image or segmentation")
    files = _locate({cell for row in rows.values() for cell in _file_cells(row)}, folder)
    return {number: _case(row, files) for number, row in rows.items()}


def _file_cells(row: dict[str, str]) -> list[str]:
    return [cell for column, cell in row.items() if FILE_COLUMN.fullmatch(column) and cell.lower() not in BLANKS]


def _names_a_file(row: dict[str, str], folder: Path) -> bool:
    """Also a missing one that looks like a path, and not like a count such as 9/12: that must fail as a case."""
    return any(
        suffix_among(Path(cell), SCAN_SUFFIXES + READABLE_SURFACE_SUFFIXES + LANDMARK_SUFFIXES)
        or re.match(r"(?!\d+/\d+$)\S*[/\\]", cell)
        or os.path.exists(folder / cell)  # noqa: PTH110 - Path.exists raises on a name as long as a footnote
        for cell in _file_cells(row)
        if not FAILED_FORMULA.fullmatch(cell)
    )


def _case(row: dict[str, str], files: dict[str, Path]) -> Case:
    # Macs spell accents differently, which would split one subject or group in two.
    row = {c: v if c == "id" or v in files else unicodedata.normalize("NFC", v) for c, v in row.items()}
    views = sorted((c for c in row if re.fullmatch(r"image(_\d+)?", c)), key=lambda column: (len(column), column))
    images = tuple(files[row[column]] for column in views if row[column] in files)
    segmentation, landmarks = (files.get(row.get(column, "")) for column in ("segmentation", "landmarks"))
    named_after = images[0] if images else segmentation
    side, phase = (None if row.get(column, "").lower() in BLANKS else row[column] for column in ("side", "phase"))
    return Case(
        row.get("id") or (bare_name(named_after) if named_after else ""),
        images,
        segmentation,
        landmarks,
        side and SIDES.get(side.translate(TO_ASCII).lower().rstrip("."), side),
        "" if row.get("subject", "").lower() in BLANKS else row["subject"],
        phase,
        {column: cell for column, cell in row.items() if column == "series" or not KNOWN_COLUMN.fullmatch(column)},
    )


def _locate(cells: set[str], folder: Path) -> dict[str, Path]:
    """Where each cell's file is. Full Windows paths that lead nowhere are sought below the table's folder."""
    windows = {cell: PureWindowsPath(cell).parts for cell in cells if PureWindowsPath(cell).drive}
    # Only folders that all such paths share may be dropped, or two files could be taken for one.
    levels = zip(*(parts[:-1] for parts in windows.values()), strict=False)
    shared = len(list(takewhile(lambda names: len({name.lower() for name in names}) == 1, levels)))
    files = {}
    for cell in cells:
        spellings = [unicodedata.normalize(form, cell).replace("\\", "/") for form in ("NFC", "NFD")]
        options = [folder / os.path.expanduser(text) for text in (cell.replace("\\", "/"), *spellings)]  # noqa: PTH111
        if cell in windows:
            options = [Path(cell), *(folder.joinpath(*windows[cell][start:]) for start in range(1, shared + 1))]
        files[cell] = next(filter(os.path.exists, options), options[0])
    return files


def _row(case: Case, folder: Path) -> dict[str, str | None]:
    def relative(file: Path | None) -> str | None:
        if file is None:
            return None
        file, base = Path(file).parent.resolve() / Path(file).name, folder.resolve()
        return Path(os.path.relpath(file, base) if file.anchor == base.anchor else file).as_posix()

    images = {f"image_{n}" if n > 1 else "image": relative(image) for n, image in enumerate(case.images or [None], 1)}
    files = {"segmentation": relative(case.segmentation), "landmarks": relative(case.landmarks)}
    facts = {"side": case.side, "subject": case.subject if case.subject != case.id else None, "phase": case.phase}
    return {"id": case.id, **images, **files, **facts, **case.covariates}
