"""From a cohort's segmentations to a folder of findings."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

from ..core.cases import Case
from ..core.errors import InputError
from ..core.progress import Progress, counted, silent
from ..core.settings import DEFAULT_EXPORTS, EXPORTS
from ..files.cases import TABLE_NAME
from ..files.output import refuse_overwriting, scratch_folder
from ..files.provenance import publish, refuse_replacing
from ..files.structures import Wanted
from ..files.writable import check_writable
from ..model.model import Model, load
from ..model.starters import model_path
from .export import export_shapes
from .report.page import write_report
from .report.tables import write_findings
from .statistics.atlas import Atlas
from .statistics.findings import Findings, Question, find
from .statistics.listing import list_cases
from .statistics.members import read_members, recorded_doubt

REPORT = "report.html"

log = logging.getLogger("FourierSSMLib")


def analyze(
    model: Model | str | Path | None,
    cases: str | Path | Sequence[Case],
    folder: str | Path,
    by: str | None = None,
    progress: Progress = silent,
    *,
    adjust: str | Sequence[str] = (),
    structures: Wanted | None = None,
    anatomy: str | None = None,
    include_review: bool = False,
    export: Collection[str] = DEFAULT_EXPORTS,
    seed: int = 0,
    overwrite: bool = False,
) -> Findings:
    """Measure and compare segmented cases, and write the tables, shapes and report.html into `folder`.

    `cases` is a table with a `segmentation` column, a folder that `segment` wrote, or one of label maps or surfaces.
    With no `model`, the cases are put into correspondence as this `anatomy`. `structures` is as for `build`.
    `adjust` names columns, measures or "size". A bad case gives a `failed` row.
    Results that `segment` flagged count only once edited or accepted, or with `include_review`.
    An earlier analysis in `folder` is replaced, but a file that the user made or edited only with `overwrite`.
    """
    folder = Path(folder)
    question = Question(by, (adjust,) if isinstance(adjust, str) else tuple(adjust or ()), include_review, seed)
    if unknown := set(export) - set(EXPORTS):
        raise InputError(f"Unknown export {min(unknown)!r}: choose from {', '.join(EXPORTS)}.")
    check_writable(folder, folder=True)
    if not overwrite:
        refuse_replacing(folder / REPORT)
    sources = [model_path(each) for each in (model, cases) if isinstance(each, str | Path)]
    listed, unlisted = list_cases(cases)
    question.check(listed)
    if unlisted:
        log.warning("No case leads to these segmentations, so they are not analysed: %s", ", ".join(unlisted))
    atlas = _atlas(model, [case for case in listed if case.segmentation], anatomy, structures, progress)
    members = read_members(atlas, listed, progress)
    progress("Statistics", 0, 1)
    findings = find(atlas, members, question, unlisted)
    progress("Statistics", 1, 1)
    with scratch_folder(folder) as staged:
        write_findings(findings, staged)
        export_shapes(atlas.template, findings.cases, findings.shapes, staged, export, progress)
        for path in counted([staged / REPORT], "Drawing the report", 1, progress):
            write_report(findings, path)
        outputs = [folder / path.relative_to(staged) for path in staged.rglob("*.*")]
        tables = [source / TABLE_NAME for source in sources]
        refuse_overwriting(outputs, [*sources, *tables, *(file for case in listed for file in case.files)])
        publish(staged, folder / REPORT, overwrite)
    return findings


def _atlas(
    model: Model | str | Path | None,
    cases: Sequence[Case],
    anatomy: str | None,
    structures: Wanted | None,
    progress: Progress,
) -> Atlas:
    if model is None:
        trusted = [case for case in cases if not recorded_doubt(case)]
        return Atlas.of_cohort(trusted or cases, anatomy, structures, progress)
    model = model if isinstance(model, Model) else load(model)
    if anatomy not in (None, model.anatomy.name):
        raise InputError(f"--anatomy {anatomy}: the model's is {model.anatomy.name}; leave out one or the other")
    return Atlas.of_model(model, cases, structures)
