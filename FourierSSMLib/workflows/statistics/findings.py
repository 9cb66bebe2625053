"""Everything that `analyze` finds, before it is written or drawn."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np

from ...anatomy.base import Anatomy
from ...anatomy.body_surface import BSA_COLUMN, FORMULA, PER_BSA, add_body_surface
from ...core.cases import Case
from ...core.errors import InputError
from ...core.phases import phase_of
from ...shapes.space import ShapeSpace
from ...shapes.template import Shape
from ..batch.rows import FRAME_COUNT_COLUMN, NOTE_COLUMN, joined
from ..privacy import shareable_covariates
from .atlas import Atlas
from .columns import read_column
from .comparison import Comparison, Displacements, compare
from .design import Design
from .members import Member
from .scores import Scores, score_shapes
from .sentences import comparison_summary, methods
from .symmetry import Asymmetry, asymmetries
from .variation import CohortModes

UNITS = {"mm": "mm", "mm2": "mm²", "ml": "mL", "g": "g", "deg": "°", "percent": "%", "m2": "m²"}
SIZE = "size"
"""What `--adjust` calls `Displacements.sizes`."""
MOST_NAMED = 20
"""Of the cases that one message is about."""


@dataclass(frozen=True)
class Question:
    by: str | None = None
    adjust: tuple[str, ...] = ()
    include_review: bool = False
    seed: int = 0

    def check(self, cases: Sequence[Case]) -> None:
        """Refuse a mistyped or ambiguous column before the long work. Sides and measures are yet to be found."""
        if not self.by:
            if self.adjust:
                raise InputError("--adjust: needs --by, the column whose effect is to be adjusted")
        elif self.by.strip().casefold() != "side":
            later = [name for name in self.adjust if name.strip().casefold() in (SIZE, "side") or _is_measure(name)]
            Design.of(cases, self.by, [name for name in self.adjust if name not in later])


@dataclass(frozen=True)
class Findings:
    atlas: Atlas
    question: Question
    everyone: list[Member]
    rows: list[dict[str, Any]]
    """measures.csv: one for each of `everyone`."""
    unlisted: list[str]
    """The names of segmentations that lie in the folder, but belong to no case."""
    members: list[Member]
    """The cases that could be read. Everything below is in their order."""
    shapes: list[Shape]
    included: np.ndarray
    """False for those that await review, which count towards nothing about the cohort."""
    measures: dict[str, np.ndarray]
    """A number or NaN per case. Measures of one moment are split by phase, as in `name ED`."""
    scores: Scores
    """In the model, or with none in the cohort's own."""
    modes: CohortModes | None
    comparison: Comparison | None
    asymmetries: list[Asymmetry]
    notes: list[tuple[str, str]]
    """Ids, each with what is worth knowing about its measures. Never the user's own column of notes."""

    @property
    def cases(self) -> list[Case]:
        return [member.case for member in self.members]

    @property
    def case_values(self) -> np.ndarray:
        """Each case's group index or number; NaN if it is in no comparison."""
        values = np.full(len(self.members), np.nan)
        if self.comparison:
            values[self.included] = self.comparison.design.case_values
        return values

    @property
    def failed(self) -> list[dict[str, Any]]:
        return [row for row in self.rows if row["status"] == "failed"]

    @property
    def summary(self) -> list[str]:
        """The findings in plain sentences."""
        subjects = {case.subject or case.id for case in compress(self.cases, self.included)}
        review = sum(row["status"] == "review" for row in self.rows)
        lines = [
            f"Cases analysed: {self.included.sum()}. Subjects: {len(subjects)}. To review: {review}. "
            f"Shape outliers: {sum(map(bool, self.scores.outliers))}. Failed: {len(self.failed)}.",
            *_flagged_summary(self.everyone, self.question),
        ]
        if self.unlisted:
            lines.append(f"Segmentations in the folder that no case leads to, so not analysed: {len(self.unlisted)}.")
        if self.comparison:
            lines += comparison_summary(self.comparison)
        if self.asymmetries:
            mean = np.mean([pair.figures["mean_distance_mm"] for pair in self.asymmetries])
            lines.append(
                f"Left and mirrored right lie {mean:.2f} mm apart on average (pairs: {len(self.asymmetries)})."
            )
        return lines

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        used = list(compress(self.members, self.included))
        text = methods(self.atlas, self.everyone, used, self.comparison, self.question.seed)
        return f"{text} {FORMULA}" if BSA_COLUMN in self.measures else text


