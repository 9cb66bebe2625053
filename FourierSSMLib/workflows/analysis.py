"""From a cohort's segmentations to a folder of findings."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from ..core.cases import Case
from ..core.errors import InputError
from ..core.progress import Progress, counted, silent
from ..core.settings import DEFAULT_EXPORTS, EXPORTS
from ..files.cases import file_stem, read_cases
from ..files.output import refuse_overwriting
from ..files.provenance import publish, refuse_replacing, scratch_folder
from ..files.tables import write_table
from ..files.writable import check_writable
from ..model.model import Model, load
from .batch.cohort import CASES_TABLE, RESULTS_TABLE
from .export import export_shapes, write_shape
from .report.page import report_page
from .statistics.comparison import Comparison
from .statistics.design import Design
from .statistics.findings import Findings, find
from .statistics.members import read_members

REPORT = "report.html"


def analyze(
    model: Model | str | Path,
    cases: str | Path | Sequence[Case],
    folder: str | Path,
    by: str | None = None,
    progress: Progress = silent,
    *,
    export: Collection[str] = DEFAULT_EXPORTS,
    seed: int = 0,
    overwrite: bool = False,
) -> Findings:
    """Measure and compare segmented cases, and write the tables, shapes and report.html into `folder`.

    `cases` is a table with a `segmentation` column, or a folder that `segment` wrote. A bad case gives a `failed` row.
    An earlier analysis in `folder` is replaced, but a file that the user made or edited only with `overwrite`.
    """
    folder = Path(folder)
    if unknown := set(export) - set(EXPORTS):
        raise InputError(f"Unknown export {min(unknown)!r}: choose from {', '.join(EXPORTS)}.")
    check_writable(folder, folder=True)
    if not overwrite:
        refuse_replacing(folder / REPORT)
    if isinstance(cases, str | Path) and all(Path(cases, table).is_file() for table in (CASES_TABLE, RESULTS_TABLE)):
        cases = Path(cases, CASES_TABLE)
    sources = [Path(each) for each in (model, cases) if isinstance(each, str | Path)]
    model, listed = model if isinstance(model, Model) else load(model), read_cases(cases)
    if not any(case.segmentation for case in listed):
        name = cases if isinstance(cases, str | Path) else "the cases"
        raise InputError(f"{name}: no case has a segmentation; run `fourierssm segment` and analyze its folder")
    if by and by.strip().casefold() != "side":
        Design.of(listed, by)  # A mistyped column is refused before the long work. Sides may yet be found by it.
    findings = find(model, read_members(model, listed, progress), by, np.random.default_rng(seed))
    with scratch_folder(folder) as staged:
        _write_findings(findings, staged)
        export_shapes(model.template, findings.cases, findings.shapes, staged, export, progress)
        for path in counted([staged / REPORT], "Drawing the report", 1, progress):
            path.write_text(report_page(findings), "utf-8")
        outputs = [folder / path.relative_to(staged) for path in staged.rglob("*.*")]
        refuse_overwriting(outputs, [*sources, *(file for case in listed for file in case.files)])
        publish(staged, folder / REPORT, overwrite)
    return findings


def _write_findings(findings: Findings, folder: Path) -> None:
    template, cases = findings.model.template, findings.cases
    write_table(folder / "measures.csv", findings.rows)
    write_table(folder / "scores.csv", [{"id": case.id} | findings.scores.row(n) for n, case in enumerate(cases)])
    (folder / "summary.txt").write_text("\n".join(findings.summary) + "\n", "utf-8")
    if findings.comparison:
        _write_comparison(findings, findings.comparison, folder)
    pairs = []
    for pair in findings.asymmetries:
        left, shape = cases[pair.left], findings.shapes[pair.left]
        pairs.append({"subject": left.subject, "left": left.id, "right": cases[pair.right].id} | pair.figures)
        path, points = folder / "asymmetry" / f"{file_stem(left.id)}.vtp", shape.pose.to_world(shape.points)
        write_shape(path, template, points, shape.pose.mirrored, left_minus_right_mm=pair.difference)
    if pairs:
        write_table(folder / "asymmetry.csv", pairs)


def _write_comparison(findings: Findings, comparison: Comparison, folder: Path) -> None:
    design = comparison.design
    tests = [
        {"test": f"shape {name}", "by": design.column, "subjects": design.subject_count, "p": test.p}
        | {"variance_explained_percent": round(100 * test.explained, 2)}
        | {"significant_area_percent": round(100 * test.significant_share, 2)}
        for name, test in comparison.variants.items()
    ]
    write_table(folder / "tests.csv", tests)
    if comparison.measures:
        rows = [
            {column: f"{cell:.6g}" if isinstance(cell, float) else cell for column, cell in row.items()}
            for row in comparison.measures
        ]
        write_table(folder / "measure_tests.csv", rows)
    write_shape(
        folder / "difference.vtp",
        findings.model.template,
        comparison.mean.points,
        difference_mm=comparison.with_size.difference,
        p_corrected=comparison.with_size.p_corrected,
        difference_without_size_mm=comparison.without_size.difference,
        p_corrected_without_size=comparison.without_size.p_corrected,
    )
