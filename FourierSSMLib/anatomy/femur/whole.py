"""The whole femur, or whichever end of it a scan shows. Its frame is the distal femur's."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ...core.cases import Landmarks
from ...core.errors import InputError
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.reference import Reference
from ...geometry.volume import Volume
from ...shapes.template import Template
from ..base import Anatomy
from ..measures import Measures
from ..size import size_columns, size_measures
from ..specimen import Specimen
from ..stability import unstable
from ..surroundings import Surroundings
from ..views import Camera, X, Y, Z
from .bones import femur_index
from .distal import DistalFemur, knee_measures
from .doubts import LOST_END, PLAUSIBLE, ROUND_HEAD, WHOLE_PLAUSIBLE, WHOLE_TOLERANCES, side_doubts
from .measures import COLUMNS, Knee, changes, taken
from .plan import SLICE_SPACING, SLICES
from .surface import lower_end, smooth_bone
from .surroundings import round_hip
from .whole_frame import WholeFrame, find_hip, find_whole_frame, frame_at_hip
from .whole_measures import NO_KNEE, WHOLE_MEASURES, Femur
from .whole_plan import WholeFemurPlan


class WholeFemur(DistalFemur):
    name = "femur"
    hints: ClassVar[Mapping[str, str]] = {"head": "the centre of the femoral head"} | {
        name: DistalFemur.hints[name] for name in ("medial", "lateral")
    }
    plan = WholeFemurPlan
    plausible = PLAUSIBLE | WHOLE_PLAUSIBLE
    cameras = (
        Camera("front", -Y, Z),
        Camera("medial", X, Z),
        Camera("back", Y, Z),
        Camera("above", Z, -Y),
        Camera("below", -Z, -Y),
    )

    def find(self, mask: Volume, mirrored: bool | None) -> WholeFrame:
        return find_whole_frame(mask, mirrored)

    def frame_of(self, reference: Reference, template: Template, mean: np.ndarray, side: str | None) -> Pose:
        """A hip by itself is laid on the mean's."""
        femur = femur_index(template.structures)
        found = self.found_in(reference, femur, side)
        assert isinstance(found, WholeFrame)
        if found.hip and not found.knee and (usual := find_hip(template.surface(mean, femur))):
            return frame_at_hip(found.hip, found.pose.mirrored, usual.pose)
        return found.pose

    def place(self, landmarks: Landmarks, usual: Landmarks, scan: Volume, mirrored: bool) -> Pose:
        clicked, expected = (np.array([points[name] for name in self.hints]) for points in (landmarks, usual))
        return Pose.fit(expected, clicked, mirrored=mirrored)

    def surroundings(self, template: Template, points: np.ndarray, random: np.random.Generator) -> Surroundings:
        return super().surroundings(template, points, random) | round_hip(template, points, random)

    def measures_of(self, specimen: Specimen) -> Measures:
        template = specimen.template
        femur = femur_index(template.structures)
        mask = specimen.labels.mask(femur)
        try:
            frame = find_whole_frame(mask, specimen.mirrored)
        except InputError as error:
            missing = Measures.missing([*COLUMNS, *WHOLE_MEASURES], f"the femur {error}")
            return Anatomy.measures_of(self, specimen) | missing
        mesh, seen = smooth_bone(mask, frame.pose)
        if (frame.knee and frame.hip) or self.is_cut(template, femur):
            size = size_measures(specimen, femur, mesh.part(seen))
        else:
            size = Measures.missing(size_columns(template, femur), "the scan does not cover the whole femur")
        knee = Measures.missing(COLUMNS, NO_KNEE)
        if frame.knee:
            knee = knee_measures(specimen, frame.knee, *lower_end(mesh, seen, SLICES * SLICE_SPACING))
        measures = self.sizes(specimen, size) | knee | _whole_measures(specimen, frame, mesh, seen)
        if specimen.perturbations and seen.all() and not (frame.knee and frame.hip):
            return measures.doubting(dict.fromkeys(measures.values, LOST_END))
        return measures

    def is_cut(self, template: Template, structure: int) -> bool:
        return Anatomy.is_cut(self, template, structure)


def _whole_measures(specimen: Specimen, frame: WholeFrame, mesh: Mesh, seen: np.ndarray) -> Measures:
    def measured(surface: Mesh) -> Measures:
        end, shown = lower_end(surface, seen, SLICES * SLICE_SPACING)
        knee = Knee(end, shown, end.point_areas) if frame.knee else None
        return taken(Femur(surface, seen, frame, knee), WHOLE_MEASURES, frame.pose)

    doubts = side_doubts(frame, bool(specimen.perturbations), ["anteversion_deg"])
    if frame.hip and frame.hip.head.cover < ROUND_HEAD:
        doubts |= dict.fromkeys(WHOLE_MEASURES, "much of the head lies off its sphere")
    measures = measured(mesh).doubting(doubts)
    if specimen.perturbations and frame.hip:
        moves = specimen.perturbations.moves(
            femur_index(specimen.template.structures), frame.pose.to_world(mesh.points)
        )
        measures = measures.doubting(unstable(changes(measures, measured, mesh, moves), WHOLE_TOLERANCES))
    return measures
