"""The heart: z runs from the apex to the base, and x towards the right ventricle."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ...core.cases import Landmarks, Structure
from ...core.errors import InputError
from ...geometry.cuts import end_shares
from ...geometry.nesting import find_nesting
from ...geometry.pose import Pose
from ...geometry.reference import Reference
from ...geometry.volume import Volume
from ...shapes.template import Template
from ..base import Anatomy
from ..measures import Cycle, Measures, NotMeasurable
from ..size import wide_at_edge
from ..specimen import Specimen
from ..views import Camera, MeasureChart, X, Y, Z
from .chambers import cardiac_landmarks, cardiac_roles
from .frame import cardiac_frame, label_frame
from .function import FUNCTION_COLUMNS, INDEXED_COLUMNS, add_cardiac_function, cine_function, note_stroke_volumes
from .measures import PLAUSIBLE, WALL_COLUMNS, heart_measures, sparse_slice_doubts
from .plan import HeartPlan
from .plots import bulls_eye

WIDEST_APEX = 0.75
"""As a share of the heart's largest section: a stack that ends wider than this at both ends has lost its apex."""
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
    plausible = PLAUSIBLE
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
    indexed_columns = INDEXED_COLUMNS
    abbreviations = ("lv", "rv", "edv", "esv", "bsa")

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
        return cardiac_frame(landmarks, scan, mirrored)

    def frame_of(self, reference: Reference, template: Template, mean: np.ndarray, side: str | None) -> Pose:
        labels = reference.labels
        try:
            return label_frame(labels, cardiac_roles(template.structures, template.encloses, labels))
        except NotMeasurable as reason:
            raise InputError(f"{reference.name}: {reason}.") from None

    def measures_of(self, specimen: Specimen) -> Measures:
        sizes = super().measures_of(specimen)
        return sizes | heart_measures(specimen, sizes)

    def examine(self, specimen: Specimen) -> Measures:
        """A size that is impossible says more than the slices' spacing does, so that is checked last."""
        return super().examine(specimen).doubting(sparse_slice_doubts(specimen.labels))

    def is_truncated(self, specimen: Specimen, structure: int) -> bool:
        """A stack of thick slices ends wide at the base by plan, so along it only two wide ends show a loss."""
        labels = specimen.labels
        axis = labels.voxels.thick_axis
        if axis is None:
            return super().is_truncated(specimen, structure)
        both_ends = labels.at_edge[axis].all() and end_shares(labels.voxels.voxels)[axis].min() > WIDEST_APEX
        return bool(both_ends or np.delete(wide_at_edge(specimen, structure), axis, 0).any())

    def cycle(self, frames: Sequence[Measures]) -> Cycle:
        return cine_function(frames)

    def add_subject_measures(self, rows: Sequence[MutableMapping[str, Any]]) -> None:
        add_cardiac_function(rows)

    def add_derived(self, rows: Sequence[MutableMapping[str, Any]]) -> None:
        super().add_derived(rows)
        note_stroke_volumes(rows)
