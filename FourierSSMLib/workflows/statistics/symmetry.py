"""A subject's left against their mirrored right."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...anatomy.measures import rounded
from ...core.cases import Case
from ...core.phases import phase_of
from ...geometry.distance import SurfaceFinder
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...shapes.template import Shape, Template

FEWEST_SHARED_POINTS = 20


@dataclass(frozen=True)
class Asymmetry:
    left: int
    """The index of the case."""
    right: int
    difference: np.ndarray
    """(p,) millimetres by which the left lies outside the mirrored right; NaN where either scan does not reach."""
    areas: np.ndarray

    @property
    def figures(self) -> dict[str, float]:
        known = ~np.isnan(self.difference)
        difference, areas = self.difference[known], self.areas[known]
        return {
            "mean_distance_mm": rounded(float(np.average(abs(difference), weights=areas))),
            "largest_distance_mm": rounded(float(abs(difference).max())),
            "left_minus_right_mm": rounded(float(np.average(difference, weights=areas))),
        }


def asymmetries(template: Template, cases: Sequence[Case], shapes: Sequence[Shape]) -> list[Asymmetry]:
    """For each subject and phase with one left and one right. The frame has already mirrored one of them."""
    sides: dict[tuple[str, str], dict[str | None, list[int]]] = {}
    for index, case in enumerate(cases):
        sides.setdefault((case.subject or case.id, phase_of(case)), {}).setdefault(case.side, []).append(index)
    found = []
    for own in sides.values():
        if len(own.get("left", ())) == len(own.get("right", ())) == 1:
            (left,), (right,) = own["left"], own["right"]
            shared = shapes[left].seen & shapes[right].seen & ~template.cut_cap
            if shared.sum() >= FEWEST_SHARED_POINTS:
                points = shapes[left].points
                difference = _difference(template, points, shapes[right].points, shared)
                found.append(Asymmetry(left, right, difference, Mesh(points, template.faces).point_areas))
    return found


def _difference(template: Template, left: np.ndarray, right: np.ndarray, shared: np.ndarray) -> np.ndarray:
    right = Pose.fit(right[shared], left[shared]).to_world(right)
    difference, normals = np.full(len(left), np.nan), Mesh(left, template.faces).normals
    for structure in np.unique(template.owner[shared]):
        own = shared & (template.owner == structure)
        gaps = left[own] - SurfaceFinder(template.surface(right, structure)).closest(left[own])[0]
        difference[own] = np.linalg.norm(gaps, axis=1) * np.sign(np.einsum("pi,pi->p", gaps, normals[own]))
    return difference
