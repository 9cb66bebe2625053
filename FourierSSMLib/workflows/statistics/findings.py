"""Everything that `analyze` finds, before it is written or drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...anatomy.base import Anatomy
from ...core.cases import Case
from ...core.errors import InputError
from ...core.phases import phase_of
from ...model.model import Model
from ...shapes.template import Shape
from ..batch.cine import FRAME_COUNT_COLUMN
from .comparison import Comparison, compare
from .design import Design
from .members import Member
from .permutation import LEVEL
from .scores import Scores, score_shapes
from .symmetry import Asymmetry, asymmetries

UNITS = {"mm": "mm", "mm2": "mm²", "ml": "mL", "g": "g", "deg": "°", "percent": "%"}


@dataclass(frozen=True)
class Findings:
    model: Model
    rows: list[dict[str, Any]]
    """measures.csv: one per case, failed ones too."""
    members: list[Member]
    """The cases that could be read. Everything below is in their order."""
    shapes: list[Shape]
    measures: dict[str, np.ndarray]
    """A number or NaN per case. Measures of one moment are split by phase, as in `name ED`."""
    scores: Scores
    comparison: Comparison | None
    asymmetries: list[Asymmetry]

    @property
    def cases(self) -> list[Case]:
        return [member.case for member in self.members]

    @property
    def failed(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] == "failed"]

    @property
    def summary(self) -> list[str]:
        """The findings in plain sentences."""
        subjects, review = (
            {case.subject or case.id for case in self.cases},
            sum(row["status"] == "review" for row in self.rows),
        )
        lines = [
            f"Cases analysed: {len(self.members)}. Subjects: {len(subjects)}. To review: {review}. "
            f"Shape outliers: {sum(map(bool, self.scores.outliers))}. Failed: {len(self.failed)}."
        ]
        if self.comparison:
            design = self.comparison.design
            claim = (
                f"difference between {' and '.join(design.groups)}" if design.groups else f"trend with {design.column}"
            )
            if len(design.groups) > 2:
                claim = f"difference among the {len(design.groups)} values of {design.column}"
            for name, test in self.comparison.variants.items():
                lines.append(
                    f"Shape {name}: {'a' if test.p <= LEVEL else 'no'} significant {claim} (p = {p_text(test.p)}, "
                    f"{test.explained:.0%} of the variance). "
                    f"Point by point, it is significant on {test.significant_share:.1%} of the surface."
                )
            lines += design.notes
        if self.asymmetries:
            mean = np.mean([pair.figures["mean_distance_mm"] for pair in self.asymmetries])
            lines.append(
                f"Left and mirrored right lie {mean:.2f} mm apart on average (pairs: {len(self.asymmetries)})."
            )
        return lines


def p_text(p: float) -> str:
    return f"{p:.2f}" if p >= 0.1 else f"{p:.3f}" if p >= 0.001 else f"{p:.4f}"


def find(model: Model, everyone: Sequence[Member], by: str | None, random: np.random.Generator) -> Findings:
    members = [member for member in everyone if member.shape is not None]
    if not members:
        raise InputError("\n".join(f"{member.case.id}: {member.row['reason']}" for member in everyone[:20]))
    cases, shapes = [member.case for member in members], [member.shape for member in everyone if member.shape]
    scores = score_shapes(model.pca, model.template, shapes)
    rows = [_row(member) for member in everyone]
    measured = [row for row in rows if row["status"] != "failed"]
    model.anatomy.add_subject_measures([row for row in measured if FRAME_COUNT_COLUMN not in row])
    for row, outlier in zip(measured, scores.outliers, strict=True):
        if outlier:
            row.update(status="review", reason="; ".join(filter(None, [row["reason"], f"outlier: {outlier}"])))
    design = Design.of(cases, by) if by else None
    measures = _measure_columns(measured, cases, model.anatomy, split=design is None or design.column != "phase")
    comparison = None
    if design:
        comparable = {name: values for name, values in measures.items() if name.split(" E")[0] not in cut_sizes(model)}
        comparison = compare(model.template, shapes, cases, comparable, design, random)
    for row, member in zip(rows, everyone, strict=True):
        row.update({column: text for column, text in member.case.covariates.items() if column not in row})
    return Findings(
        model, rows, members, shapes, measures, scores, comparison, asymmetries(model.template, cases, shapes)
    )


def cut_sizes(model: Model) -> set[str]:
    """The columns that depend on how much of a long bone each scan happened to show."""
    cut = [each for index, each in enumerate(model.structures) if model.anatomy.is_cut(model.template, index)]
    return {f"{structure.name}_{size}" for structure in cut for size in ("volume_ml", "area_mm2")}


def _row(member: Member) -> dict[str, Any]:
    case = member.case
    labels = {"subject": case.subject, "phase": case.phase, "side": case.side}
    return {"id": case.id, "status": "", "reason": ""} | labels | member.row | labels


def _measure_columns(
    rows: Sequence[dict[str, Any]], cases: Sequence[Case], anatomy: Anatomy, split: bool
) -> dict[str, np.ndarray]:
    phases = np.array([phase_of(case) for case in cases])
    columns: dict[str, np.ndarray] = {}
    for name in dict.fromkeys(name for row in rows for name in row if name.rpartition("_")[2] in UNITS):
        values = np.array([row.get(name) for row in rows], float)
        if split and name not in anatomy.subject_columns and {"ED", "ES"} <= set(phases):
            columns |= {f"{name} {phase}": np.where(phases == phase, values, np.nan) for phase in ("ED", "ES")}
        elif split or name not in anatomy.subject_columns:
            columns[name] = values
    return columns
