"""Whether shapes and measures differ between groups, or change with a number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.cases import Case
from ...core.errors import InputError
from ...core.phases import phase_of
from ...geometry.mesh import Mesh
from ...shapes.template import Shape, Template
from .design import Design
from .permutation import LEVEL, SHUFFLES, permutation_test

LEAST_SHARE_SEEN = 0.75


@dataclass(frozen=True)
class Displacements:
    """How far each case lies outside the cohort's mean surface. Sliding along it is no change of shape."""

    mean: Mesh
    with_size: np.ndarray
    """(n, p) millimetres along the mean's normals; NaN where the case's scan does not reach, or too few others do."""
    without_size: np.ndarray

    @classmethod
    def of(cls, template: Template, shapes: Sequence[Shape]) -> "Displacements":
        points = np.array([shape.points for shape in shapes], np.float32)
        seen = np.array([shape.seen for shape in shapes]) & ~template.cut_cap
        seen &= seen.mean(0) >= LEAST_SHARE_SEEN
        mean = Mesh(points.mean(0, dtype=float), template.faces)
        normals, arms, root_areas = mean.normals, mean.points - mean.points.mean(0), np.sqrt(mean.point_areas)
        outwards = np.einsum("npi,pi->np", points - mean.points, normals)
        # Procrustes analysis, point to plane and linearised: shifts, turns and, last, growth.
        motions = np.c_[normals, np.cross(arms, normals), np.einsum("pi,pi->p", arms, normals)]
        residuals = np.full((2, *seen.shape), np.nan)
        for case, own in enumerate(seen):
            for residual, basis in zip(residuals, (motions[own, :-1], motions[own]), strict=True):
                fit = np.linalg.lstsq(basis * root_areas[own, None], (outwards[case] * root_areas)[own], 1e-4)[0]
                residual[case, own] = outwards[case, own] - basis @ fit
            residuals[1, case] /= max(1 + fit[-1], 0.1)
        return cls(mean, *residuals)

    @property
    def tested(self) -> np.ndarray:
        return ~np.isnan(self.with_size).all(0)


@dataclass(frozen=True)
class ShapeDifference:
    p: float
    explained: float
    """The share of the variance that goes with the column."""
    difference: np.ndarray
    """(p,) millimetres outwards, as `Outcome.effect`; NaN where not tested."""
    p_corrected: np.ndarray
    """(p,) 1 where not tested."""
    significant_share: float
    """Of the tested area."""


@dataclass(frozen=True)
class Comparison:
    design: Design
    mean: Mesh
    with_size: ShapeDifference
    without_size: ShapeDifference
    measures: list[dict[str, Any]]
    """One row per measure, with each group's mean and SD, the effect and its corrected p."""

    @property
    def variants(self) -> dict[str, ShapeDifference]:
        return {"with size": self.with_size, "without size": self.without_size}


def compare(
    template: Template,
    shapes: Sequence[Shape],
    cases: Sequence[Case],
    measures: Mapping[str, np.ndarray],
    design: Design,
    random: np.random.Generator,
) -> Comparison:
    """`measures` holds one number per case, or NaN, under each name."""
    displacements = Displacements.of(template, shapes)
    if not displacements.tested.any():
        raise InputError(f"--by {design.column}: no part of the shape is covered by enough of the scans")
    with_size, without_size = (
        shape_difference(design, without_phase(data, cases, design), displacements.mean, random)
        for data in (displacements.with_size, displacements.without_size)
    )
    return Comparison(design, displacements.mean, with_size, without_size, _measure_rows(design, measures, random))


def without_phase(data: np.ndarray, cases: Sequence[Case], design: Design) -> np.ndarray:
    """Each case's departure from its phase's mean, so that a subject who lacks one phase does not stand out."""
    phases = np.array([phase_of(case) for case in cases])
    alike = phases == np.unique(phases)[:, None]
    # A phase that goes with one value of the column holds the very effect that is sought.
    if any(len(np.unique(design.values[design.rows[:, own].any(1)])) == 1 for own in alike):
        return data
    means = alike @ np.nan_to_num(data) / (alike @ np.isfinite(data).astype(float)).clip(1)
    return data - means[alike.argmax(0)]


def shape_difference(
    design: Design, data: np.ndarray, mean: Mesh, random: np.random.Generator, shuffles: int = SHUFFLES
) -> ShapeDifference:
    """Test the cases' displacements (n, p)."""
    tested, areas = ~np.isnan(data).all(0), mean.point_areas
    outcome = permutation_test(design, design.unit_means(data[:, tested]), areas[tested], random, shuffles)
    difference, p_corrected = np.full(len(tested), np.nan), np.ones(len(tested))
    difference[tested], p_corrected[tested] = outcome.effect, outcome.p_corrected
    share = areas[p_corrected <= LEVEL].sum() / areas[tested].sum()
    return ShapeDifference(outcome.p, outcome.explained, difference, p_corrected, float(share))


def mean_and_sd(values: np.ndarray) -> tuple[float | None, float | None]:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None, float(known.std(ddof=1)) if len(known) > 1 else None


def _measure_rows(
    design: Design, measures: Mapping[str, np.ndarray], random: np.random.Generator
) -> list[dict[str, Any]]:
    if not measures:
        return []
    data = design.unit_means(np.array(list(measures.values())).T)
    outcome = permutation_test(design, data, np.ones(len(measures)), random)
    rows = []
    for name, values, effect, p in zip(measures, data.T, outcome.effect, outcome.p_corrected, strict=True):
        row: dict[str, Any] = {"measure": name, "subjects": len(set(design.subjects[~np.isnan(values)]))}
        for index, group in enumerate(design.groups):
            row[f"mean_{group}"], row[f"sd_{group}"] = mean_and_sd(values[design.values == index])
        known = bool(np.isfinite(effect))
        rows.append(row | {"effect": float(effect) if known else None, "p_corrected": float(p) if known else None})
    return rows