def find(atlas: Atlas, everyone: Sequence[Member], question: Question, unlisted: Sequence[str] = ()) -> Findings:
    if question.include_review:
        everyone = list(map(_failed_if_unread, everyone))
    rows = [_row(member) for member in everyone]
    read = [member.shape is not None for member in everyone]
    members, measured = list(compress(everyone, read)), list(compress(rows, read))
    if not members:
        raise InputError("\n".join(f"{member.case.id}: {member.error}" for member in everyone[:MOST_NAMED]))
    cases, shapes = [member.case for member in members], [member.shape for member in members if member.shape]
    included = np.array([question.include_review or not member.flagged for member in members])
    modes = CohortModes.of(atlas.template, shapes, included) if included.any() else None
    pca = atlas.pca or (modes.pca if modes else ShapeSpace.from_shapes(atlas.mean[None]))
    scores = score_shapes(pca, atlas.template, shapes)
    for row, outlier in zip(measured, scores.outliers, strict=True):
        if outlier:
            row.update(status="review", reason=joined(row["reason"], f"outlier: {outlier}"))
    # A doubtful phase must not reach the tests through its subject's other row either.
    atlas.anatomy.add_subject_measures([row for row in compress(measured, included) if FRAME_COUNT_COLUMN not in row])
    table = [member.case for member in everyone]
    if atlas.anatomy.indexed_columns:
        add_body_surface(rows, table)
    atlas.anatomy.add_derived(measured)
    by_phase = bool(question.by) and read_column(table, str(question.by), "--by").name == "phase"
    measures = _measure_columns(measured, cases, atlas.anatomy, split=not by_phase)
    used, comparison = {case.id for case in compress(cases, included)}, None
    if question.by:
        kept = {name: values[included] for name, values in measures.items()}
        comparison = _compared(atlas, everyone, used, kept, question)
    notes = [(row["id"], row[NOTE_COLUMN]) for row in measured if row.get(NOTE_COLUMN)]
    _add_covariates(rows, table, used)
    sides = [case if own else replace(case, side=None) for case, own in zip(cases, included, strict=True)]
    return Findings(
        atlas,
        question,
        list(everyone),
        rows,
        list(unlisted),
        members,
        shapes,
        included,
        measures,
        scores,
        modes,
        comparison,
        asymmetries(atlas.template, sides, shapes),
        notes,
    )


def _compared(
    atlas: Atlas, everyone: Sequence[Member], used: set[str], measures: dict[str, np.ndarray], question: Question
) -> Comparison:
    """`used` holds the ids of those that are compared, and `measures` their values."""
    members = [member for member in everyone if member.case.id in used]
    cases, others = [member.case for member in members], [each.case for each in everyone if each.case.id not in used]
    try:
        if not members:
            raise InputError(f"--by {question.by}: no case is left to compare")
        displacements = Displacements.of(atlas.template, [member.shape for member in members if member.shape])
        design = Design.of(cases, str(question.by), question.adjust, measures | {SIZE: displacements.sizes}, others)
    except InputError as error:
        failures = [f"{each.case.id}: {each.error}" for each in everyone if each.error][:MOST_NAMED]
        raise InputError("\n".join([str(error), *_flagged_summary(everyone, question), *failures])) from error
    untested = atlas.cut_sizes | {each.name for each in design.adjusted}
    tested = {name: values for name, values in measures.items() if not {name, unphased(name)} & untested}
    return compare(displacements, cases, tested, design, np.random.default_rng(question.seed))


def _failed_if_unread(member: Member) -> Member:
    """A flagged case that was asked for and cannot be read is not left out for its flag, nor is it included."""
    return replace(member, row=member.row | {"status": "failed"}, flagged=False) if member.error else member


def _flagged_summary(everyone: Sequence[Member], question: Question) -> list[str]:
    """By group, because leaving out more of one group than of another is itself a bias."""
    flagged = np.array([member.flagged for member in everyone])
    if not flagged.any():
        return []
    counts = ""
    if question.by and (column := read_column([member.case for member in everyone], question.by, "--by")).groups:
        sizes, own = Counter(column.values), Counter(column.values[flagged])
        counts = f" ({', '.join(f'{name}: {own[n]} of {sizes[n]}' for n, name in enumerate(column.groups))})"
    if question.include_review:
        return [f"Flagged for review by segmentation, and included all the same: {flagged.sum()}{counts}."]
    return [
        f"Flagged for review by segmentation, and left out: {flagged.sum()}{counts}. "
        "Edit them, run `fourierssm accept`, or give --include-review."
    ]


def _row(member: Member) -> dict[str, Any]:
    case = member.case
    labels = {"subject": case.subject, "phase": case.phase, "side": case.side}
    return {"id": case.id, "status": "", "reason": ""} | labels | member.row | labels


def _add_covariates(rows: Sequence[dict[str, Any]], cases: Sequence[Case], used: set[str]) -> None:
    """One that has the name of a column of ours gets a prefix."""
    ours = {column for row in rows for column in row} | {"included"}
    for row, case in zip(rows, cases, strict=True):
        row["included"] = "yes" if case.id in used else "no"
        row |= {
            f"covariate_{name}" if name in ours else name: text for name, text in shareable_covariates(case).items()
        }


def unphased(name: str) -> str:
    """The column of measures.csv from which one of `Findings.measures` was taken."""
    return name.removesuffix(" ED").removesuffix(" ES")


def _is_measure(column: str) -> bool:
    return unphased(column).rpartition("_")[2] in UNITS


def _measure_columns(
    rows: Sequence[dict[str, Any]], cases: Sequence[Case], anatomy: Anatomy, split: bool
) -> dict[str, np.ndarray]:
    phases = np.array([phase_of(case) for case in cases])
    columns: dict[str, np.ndarray] = {}
    for name in dict.fromkeys(name for row in rows for name in row if _is_measure(name)):
        values = np.array([row.get(name) for row in rows], float)
        is_of_moment = name.removesuffix(PER_BSA) not in (*anatomy.subject_columns, BSA_COLUMN)
        if split and is_of_moment and {"ED", "ES"} <= set(phases):
            columns |= {f"{name} {phase}": np.where(phases == phase, values, np.nan) for phase in ("ED", "ES")}
        elif split or is_of_moment:
            columns[name] = values
    return columns
