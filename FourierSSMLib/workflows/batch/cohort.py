"""Segmenting every case of a table."""

import logging
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from ... import __version__
from ...anatomy.body_surface import add_body_surface
from ...core.cases import Case, Structure
from ...core.errors import InputError
from ...core.progress import Progress, counted, silent
from ...core.workers import WorkerPool
from ...files.cases import SIDES, CaseSource, inspect_cases
from ...files.locking import locked
from ...files.output import copy_file, refuse_overwriting, scratch_folder, standing_for
from ...files.provenance import Standing, digest, refuse_replacing
from ...files.writable import check_writable
from ...model.model import Model, load
from ...model.starters import model_path
from ...shapes.modes import check_modes
from .exports import Exports, checked_formats
from .outputs import PAGE, at_risk, output_for
from .rows import EXPECTED_DICE, FRAME_COUNT_COLUMN, NOT_REDONE, Row, joined, standing_row
from .scan import CaseRunner
from .scheduling import outcomes_of
from .tables import CASES_TABLE, RESULTS_TABLE, completed, write_tables

_SCRATCH = ".writing-batch-"


def segment_cases(
    model: Model | str | Path | Mapping[str, Model],
    cases: CaseSource,
    folder: str | Path,
    *,
    executor: Executor | None = None,
    workers: int | None = None,
    progress: Progress = silent,
    overwrite: bool = False,
    side: str | None = None,
    search: str | None = None,
    series: str | None = None,
    modes: int | float | str | None = None,
    final_pass: bool = True,
    export: str | Iterable[str] = (),
) -> list[Row]:
    """Segment each case into `folder`, and return the rows of its results.csv. A bad case gives a `failed` row.

    Cases that are up to date are not done again. Files that the user made or edited are replaced only with
    `overwrite`, and inputs never. `side` is for the cases that give none. The workers of an `executor` must see the
    cases and `folder` at the same paths; without one, `workers` processes are started, by default one a core.
    `export` names formats, such as "stl", in which to write the surfaces of the labels too.
    For cross-validation, `model` may map each case's id to its own model of the same structures.
    """
    check_modes(modes)
    formats = checked_formats(export)
    folder, some_model = Path(folder).absolute(), next(iter(model.values())) if isinstance(model, Mapping) else model
    loaded = some_model if isinstance(some_model, Model) else load(some_model)
    cases = check_cohort_outputs(cases, loaded.structures, folder, overwrite, formats)
    cases = [_located(case, side) for case in cases]
    outputs = [output_for(folder, case.id) for case in cases]
    options = {"search": search, "series": series, "modes": modes, "final_pass": final_pass}
    rows, kept = _first_columns(cases, loaded.structures), 0
    with locked(folder):
        for left_by_a_kill in folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(left_by_a_kill, ignore_errors=True)
        with scratch_folder(folder, _SCRATCH) as scratch, ExitStack() as running:
            models = [model[case.id] if isinstance(model, Mapping) else model for case in cases]
            runners = {
                one: CaseRunner(
                    *_copied(one, scratch / f"{number}.fssm"), options, overwrite, formats, loaded.structures
                )
                for number, one in enumerate(dict.fromkeys(models))
            }
            tasks = list(zip(map(runners.__getitem__, models), cases, outputs, strict=True))
            executor = executor or running.enter_context(WorkerPool(workers))
            outcomes = running.enter_context(closing(outcomes_of(executor, tasks, loaded.pairs_phases(search))))
            for number, row, is_kept in counted(outcomes, "Segmenting", len(cases), progress):
                rows[number] |= _or_users_work(row, outputs[number])
                kept += is_kept
        if loaded.anatomy.indexed_columns:
            add_body_surface(rows, cases)
        rows = completed(rows, [loaded.anatomy])
        write_tables(folder, rows, list(map(_result_case, cases, rows, outputs)), overwrite)
    if kept:
        logging.getLogger(__name__).info("%d of %d results were already there and are kept", kept, len(cases))
    return rows


def check_cohort_outputs(
    source: CaseSource,
    structures: Sequence[Structure],
    folder: Path,
    overwrite: bool = False,
    export: Collection[str] = (),
) -> list[Case]:
    """Read the cases, and raise unless their results can go into `folder` with no input or table of the user's lost."""
    check_writable(folder, folder=True)
    # A side that makes no sense fails only its own case.
    cases, problems = inspect_cases(source, check_sides=False)
    if problems:
        raise InputError("\n".join(problems))
    tables = [folder / RESULTS_TABLE, folder / CASES_TABLE, folder / PAGE]
    outputs = [output_for(folder, case.id) for case in cases]
    files = [file for one in outputs for file in at_risk(one, structures) + Exports.of(one, structures, export).files]
    refuse_overwriting(
        [folder, *tables, *files],
        [source if isinstance(source, str | Path) else None, *(file for case in cases for file in case.files)],
    )
    for table in [] if overwrite else tables:
        refuse_replacing(table)
    return cases


def _located(case: Case, side: str | None) -> Case:
    """With paths that hold in a worker's directory too."""
    return replace(
        case,
        images=tuple(Path(image).absolute() for image in case.images),
        landmarks=Path(case.landmarks).absolute() if case.landmarks else None,
        side=case.side or side,
    )


def _copied(model: Model | str | Path, copy: Path) -> tuple[Path, str]:
    """The copy and its recipe. With it, a batch is all of one model even if the file is rebuilt meanwhile."""
    with standing_for(copy, copy.parents[1]):
        if isinstance(model, Model):
            model.save(copy)
        else:
            copy_file(model_path(model), copy)
    return copy, f"{__version__} {digest(copy)}"


def _first_columns(cases: Sequence[Case], structures: Sequence[Structure]) -> list[Row]:
    """What every row has, even if its case fails or its result is older than these columns."""
    has_subjects = any(case.phase or case.subject not in ("", case.id) for case in cases)
    return [
        {"id": case.id, "status": None, "reason": None, "side": None}
        | ({"subject": case.subject or case.id, "phase": case.phase} if has_subjects else {})
        | dict.fromkeys(structure.name + EXPECTED_DICE for structure in structures)
        for case in cases
    ]


def _or_users_work(row: Row, output: Path) -> Row:
    """A failure must not take out of the tables, and so out of the analysis, a result that the user has worked on."""
    if row["status"] == "failed":
        with suppress(InputError, OSError):
            standing = Standing(output)
            if standing.exists and (standing.changed or standing.record.own_clicks):
                kept = standing_row(standing)
                return kept | {"status": "review", "reason": joined(kept["reason"], f"{NOT_REDONE}: {row['reason']}")}
    return row


def _result_case(case: Case, row: Row, output: Path) -> Case:
    if row["status"] == "failed":
        return replace(case, segmentation=None, side=SIDES.get(case.side or ""))
    if row.get(FRAME_COUNT_COLUMN):
        # The label map is of one frame, so neither the 4D scan nor the clicks on its first frame go with it.
        case = replace(case, images=(), landmarks=None)
    return replace(case, segmentation=output, side=row["side"])
