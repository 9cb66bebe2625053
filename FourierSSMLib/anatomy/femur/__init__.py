"""The distal femur. Its frame has x from lateral to medial, y posterior and z up the shaft; a left one is mirrored."""

import logging
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from ...core.cases import Landmarks, Structure
from ...core.errors import InputError
from ...core.parallel import in_threads
from ...geometry.pose import Pose
from ...geometry.reference import Reference
from ...geometry.volume import Volume
from ...shapes.template import Shape, Template
from ..base import Anatomy
from ..measures import Measures
from ..views import Camera, X, Y, Z
from .bones import femur_index
from .frame import find_frame
from .measures import femur_measures
from .plan import KneePlan

CLEAR_SIDE = 5.0
"""The `FemurFrame.leftness` beyond which the shape is trusted to question a side that was given."""

log = logging.getLogger("FourierSSMLib")


class DistalFemur(Anatomy):
    name = "distal-femur"
    hints: ClassVar[Mapping[str, str]] = {
        "medial": "the centre of the medial condyle, on the side of the other knee",
        "lateral": "the centre of the lateral condyle, on the side of the fibula",
        "shaft": "the centre of the shaft, as high as the scan shows it well",
    }
    sided = True
    plan = KneePlan
    cameras = (
        Camera("front", -Y, Z),
        Camera("below", -Z, -Y),
        Camera("back", Y, Z),
        Camera("medial", X, Z),
        Camera("lateral", -X, Z),
    )

    def frames(
        self,
        references: Sequence[Reference],
        structures: Sequence[Structure],
        landmarks: Sequence[Landmarks | None],
        sides: Sequence[str | None],
    ) -> list[tuple[Pose, Landmarks]]:
        femur = femur_index(structures)

        def frame(case: int) -> tuple[Pose, Landmarks]:
            labels, clicks, side = references[case].labels, landmarks[case], sides[case]
            name = f"{references[case].name}: the femur"
            try:
                found = find_frame(labels.with_voxels(labels.voxels == femur + 1), side == "left" if side else None)
            except InputError as error:
                raise InputError(f"{name} {error}.") from error
            if found.pose.mirrored != (found.leftness > 0) and abs(found.leftness) > CLEAR_SIDE:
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

    def looks_mirrored(self, landmarks: Landmarks, scan: Volume) -> bool:
        """LPS x grows towards the patient's left, which is medial in a right knee."""
        return bool(landmarks["medial"][0] < landmarks["lateral"][0])

    def misreadings(self, landmarks: Landmarks) -> list[tuple[Landmarks, str]]:
        return [
            (_exchanged(landmarks), "the landmarks medial and lateral were the wrong way round, and were exchanged")
        ]

    def measure(self, template: Template, shape: Shape, labels: Volume) -> Measures:
        return super().measure(template, shape, labels) | femur_measures(template, shape)

    def is_cut(self, template: Template, structure: int) -> bool:
        return structure == femur_index(template.structures) or super().is_cut(template, structure)


def _exchanged(clicks: Landmarks) -> Landmarks:
    return clicks | {"medial": clicks["lateral"], "lateral": clicks["medial"]}
