"""The findings as tables, text and surfaces."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...files.cases import file_stem
from ...files.output import write_text
from ...files.tables import write_table
from ..batch.cine import save_curve
from ..batch.outputs import output_for
from ..export import write_shape
from ..statistics.comparison import Comparison, ShapeDifference
from ..statistics.findings import Findings
from ..statistics.variation import CohortModes

WRITTEN_MODES = 10
"""As arrays on the mean shape."""


def write_findings(findings: Findings, folder: Path) -> None:
    template, cases, modes = findings.atlas.template, findings.cases, findings.modes
    write_table(folder / "measures.csv", findings.rows)
    scores = [
        {"id": case.id} | findings.scores.row(n) | (modes.row(n) if modes else {}) for n, case in enumerate(cases)
    ]
    write_table(folder / "scores.csv", scores)
    write_text(folder / "summary.txt", "\n".join(findings.summary) + "\n")
    write_text(folder / "methods.txt", findings.methods + "\n")
    for member in findings.members:
        if cine := member.edited_cine:
            save_curve(
                findings.atlas.anatomy, cine.frames, cine.measures, output_for(folder / "curves", member.case.id)
            )
    if modes and modes.pca.rank:
        _write_modes(findings, modes, folder)
    if findings.comparison:
        _write_comparison(findings, findings.comparison, folder)
    pairs = []
    for pair in findings.asymmetries:
        left, shape = cases[pair.left], findings.shapes[pair.left]
        pairs.append({"subject": left.subject, "left": left.id, "right": cases[pair.right].id} | pair.figures)
        path, points = folder / "asymmetry" / f"{file_stem(left.id)}.vtp", shape.pose.to_world(shape.points)
        write_shape(path, template, points, shape.pose.mirrored, left_minus_right_mm=pair.difference)
    _write_numbers(folder / "asymmetry.csv", pairs)


def _write_modes(findings: Findings, modes: CohortModes, folder: Path) -> None:
    pca = modes.pca
    spreads, shares = np.sqrt(pca.variances), 100 * pca.variances / pca.variances.sum()
    rows = [
        {"mode": mode + 1, "sd_mm": spreads[mode] / np.sqrt(len(pca.mean))}
        | {"variance_percent": shares[mode], "cumulative_percent": shares[: mode + 1].sum()}
        for mode in range(pca.rank)
    ]
    _write_numbers(folder / "cohort_modes.csv", rows)
    steps = {f"mode_{n + 1}_mm_per_sd": pca.modes[..., n] * spreads[n] for n in range(min(pca.rank, WRITTEN_MODES))}
    write_shape(folder / "cohort_modes.vtp", findings.atlas.template, pca.mean, **steps)


def _write_comparison(findings: Findings, comparison: Comparison, folder: Path) -> None:
    design, variants = comparison.design, comparison.variants
    asked = {"adjusted_for": ", ".join(each.name for each in design.adjusted), "smallest_p": comparison.shuffles.floor}
    tests = [
        {"test": f"shape {name}", "by": design.column, "subjects": design.subject_count, "p": test.p}
        | {"variance_explained_percent": round(100 * test.explained, 2)}
        | _area(test)
        | {"cross_validated_auc": test.separation and round(test.separation, 3)}
        | asked
        for name, test in variants.items()
    ]
    pairs = [
        {"test": f"shape {name}", "pair": pair, "p_corrected": own.p} | _area(own)
        for name, test in variants.items()
        for pair, own in test.pairs.items()
    ]
    _write_numbers(folder / "tests.csv", tests)
    _write_numbers(folder / "pair_tests.csv", pairs)
    _write_numbers(folder / "measure_tests.csv", comparison.measures)
    _write_numbers(folder / "measure_pair_tests.csv", comparison.measure_pairs)
    maps = {"difference": _arrays(comparison.with_size, comparison.without_size)} | {
        f"pairs/{file_stem(pair.replace(' minus ', '_minus_'))}": _arrays(own, comparison.without_size.pairs[pair])
        for pair, own in comparison.with_size.pairs.items()
    }
    for name, arrays in maps.items():
        write_shape(folder / f"{name}.vtp", findings.atlas.template, comparison.mean.points, False, **arrays)


def _area(test: ShapeDifference) -> dict[str, float]:
    return {"significant_area_percent": round(100 * test.significant_share, 2)}


def _arrays(with_size: ShapeDifference, without_size: ShapeDifference) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for variant, test in (("", with_size), ("_without_size", without_size)):
        arrays |= {f"difference{variant}_mm": test.difference, f"p_corrected{variant}": test.p_corrected}
        if test.interval:
            arrays |= dict(zip((f"ci_low{variant}_mm", f"ci_high{variant}_mm"), test.interval, strict=True))
    return arrays


def _write_numbers(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """A table of numbers to six digits; none if there are no rows."""
    if rows:
        cells = [
            {name: f"{cell:.6g}" if isinstance(cell, float) else cell for name, cell in row.items()} for row in rows
        ]
        write_table(path, cells)
