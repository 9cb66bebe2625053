"""What a table's row says of a result: as it was made, and once the user has edited or accepted it."""

from collections.abc import Callable, Sequence
from typing import Any

from ...anatomy.measures import NOTE_COLUMN as NOTE_COLUMN
from ...anatomy.measures import REASON_COLUMN
from ...core.errors import InputError
from ...files.provenance import Standing
from ...model.result import Result

Row = dict[str, Any]

EXPECTED_DICE = "_expected_dice"
"""Follows a structure's name in its column."""
FRAME_COUNT_COLUMN = "frames"
PHASE_FRAME = "_frame"
"""Follows the name of a phase."""
CASE_COLUMNS = ("id", "subject", "phase")
"""Those that come from the case table, not from the result."""
LEADING_COLUMNS = ("id", "status", "reason", "side", "subject", "phase")
ACCEPTED = "checked and accepted"
"""Begins the note."""
NOT_REDONE = "this run failed on it"
"""Ends a reason, before the error itself."""
MOST_FILES_NAMED = 3


def row_of(result: Result) -> Row:
    review = result.review
    verdict = {"status": review.status, "reason": review.reason, "side": result.side}
    expected = {name + EXPECTED_DICE: dice and round(dice, 3) for name, dice in result.expected_dice.items()}
    return verdict | expected | {NOTE_COLUMN: joined(*review.notes)} | result.measurements.row


def joined(*remarks: str | None) -> str:
    return "; ".join(filter(None, remarks))


def remarks_in(cell: str | None) -> list[str]:
    return cell.split("; ") if cell else []


def expected_dice_in(row: Row) -> dict[str, float]:
    """By structure, where it is known. The row may have been read from a file."""
    known = {column: cell for column, cell in row.items() if column.endswith(EXPECTED_DICE) and cell not in (None, "")}
    return {column.removesuffix(EXPECTED_DICE): float(cell) for column, cell in known.items()}


def phases_in(row: Row) -> dict[str, int]:
    """The frames of a cine that have a name, counted from 1. The first of them stands for the scan."""
    named = {column: cell for column, cell in row.items() if column.endswith(PHASE_FRAME) and cell}
    return {column.removesuffix(PHASE_FRAME).upper(): int(cell) for column, cell in named.items()}


def measures_in(row: Row) -> dict[str, float | None]:
    words = (*LEADING_COLUMNS, NOTE_COLUMN, REASON_COLUMN, "frame", FRAME_COUNT_COLUMN)
    columns = [column for column in row if column not in words and not column.endswith((EXPECTED_DICE, PHASE_FRAME))]
    return {column: None if row[column] in (None, "") else float(row[column]) for column in columns}


def standing_row(standing: Standing, *doubts: str) -> Row:
    """The row of a result as its files are now. Its measures are those of its labels, or else empty."""
    record, row, label_maps = standing.record, standing.record.row, standing.label_maps
    if standing.edited:
        is_measured = not standing.unlike(record.remeasured)
        row = record.remeasured_row if is_measured else unmeasured(row, "run `segment` again, or `analyze`")
        fate = "is what is measured" if any(measures_in(row).values()) else "is neither measured nor drawn"
        doubts = (f"your edit of {_listed(standing.edited)} is kept, and {fate}", *doubts)
    if others := [name for name in standing.changed if name not in label_maps]:
        doubts = (*doubts, f"your edit of {_listed(others)} is kept, but only the label map is measured")
    if resaved := [name for name in standing.changed if name in label_maps and name not in standing.edited]:
        row = row | {NOTE_COLUMN: joined(row.get(NOTE_COLUMN), f"{_listed(resaved)} was saved again unchanged")}
    row = doubted(row, *doubts)
    return accepted(row) if standing.is_accepted else row


def unmeasured(row: Row, why: str) -> Row:
    """In place of a row that an edit has outdated."""
    kept = {column: row[column] for column in ("side", FRAME_COUNT_COLUMN) if column in row}
    verdict = {"status": "ok", "reason": "", REASON_COLUMN: f"the edited labels: {why}"}
    return dict.fromkeys(row) | kept | verdict


def doubted(row: Row, *reasons: str) -> Row:
    return row | {"status": "review", "reason": joined(*reasons, row["reason"])} if reasons else row


def accepted(row: Row) -> Row:
    overruled = row["reason"] and f"flagged before that: {row['reason']}"
    return row | {"status": "ok", "reason": "", NOTE_COLUMN: joined(ACCEPTED, row.get(NOTE_COLUMN), overruled)}


def _listed(names: Sequence[str]) -> str:
    names = [name.rpartition("/")[2] for name in names]
    more = len(names) - MOST_FILES_NAMED
    return ", ".join(names[:MOST_FILES_NAMED]) + (f" and {more} more" if more > 0 else "")


Outcome = tuple[Row, bool]
"""A case's row, and whether an earlier result was kept."""


def outcome_of(run: Callable[[], Outcome]) -> Outcome:
    """Whatever goes wrong fails only its own case."""
    try:
        return run()
    except Exception as error:
        return failure(error)


def failure(error: BaseException) -> Outcome:
    if isinstance(error, OSError) and error.filename:
        reason = f"{error.filename}: {error.strerror}"
    else:
        reason = str(error) if isinstance(error, InputError | OSError) else f"{type(error).__name__}: {error}"
    return {"status": "failed", "reason": "; ".join(reason.splitlines())}, False
