"""The heart: z runs from the apex to the base, and x towards the right ventricle."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ...core.cases import Landmarks, Structure
from ...core.errors import InputError
from ...geometry.mesh import unit
from ...geometry.nesting import find_nesting
from ...geometry.pose import Pose
from ...geometry.reference import Reference
from ...geometry.volume import Volume
from ...shapes.template import Shape, Template
from ..base import Anatomy
from ..measures import Cycle, Measures
from ..views import Camera, MeasureChart, X, Y, Z
from .chambers import cardiac_landmarks, cardiac_roles, short_axis_normal
from .function import FUNCTION_COLUMNS, add_cardiac_function, cine_function
from .measures import WALL_COLUMNS, heart_measures
from .plan import HeartPlan
from .plots import bulls_eye

CLOSEST_CLICKS_MM = 1.0
"""Closer clicks give no direction."""
NESTING_CASES = 8
"""Enough to tell which structure encloses which."""


class Heart(Anatomy):
    name = "heart"
    hints: ClassVar[Mapping[str, str]] = {
        "base": "The centre of the left ventricle's cavity on the slice nearest the valves that shows it",
        "apex": "The centre of the left ventricle's cavity on the slice nearest the tip that shows it",
        "rv": "The centre of the right ventricle's cavity, a third of the way from base to apex",
    }
    plan = HeartPlan
    cameras = (
        Camera("side", Y, Z),
        Camera("from the apex", -Z, Y),
        Camera("other side", -Y, Z),
        Camera("from the right", X, Z),
        Camera("from the left", -X, Z),
    )
    charts = (
        MeasureChart(
            "Wall thickness", WALL_COLUMNS, bulls_eye, "Seen from the apex: the basal segments are outermost."
        ),
    )
    subject_columns = FUNCTION_COLUMNS
    abbreviations = ("lv", "rv", "edv", "esv")

    def frames(
        self,
        references: Sequence[Reference],
        structures: Sequence[Structure],
        landmarks: Sequence[Landmarks | None],
        sides: Sequence[str | None],
    ) -> list[tuple[Pose, Landmarks]]:
        found = list(landmarks)
        if not all(found):
            maps = [reference.labels for reference in references]
            roles = cardiac_roles(structures, find_nesting(maps[:NESTING_CASES], len(structures)), maps[0])
            found = [given or cardiac_landmarks(labels, roles) for given, labels in zip(found, maps, strict=True)]
        return [
            (self.place(points, {}, reference.labels, False), points)
            for points, reference in zip(filter(None, found), references, strict=True)
        ]

    def place(self, landmarks: Landmarks, usual: Landmarks, scan: Volume, mirrored: bool) -> Pose:
        """Breathing shifts the clicks within their slices, so thick slices' own normal is the better long axis."""
        base, apex = landmarks["base"], landmarks["apex"]
        if np.linalg.norm(base - apex) < CLOSEST_CLICKS_MM:
            raise InputError("The landmarks base and apex coincide: put them at the two ends of the left ventricle.")
        z = short_axis_normal(scan, unit(base - apex))
        level = apex + (base - apex) * ((landmarks["rv"] - apex) @ z) / ((base - apex) @ z)
        if np.linalg.norm(landmarks["rv"] - level) < CLOSEST_CLICKS_MM:
            raise InputError("The landmark rv lies on the line from base to apex: put it in the right ventricle.")
        x = unit(landmarks["rv"] - level)
        return Pose(np.array([x, np.cross(x, z) if mirrored else np.cross(z, x), z]), (base + apex) / 2)

    def measure(self, template: Template, shape: Shape, labels: Volume) -> Measures:
        sizes = super().measure(template, shape, labels)
        return sizes | heart_measures(template, shape, labels, sizes)

    def cycle(self, frames: Sequence[Measures]) -> Cycle:
        return cine_function(frames)

    def add_subject_measures(self, rows: Sequence[MutableMapping[str, Any]]) -> None:
        add_cardiac_function(rows)
