"""Bringing a batch's tables up to date with one case's saved labels, without running the batch again."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from ...core.errors import InputError
from ...files.cases import read_cases
from ...files.locking import locked
from ...files.output import scratch_folder
from ...files.provenance import Standing
from ...files.scans import read_frames
from ...model.model import Model
from .accepting import batch_rows, renewed, update_tables
from .edits import Remeasuring, outdated
from .exports import Exports
from .outputs import output_for
from .rows import standing_row
from .tables import CASES_TABLE


def remeasure(model: Model | None, output: Path) -> None:
    """Measure, draw and export the label map `output` again, and rewrite its row: with no model, as unmeasured."""
    folder = output.parent
    with locked(folder):
        rows = batch_rows(folder)
        case = next((case for case in read_cases(folder / CASES_TABLE) if output_for(folder, case.id) == output), None)
        if not (rows and case and case.images):
            raise InputError(f"{folder}: no longer lists {output.name}")
        if model and outdated(standing := Standing(output)):
            frames = partial(read_frames, case.images[0], case.covariates.get("series") or None)
            # Labels that cannot be measured still get their row, which then says so.
            with suppress(InputError), scratch_folder(folder) as staged:
                Exports.of(output, model.structures, ()).update(standing, staged)
                Remeasuring(model, Standing(output), frames, staged).run()
        own = standing_row(Standing(output))
        update_tables(folder, [renewed(row, own if row["id"] == case.id else None) for row in rows])
