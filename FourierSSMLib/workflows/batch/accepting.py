"""Recording that the user has checked results."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ...anatomy import ANATOMIES, anatomy_named
from ...anatomy.body_surface import BSA_COLUMN
from ...anatomy.measures import REASON_COLUMN
from ...core.errors import InputError
from ...files.locking import locked
from ...files.provenance import RECORDS_FOLDER, Provenance, Standing, is_untouched
from ...files.scans import WRITABLE_SUFFIXES
from ...files.tables import read_table
from .outputs import PAGE, output_for, stem_of
from .pages import write_cine_page
from .rows import CASE_COLUMNS, Row, joined, remarks_in, standing_row
from .tables import RESULTS_TABLE, completed, write_tables


def accept(results: str | Path, ids: str | Iterable[str] = ()) -> list[Row]:
    """Record that you have checked these results' labels, and return their rows, which are now `ok`.

    `results` is a folder that `segment` wrote into, or with no `ids` one label map. If any id is wrong, none is
    accepted. It holds for as long as the labels stay the same voxels.
    """
    results, names = Path(results), [ids] if isinstance(ids, str) else [str(each) for each in ids]
    if not results.exists():
        raise InputError(f"{results}: no such file or folder")
    folder = results if results.is_dir() else results.parent
    if not names and (results.is_dir() or results.name in (RESULTS_TABLE, PAGE)):
        raise InputError(f"{results}: name the cases that you have checked")
    with locked(folder):
        rows = batch_rows(folder)
        by_output = {output_for(folder, row["id"]): row for row in rows}
        standings = _checked(folder, names or [results.name], by_output)
        accepted = {}
        for output, standing in standings.items():
            replace(standing.record, accepted=standing.labels).save(output)
            write_cine_page(standing := Standing(output))
            accepted[output] = {"id": by_output.get(output, {}).get("id", stem_of(output))} | standing_row(standing)
        if accepted.keys() & by_output.keys():
            update_tables(folder, [renewed(row, accepted.get(output)) for output, row in by_output.items()])
    return list(accepted.values())


def batch_rows(folder: Path) -> list[Row]:
    """Empty if no batch has finished here."""
    table = folder / RESULTS_TABLE
    if not (table.is_file() and Provenance.of(table).written):
        return []
    for file in (table, folder / PAGE):
        if file.exists() and not is_untouched(file):
            raise InputError(
                f"{file}: was edited, so it cannot be brought up to date; move it, and run the batch again"
            )
    return list(read_table(table))


def _checked(folder: Path, names: Sequence[str], by_output: dict[Path, Row]) -> dict[Path, Standing]:
    standings, problems = {}, []
    # Macs spell accents differently.
    listed = {unicodedata.normalize("NFC", row["id"]): output for output, row in by_output.items()}
    for name in names:
        spellings = [
            folder / f"{name}{suffix}" for suffix in (*WRITABLE_SUFFIXES, "") if name and Path(name).name == name
        ]
        output = listed.get(unicodedata.normalize("NFC", name)) or next(
            (file for file in (output_for(folder, name), *spellings) if file.is_file() and Provenance.of(file).row),
            None,
        )
        if output is None:
            problems.append(f"{folder}: has no result {name!r} with a record in its {RECORDS_FOLDER} folder")
        elif by_output.get(output, {}).get("status") == "failed" or not (standing := Standing(output)).exists:
            problems.append(f"{folder}: {name!r} has no result from the last run; run the batch again first")
        elif unreadable := standing.unlike(standing.labels):
            problems.append(f"{folder / unreadable[0]}: is empty or damaged, so it cannot be accepted")
        else:
            standings[output] = standing
    if problems:
        raise InputError("\n".join(problems))
    return standings


def renewed(row: Row, accepted: Row | None) -> Row:
    """Nothing of the table's row but its case outlives the result's own, which may be newer."""
    if not accepted:
        return row
    new = {column: row[column] if column in (*CASE_COLUMNS, BSA_COLUMN) else None for column in row} | accepted
    of_case = [gap for gap in remarks_in(row.get(REASON_COLUMN)) if gap.startswith(BSA_COLUMN)]
    return new | {REASON_COLUMN: joined(new.get(REASON_COLUMN), *of_case)}


def update_tables(folder: Path, rows: Sequence[Row]) -> None:
    # No model is at hand, but the columns tell whose they are.
    anatomies = [each for each in map(anatomy_named, ANATOMIES) if rows[0].keys() & set(each.subject_columns)]
    write_tables(folder, completed(rows, anatomies))
