"""review.html for a batch's cases, and for a cine's frames."""

from collections.abc import Sequence
from pathlib import Path

from ...anatomy.measures import REASON_COLUMN
from ...files.output import write_text
from ...files.provenance import Standing, draft_of
from ...files.tables import read_table
from ..privacy import cause_of
from ..review.page import Entry, review_page
from .outputs import CURVE_PICTURE, CURVE_TABLE, PAGE, frame_file, frames_folder, output_for, picture_file, stem_of
from .rows import (
    ACCEPTED,
    FRAME_COUNT_COLUMN,
    NOT_REDONE,
    NOTE_COLUMN,
    Row,
    accepted,
    expected_dice_in,
    measures_in,
    phases_in,
    remarks_in,
    standing_row,
)


def batch_page(rows: Sequence[Row], folder: Path) -> str:
    entries = []
    for row in rows:
        output = output_for(folder, row["id"])
        frames = frames_folder(output) / PAGE if row.get(FRAME_COUNT_COLUMN) else None
        entries.append(_entry(row["id"], row, output, frames))
    return review_page(entries, folder, "case")


def write_cine_page(standing: Standing, overwrite: bool = False) -> None:
    """Nothing, unless the result is a cine's."""
    output, folder = standing.output, frames_folder(standing.output)
    if not (standing.record.row.get(FRAME_COUNT_COLUMN) and (folder / CURVE_TABLE).is_file()):
        return
    whole, is_accepted, entries = standing_row(standing), standing.is_accepted, []
    phases = {frame: phase for phase, frame in phases_in(whole).items()}
    for number, row in enumerate(read_table(folder / CURVE_TABLE), 1):
        name = f"Frame {number} ({phases[number]})" if number in phases else f"Frame {number}"
        entries.append(_entry(name, accepted(row) if is_accepted else row, frame_file(output, number)))
    summary = _entry(stem_of(output), whole, output)._replace(picture=folder / CURVE_PICTURE)
    with draft_of(folder / PAGE, overwrite) as draft:
        write_text(draft, review_page(entries, folder, "frame", summary))


def _entry(name: str, row: Row, output: Path, frames: Path | None = None) -> Entry:
    notes = remarks_in(row.get(NOTE_COLUMN))
    if row["status"] == "failed":
        return Entry(name, "failed", [_shareable(row["reason"])])
    reasons, _, error = row["reason"].partition(f"{NOT_REDONE}: ")
    return Entry(
        name,
        "accepted" if notes[:1] == [ACCEPTED] and row["status"] == "ok" else row["status"],
        [*remarks_in(reasons.removesuffix("; ")), *([f"{NOT_REDONE}: {_shareable(error)}"] if error else [])],
        [note for note in notes if note != ACCEPTED],
        expected_dice_in(row),
        row.get("side") or "",
        measures_in(row),
        remarks_in(row.get(REASON_COLUMN)),
        picture_file(output),
        frames,
    )


def _shareable(error: str) -> str:
    return f"{cause_of(error)} (results.csv has the whole message)".lstrip()
