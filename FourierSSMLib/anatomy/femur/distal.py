"""The distal femur. Its frame has x from lateral to medial, y posterior and z up the shaft; a left one is mirrored."""

import logging
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from ...core.cases import Landmarks, Structure
from ...core.errors import InputError
from ...core.parallel import in_threads
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.reference import Reference
from ...geometry.standard import StandardLabels
from ...geometry.volume import Volume
from ...shapes.template import Template
from ..base import Anatomy
from ..measures import Measures
from ..size import size_measures
from ..specimen import Specimen
from ..stability import unstable
from ..surroundings import Surroundings
from ..views import Camera, X, Y, Z
from .bones import femur_index
from .doubts import PLAUSIBLE, TOLERANCES, frame_doubts
from .frame import CLEAR_SIDE, FemurFrame, SidedFrame, find_frame
from .measures import COLUMNS, LENGTHS_AND_ANGLES, Knee, changes, femur_measures, taken
from .plan import SLICE_SPACING, SLICES, KneePlan
from .surface import bone_surface, sawn_faces
from .surroundings import round_knee

log = logging.getLogger("FourierSSMLib")


class DistalFemur(Anatomy):
    name = "distal-femur"
    hints: ClassVar[Mapping[str, str]] = {
        "medial": "the centre of the medial condyle, on the side of the other knee",
        "lateral": "the centre of the lateral condyle, on the side of the fibula",
        "shaft": "the centre of the shaft, as high as the scan shows it well",
    }
    sided = True
    plan: ClassVar[type[KneePlan]] = KneePlan
    plausible = PLAUSIBLE
    lying_turn = (0.12, -0.1, 0)  # the lower shaft leans forwards and outwards
    cameras = (
        Camera("front", -Y, Z),
        Camera("below", -Z, -Y),
        Camera("back", Y, Z),
        Camera("medial", X, Z),
        Camera("lateral", -X, Z),
    )

    def find(self, mask: Volume, mirrored: bool | None) -> SidedFrame:
        return find_frame(mask, mirrored)

    def found_in(self, reference: Reference, femur: int, side: str | None) -> SidedFrame:
        mask = reference.labels.with_voxels(reference.labels.voxels == femur + 1)
        try:
            return self.find(mask, side == "left" if side else None)
        except InputError as error:
            raise InputError(f"{reference.name}: the femur {error}.") from error

    def frames(
        self,
        references: Sequence[Reference],
        structures: Sequence[Structure],
        landmarks: Sequence[Landmarks | None],
        sides: Sequence[str | None],
    ) -> list[tuple[Pose, Landmarks]]:
        femur = femur_index(structures)

        def frame(case: int) -> tuple[Pose, Landmarks]:
            clicks, side = landmarks[case], sides[case]
            name, found = f"{references[case].name}: the femur", self.found_in(references[case], femur, side)
            if found.support < -CLEAR_SIDE:
                log.warning("%s is given as %s, but is shaped like the other side's.", name, side)
            if clicks and (clicks["medial"] - clicks["lateral"]) @ found.pose.axes[0] < 0:
                log.warning("%s has its medial and lateral landmarks the wrong way round; they were swapped.", name)
                clicks = _exchanged(clicks)
            return found.pose, clicks or found.landmarks

        return in_threads(frame, range(len(references)))

    def place(self, landmarks: Landmarks, usual: Landmarks, scan: Volume, mirrored: bool) -> Pose:
        clicked, expected = (np.array([points[name] for name in self.hints]) for points in (landmarks, usual))
        # The shaft may be clicked at any height, so slide its usual place along z to match.
        expected[2, 2] = expected[:2, 2].mean() + np.linalg.norm(clicked[2] - clicked[:2].mean(0))
        return Pose.fit(expected, clicked, mirrored=mirrored)

    def surroundings(self, template: Template, points: np.ndarray, random: np.random.Generator) -> Surroundings:
        return round_knee(template, points, random)

    def looks_mirrored(self, landmarks: Landmarks, scan: Volume) -> bool:
        """LPS x grows towards the patient's left, which is medial in a right knee."""
        return bool(landmarks["medial"][0] < landmarks["lateral"][0])

    def misreadings(self, landmarks: Landmarks) -> list[tuple[Landmarks, str]]:
        return [
            (_exchanged(landmarks), "the landmarks medial and lateral were the wrong way round, and were exchanged")
        ]

    def cut_faces(self, labels: StandardLabels, template: Template, placed: np.ndarray) -> np.ndarray:
        femur = labels.mask(femur_index(template.structures))
        return super().cut_faces(labels, template, placed) | sawn_faces(femur)

    def measures_of(self, specimen: Specimen) -> Measures:
        template, labels = specimen.template, specimen.labels
        femur = femur_index(template.structures)
        try:
            frame = find_frame(labels.mask(femur), specimen.mirrored)
        except InputError as error:
            return super().measures_of(specimen) | Measures.missing(COLUMNS, f"the femur {error}")
        length = max([SLICES * SLICE_SPACING, *template.cut_lengths[femur : femur + 1]])
        mesh, seen = bone_surface(labels.mask(femur), frame.pose, length)
        return self.sizes(specimen, size_measures(specimen, femur, mesh.part(seen))) | knee_measures(
            specimen, frame, mesh, seen
        )

    def sizes(self, specimen: Specimen, of_femur: Measures) -> Measures:
        """Of all the structures, in their order."""
        sizes, femur = Measures(), femur_index(specimen.template.structures)
        for structure in range(len(specimen.template.structures)):
            sizes |= of_femur if structure == femur else self.size_of(specimen, structure)
        return sizes

    def is_cut(self, template: Template, structure: int) -> bool:
        return structure == femur_index(template.structures) or super().is_cut(template, structure)


def knee_measures(specimen: Specimen, frame: FemurFrame, mesh: Mesh, seen: np.ndarray) -> Measures:
    """With their doubts, from the femur's lower end in its frame."""
    measures = femur_measures(mesh, seen, frame.pose).doubting(frame_doubts(frame, bool(specimen.perturbations)))
    if not specimen.perturbations:
        return measures
    moves = specimen.perturbations.moves(femur_index(specimen.template.structures), frame.pose.to_world(mesh.points))
    areas, ways = mesh.point_areas, {column: LENGTHS_AND_ANGLES[column] for column in measures.points}
    moved = changes(measures, lambda other: taken(Knee(other, seen, areas), ways, frame.pose), mesh, moves)
    return measures.doubting(unstable(moved, TOLERANCES))


def _exchanged(clicks: Landmarks) -> Landmarks:
    return clicks | {"medial": clicks["lateral"], "lateral": clicks["medial"]}
