"""The distal femur. Its frame has x from lateral to medial, y posterior and z up the shaft; a left one is mirrored."""

import logging
from collections.abc import Sequence

import numpy as np

from ..cases import Landmarks, Reference, Structure
from ..errors import InputError
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from ..parallel import in_threads
from ..settings import Settings

SLICES = 40
SLICE_SPACING = 3.0
CLEAR_SIDE = 5.0
"""The `Frame.leftness` beyond which the shape is trusted to question a side that was given."""

log = logging.getLogger("FourierSSMLib")


def modelled_length(settings: Settings) -> float:
    """Millimetres from the medial condyle's tip to the top of the model. By default, Berg's 40 slices of 3 mm."""
    return (settings.slices or SLICES) * (settings.slice_spacing or SLICE_SPACING)


def femur_index(structures: Sequence[Structure]) -> int:
    """The index of the structure named femur, else of one named like it, else 0."""
    names = [structure.name.lower() for structure in structures]
    alike = [index for index, name in enumerate(names) if "femur" in name or "femor" in name]
    return min(alike, key=lambda index: ("cart" in names[index], len(names[index])), default=0)


class DistalFemur:
    name = "distal-femur"
    sided = True
    shifted_slices = False

    def __init__(self) -> None:
        self.hints = {
            "medial": "the centre of the medial condyle, on the side of the other knee",
            "lateral": "the centre of the lateral condyle, on the side of the fibula",
            "shaft": "the centre of the shaft, as high as the scan shows it well",
        }

    def frames(
        self,
        references: Sequence[Reference],
        structures: Sequence[Structure],
        landmarks: Sequence[Landmarks | None],
        sides: Sequence[str | None],
    ) -> list[tuple[Pose, Landmarks]]:
        from .femur_frame import find_frame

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
                clicks = clicks | {"medial": clicks["lateral"], "lateral": clicks["medial"]}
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
