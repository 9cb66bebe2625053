"""What a batch's folder says of all its cases: results.csv, cases.csv and review.html."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from ...anatomy.base import Anatomy
from ...anatomy.measures import REASON_COLUMN
from ...core.cases import Case
from ...files.cases import TABLE_NAME, write_cases
from ...files.output import write_text
from ...files.provenance import draft_of
from ...files.tables import write_table
from .outputs import PAGE
from .pages import batch_page
from .rows import EXPECTED_DICE, FRAME_COUNT_COLUMN, LEADING_COLUMNS, NOTE_COLUMN, Row, joined, remarks_in

RESULTS_TABLE = "results.csv"
CASES_TABLE = TABLE_NAME
DOUBTED_PHASE = "the measures over its subject's phases rest on another phase that is to be reviewed"


def completed(rows: Sequence[Row], anatomies: Sequence[Anatomy]) -> list[Row]:
    """Add what needs two phases of a subject, and give every row every column, with the words last."""
    single_moments = [row for row in rows if row["status"] != "failed" and not row.get(FRAME_COUNT_COLUMN)]
    for anatomy in anatomies:
        anatomy.add_subject_measures(single_moments)
        _note_doubted_phases(single_moments, anatomy.subject_columns)
        anatomy.add_derived([row for row in rows if row["status"] != "failed"])
    columns = dict.fromkeys(
        ["id", "status", "reason", "side", *(column for row in rows for column in row), NOTE_COLUMN]
    )

    def place(column: str) -> tuple[bool, ...]:
        return (
            column not in LEADING_COLUMNS,
            column == REASON_COLUMN,
            column == NOTE_COLUMN,
            not column.endswith(EXPECTED_DICE),
        )

    order = sorted(columns, key=place)
    return [{column: row.get(column) for column in order} for row in rows]


def _note_doubted_phases(rows: Sequence[Row], subject_columns: Sequence[str]) -> None:
    """A row can be `ok` and still carry its subject's measures, which also rest on another row."""
    doubted = {row.get("subject") for row in rows if row["status"] == "review"} - {None, ""}
    for row in rows:
        notes = [note for note in remarks_in(row.get(NOTE_COLUMN)) if note != DOUBTED_PHASE]
        is_affected = row["status"] == "ok" and row.get("subject") in doubted and any(map(row.get, subject_columns))
        if is_affected or row.get(NOTE_COLUMN):
            row[NOTE_COLUMN] = joined(*notes, DOUBTED_PHASE if is_affected else "")


def write_tables(folder: Path, rows: Sequence[Row], cases: Sequence[Case] = (), overwrite: bool = False) -> None:
    """None is replaced until all are written. Without `cases`, their table stays as it is."""
    with ExitStack() as drafts:
        write_table(drafts.enter_context(draft_of(folder / RESULTS_TABLE, overwrite)), rows)
        if cases:
            write_cases(drafts.enter_context(draft_of(folder / CASES_TABLE, overwrite)), cases)
        write_text(drafts.enter_context(draft_of(folder / PAGE, overwrite)), batch_page(rows, folder))
