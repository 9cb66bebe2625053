"""The heart: z runs from the apex to the base, and x towards the right ventricle."""

from collections.abc import Sequence

import numpy as np

from ..cases import Landmarks, Reference, Structure
from ..errors import InputError
from ..geometry.mesh import unit
from ..geometry.nesting import find_nesting
from ..geometry.pose import Pose
from ..geometry.volume import Volume
from .chambers import cardiac_landmarks, cardiac_roles, short_axis_normal

CLOSEST_CLICKS_MM = 1.0


class Heart:
    name = "heart"
    sided = False
    shifted_slices = True

    def __init__(self) -> None:
        self.hints = {
            "base": "The centre of the left ventricle's cavity on the slice nearest the valves that shows it",
            "apex": "The centre of the left ventricle's cavity on the slice nearest the tip that shows it",
            "rv": "The centre of the right ventricle's cavity, a third of the way from base to apex",
        }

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
            roles = cardiac_roles(structures, find_nesting(maps[:8], len(structures)), maps[0])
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

    def looks_mirrored(self, landmarks: Landmarks, scan: Volume) -> bool:
        return False
