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
from .permutation import LEVEL, corrected_p, effects_of, overall_test
from .separation import separation
from .shuffles import SHUFFLES, Shuffles

LEAST_SHARE_SEEN = 0.75


@dataclass(frozen=True)
class Displacements:
    """How far each case lies outside the cohort's mean surface. Sliding along it is no change of shape."""

    mean: Mesh
    with_size: np.ndarray
    """(n, p) millimetres along the mean's normals; NaN where the case's scan does not reach, or too few others do."""
    without_size: np.ndarray
    sizes: np.ndarray
    """(n,) millimetres: the mean's root mean square radius, times the scale that fits it to each case."""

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
        residuals, scales = np.full((2, *seen.shape), np.nan), np.ones(len(seen))
        for case, own in enumerate(seen):
            for residual, basis in zip(residuals, (motions[own, :-1], motions[own]), strict=True):
                fit = np.linalg.lstsq(basis * root_areas[own, None], (outwards[case] * root_areas)[own], 1e-4)[0]
                residual[case, own] = outwards[case, own] - basis @ fit
            scales[case] = max(1 + fit[-1], 0.1)
        radius = np.sqrt(np.average(np.square(arms).sum(1), weights=mean.point_areas))
        return cls(mean, residuals[0], residuals[1] / scales[:, None], radius * scales)

    @property
    def tested(self) -> np.ndarray:
        return ~np.isnan(self.with_size).all(0)


@dataclass(frozen=True)
class ShapeDifference:
    """One contrast's map, or that of all the groups together."""

    p: float
    """Of the whole surface."""
    difference: np.ndarray
    """(p,) millimetres outwards; NaN where not tested."""
    interval: tuple[np.ndarray, np.ndarray] | None
    """Point by point. None for the range of three or more groups."""
    p_corrected: np.ndarray
    """(p,) 1 where not tested."""
    significant_share: float
    """Of the tested area."""


@dataclass(frozen=True)
class ShapeTest(ShapeDifference):
    explained: float
    """The share of the variance, beyond the covariates', that goes with the column."""
    pairs: dict[str, ShapeDifference]
    """With three or more groups, by `Design.contrasts`. Every p is corrected for all the pairs."""
    separation: float | None
    """With two groups, the cross-validated area under the ROC curve."""


@dataclass(frozen=True)
class Comparison:
    design: Design
    shuffles: Shuffles
    mean: Mesh
    with_size: ShapeTest
    without_size: ShapeTest
    measures: list[dict[str, Any]]
    """One row per measure, with each group's mean and SD, the effect, its interval and its p."""
    measure_pairs: list[dict[str, Any]]
    """With three or more groups, one row per measure and pair."""

    @property
    def variants(self) -> dict[str, ShapeTest]:
        return {"with size": self.with_size, "without size": self.without_size}


def compare(
    displacements: Displacements,
    cases: Sequence[Case],
    measures: Mapping[str, np.ndarray],
    design: Design,
    random: np.random.Generator,
) -> Comparison:
    """`measures` holds one number per case, or NaN, under each name."""
    if not displacements.tested.any():
        raise InputError(f"--by {design.column}: no part of the shape is covered by enough of the scans")
    shuffles, mean = design.shuffles(SHUFFLES, random), displacements.mean
    with_size, without_size = (
        _shape_test(design, without_phase(data, cases, design), mean.point_areas, shuffles, random)
        for data in (displacements.with_size, displacements.without_size)
    )
    return Comparison(design, shuffles, mean, with_size, without_size, *_measure_rows(design, measures, shuffles))


def without_phase(data: np.ndarray, cases: Sequence[Case], design: Design) -> np.ndarray:
    """Each case's departure from its phase's mean, so that a subject who lacks one phase does not stand out."""
    phases = np.array([phase_of(case) for case in cases])
    alike = phases == np.unique(phases)[:, None]
    # A phase that goes with one value of the column holds the very effect that is sought.
    if any(len(np.unique(design.values[design.rows[:, own].any(1)])) == 1 for own in alike):
        return data
    means = alike @ np.nan_to_num(data) / (alike @ np.isfinite(data).astype(float)).clip(1)
    return data - means[alike.argmax(0)]


def _shape_test(
    design: Design, data: np.ndarray, areas: np.ndarray, shuffles: Shuffles, random: np.random.Generator
) -> ShapeTest:
    """Test the cases' displacements (n, p)."""
    tested = ~np.isnan(data).all(0)
    overall, effects = overall_test(design, data, areas, shuffles), effects_of(design, data)
    corrected = corrected_p(design, data, shuffles)

    def share(p_corrected: np.ndarray) -> float:
        return float(areas[p_corrected <= LEVEL].sum() / areas[tested].sum())

    each = [
        ShapeDifference(float(p), value, (low, high), points, share(points))
        for p, value, low, high, points in zip(overall.p, effects.value, *effects.interval, corrected, strict=True)
    ]
    if len(each) == 1:
        area = separation(design, data, areas, random) if design.groups else None
        return ShapeTest(**vars(each[0]), explained=overall.explained, pairs={}, separation=area)
    widest, least = np.fmax.reduce(abs(effects.value)), corrected.min(0)
    pairs = dict(zip(design.contrasts, each, strict=True))
    return ShapeTest(float(overall.p.min()), widest, None, least, share(least), overall.explained, pairs, None)


def mean_and_sd(values: np.ndarray) -> tuple[float | None, float | None]:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else None, float(known.std(ddof=1)) if len(known) > 1 else None


def _measure_rows(
    design: Design, measures: Mapping[str, np.ndarray], shuffles: Shuffles
) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    if not measures:
        return [], []
    data = np.array(list(measures.values())).T
    effects = effects_of(design, data)
    corrected = np.where(np.isnan(effects.value), np.nan, corrected_p(design, data, shuffles))
    table = np.array([effects.value, *effects.interval, effects.p, corrected]).T
    rows, pairs = [], []
    for name, values, own in zip(measures, design.unit_means(data).T, table, strict=True):
        row: dict[str, Any] = {"measure": name, "subjects": len(set(design.subjects[~np.isnan(values)]))}
        for index, group in enumerate(design.groups):
            row[f"mean_{group}"], row[f"sd_{group}"] = mean_and_sd(values[design.values == index])
        if len(own) == 1:
            rows.append(row | _effect_cells(*own[0]))
            continue
        rows.append(row | _effect_cells(np.fmax.reduce(abs(own[:, 0])), *[np.nan] * 3, np.fmin.reduce(own[:, -1])))
        pairs += [
            {"measure": name, "pair": pair} | _effect_cells(*cells)
            for pair, cells in zip(design.contrasts, own, strict=True)
        ]
    return rows, pairs


def _effect_cells(*numbers: float) -> dict[str, float | None]:
    columns = zip(("effect", "ci_low", "ci_high", "p", "p_corrected"), numbers, strict=True)
    return {column: float(number) if np.isfinite(number) else None for column, number in columns}
