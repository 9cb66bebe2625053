"""The whole femur's frame, from labels that show both its ends or either one. Where there is a knee, it is Berg's."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from ...core.errors import InputError
from ...geometry.coarse import coarse_surface, coarsened
from ...geometry.mesh import Mesh
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from .doubts import WORST_MISFIT
from .frame import BLOCK, FemurFrame, SidedFrame, check_volume, find_frame
from .head import Head, find_head
from .hip import Hip, hip_round

USUAL_LANDMARKS = {"head": (45.0, 55.0, 400.0), "medial": (20.0, 0.0, 0.0), "lateral": (-20.0, 0.0, 0.0)}
"""Millimetres in the frame of a usual femur. They stand in for an end that is not shown."""
USUAL_HIP = Pose(Rotation.from_rotvec([-17, -3, -25], degrees=True).as_matrix().T, np.array(USUAL_LANDMARKS["head"]))
"""`Hip.frame` within it: the shaft bows backwards from the knee's axis, and the neck is anteverted."""
CLEAR_COVER = 0.7
"""A sphere with less `Head.cover` may be a very round condyle."""
SHORTEST_FEMUR = 12
"""In radii of the head, from it to the knee. The usual distance is 17."""
CONDYLES_APART = (1.25, 2.5)
"""In radii of the head. A cut shaft that is taken for a knee has them closer."""


@dataclass(frozen=True)
class WholeFrame(SidedFrame):
    knee: FemurFrame | None
    hip: Hip | None

    @classmethod
    def of(cls, pose: Pose, leftness: float, knee: FemurFrame | None, hip: Hip | None) -> "WholeFrame":
        found = (knee.landmarks if knee else {}) | ({"head": hip.head.centre} if hip else {})
        landmarks = {name: found.get(name, pose.to_world(np.array(usual))) for name, usual in USUAL_LANDMARKS.items()}
        return cls(pose, landmarks, leftness, knee, hip)


def find_hip(mesh: Mesh) -> Hip | None:
    head = find_head(mesh)
    return hip_round(head, mesh) if head else None


def frame_at_hip(hip: Hip, mirrored: bool, inner: Pose = USUAL_HIP) -> Pose:
    """The frame within which this hip lies at the pose `inner`."""
    return hip.frame(mirrored).after(inner.inverse())


def find_whole_frame(mask: Volume, mirrored: bool | None) -> WholeFrame:
    """The frame of a boolean femur mask. If `mirrored` is None, the side comes from the shape."""
    check_volume(mask)
    surface = coarse_surface(coarsened(mask, BLOCK))
    head = find_head(surface)
    if head and head.cover < CLEAR_COVER and _is_condyle(head, mask):
        beyond = surface.part(np.linalg.norm(surface.points - head.centre, axis=1) > SHORTEST_FEMUR * head.radius)
        head = find_head(beyond) if len(beyond.faces) else None
    if head is None:
        only = find_frame(mask, mirrored)
        return WholeFrame.of(only.pose, only.leftness, only, None)
    hip = hip_round(head, surface)
    if (knee := _knee_below(hip, surface, mask, mirrored)) is None:
        pose = frame_at_hip(hip, hip.leftness > 0 if mirrored is None else mirrored)
        return WholeFrame.of(pose, hip.leftness, None, hip)
    # The head lies on the medial side, which settles the side better than anything at the knee.
    medial = float((hip.head.centre - hip.neck) @ knee.pose.axes[0])
    leftness = medial if knee.pose.mirrored else -medial
    if mirrored is None and medial < 0:
        knee = find_frame(mask, leftness > 0)
    return WholeFrame.of(knee.pose, leftness, replace(knee, leftness=leftness), hip)


def _is_condyle(head: Head, mask: Volume) -> bool:
    with suppress(InputError):
        knee = find_frame(mask, None)
        centres = np.array([knee.landmarks["medial"], knee.landmarks["lateral"]])
        return knee.misfit < WORST_MISFIT and bool(np.linalg.norm(centres - head.centre, axis=1).min() < head.radius)
    return False


def _knee_below(hip: Hip, surface: Mesh, mask: Volume, mirrored: bool | None) -> FemurFrame | None:
    def radii_from_head(points: np.ndarray) -> np.ndarray:
        return np.linalg.norm(points - hip.head.centre, axis=-1) / hip.head.radius

    if radii_from_head(surface.points).max() > SHORTEST_FEMUR:
        with suppress(InputError):
            knee = find_frame(mask, mirrored)
            apart = np.linalg.norm(knee.landmarks["medial"] - knee.landmarks["lateral"]) / hip.head.radius
            is_sized = CONDYLES_APART[0] < apart < CONDYLES_APART[1]
            if is_sized and knee.misfit < WORST_MISFIT and radii_from_head(knee.pose.origin) > SHORTEST_FEMUR:
                return knee
    return None
