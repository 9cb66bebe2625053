"""Berg's canonical frame (section 2.1), found from a femur's label alone."""

from dataclasses import dataclass

import numpy as np

from ...core.cases import Landmarks
from ...core.errors import InputError
from ...geometry.coarse import coarse_surface, coarsened
from ...geometry.cut_end import CutEnd
from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from .sketch import rough_pose

BLOCK = 2.05
"""Millimetres: the frame rests on centroids, which coarse voxels give as well as fine ones."""
DEPTH = 62.0
"""A usual femur's condyles from front to back. The heights below are millimetres above its tip, and scale with it."""
CONDYLE_TOP = 30.0
"""Millimetres: the bone below this gives the condyles' centres."""
CONDYLE_SHELF = 42.0
"""Millimetres: a bone that ends below this shows no shaft to aim at."""
FLARE_TOP = 50.0
"""Millimetres: the bone below this gives the centroid from which the axis aims at the shaft."""
SIGHT = 57.0
"""The frame looks no higher than this, so that it is the same for a whole bone and for what a knee scan shows."""
SHAFT_AHEAD = 5.5
"""How far the shaft's centre at that height usually lies in front of the lower end's centroid, along Berg's axis."""
MEDIAL_DROP = 8.1
"""How much lower the medial condyle usually reaches than the lateral one, along Berg's axis."""
TIPS_APART = 48.0
"""Millimetres between the condyles' lowest points, which turns their difference in height into a tilt."""
SHAFT_CLICK = 90.0
"""Millimetres: the height of the shaft's landmark, if the bone reaches it."""
ROUNDS = 25
"""Of Berg's iteration, at most, in case it does not settle."""
SETTLED = 4e-4
"""Radians: a turn this small ends the iteration."""
LEAST_VOLUME = 5000.0
"""Cubic millimetres: a twentieth of an adult's condyles."""
SIDE_ROUNDS = 3
"""Rounds that stand the bone on both condyles before its side is read."""
FIRST_ORIGIN = 20
"""Millimetres above the sketch's floor, level with its condyles' centres, where the iteration starts."""
SURFACE_MARGIN = 40
"""Millimetres of surface kept above the shaft's landmark, so that cropping does not lower it."""
LEVEL_BLUR, MIDLINE_BLUR = 4, 6
"""Millimetres over which a part fades out at its top and at the midline, so that the iteration settles."""
TIP_SOFTNESS = 2
"""Millimetres: the scale of the soft minimum, which passes over steps and spurs."""
TIP_RAMP = 4
"""Millimetres beside the midline that belong to neither condyle's tip; over as many again they come to count fully."""
SHAFT_CLEARANCE, SIGHT_CLEARANCE = 4, 3
"""Millimetres by which the landmark's section and the aiming section stay below a cut end."""
SHAFT_SECTION, SIGHT_SECTION = 3, 4.5
"""Millimetres above and below over which those two sections fade out, so that they span several coarse voxels."""
NOTCH_HALF_WIDTH = 8
"""Millimetres on each side of the midline that belong to neither condyle."""
MIDDLE_HALF_WIDTH = 10
"""Millimetres on each side of the aiming section's middle that count, which leaves out the condyles' tops."""
AIM_RAMP = 6
"""Millimetres above the shelf over which the shaft comes to decide the tilt, so that there is no jump."""
TROCHLEA_TOP = 45
"""Millimetres: the two sides' depths are compared below this, to tell left from right."""
NO_CONDYLES = "does not show two condyles"
CLEAR_SIDE = 2.0
"""Millimetres of `FemurFrame.support` against a side, beyond which the shape is trusted to question it."""


@dataclass(frozen=True)
class SidedFrame:
    pose: Pose
    landmarks: Landmarks
    leftness: float
    """Positive if the shape is a left femur's, negative if a right one's; some 10 mm when the sign is clear."""

    @property
    def support(self) -> float:
        """Millimetres of evidence in the shape for the pose's side; negative if it is against."""
        return self.leftness if self.pose.mirrored else -self.leftness


@dataclass(frozen=True)
class FemurFrame(SidedFrame):
    misfit: float
    """How unlike the sketch of a femur it is, without unit."""


@dataclass(frozen=True)
class Bone:
    """A femur's label in one pose, as weighted points that fill it and as a coarse surface."""

    filling: np.ndarray
    weights: np.ndarray
    surface: Mesh

    def seen_from(self, pose: Pose) -> "Bone":
        return Bone(pose.to_frame(self.filling), self.weights, self.surface.in_frame(pose))

    def centroid(self, share: np.ndarray) -> np.ndarray:
        weights = self.weights * share
        return weights @ self.filling / max(weights.sum(), 1e-9)

    def near(self, axis: int, level: float, thickness: float) -> np.ndarray:
        """Each point's share in the section at a level along an axis."""
        return (1 - np.abs(self.filling[:, axis] - level) / thickness).clip(0)

    def below(self, level: float, blur: float) -> np.ndarray:
        """Each point's share in the part below a level. The soft border lets the iteration settle."""
        return ((level - self.filling[:, 2]) / blur + 0.5).clip(0, 1)


def tip_and_size(points: np.ndarray) -> tuple[float, float]:
    """The lowest z of a femur's surface in its frame, and its size relative to a usual one.

    Size is taken from front to back, because knee scans often cut the sides off.
    """
    x, y, z = points.T
    tip, width = z.min(), np.ptp(x[z < 0]) if (z < 0).any() else 0
    if not width or not (depth := np.ptp(y[z < tip + width / 2])):
        raise InputError(NO_CONDYLES)
    return float(tip), float(depth / DEPTH)


def shaft_reach(mesh: Mesh) -> float:
    """The z, in the frame, up to which the shaft is whole."""
    return float(mesh.points[CutEnd.of(mesh).height(mesh.points) >= 0, 2].min())


def check_volume(mask: Volume) -> None:
    if np.count_nonzero(mask.voxels) * mask.voxel_volume < LEAST_VOLUME:
        raise InputError("is too small for a human femur; check the label value and the units")


def find_frame(mask: Volume, mirrored: bool | None) -> FemurFrame:
    """The frame of a boolean femur mask. If `mirrored` is None, the side comes from the shape."""
    check_volume(mask)
    shares = coarsened(mask, BLOCK)
    filled = np.nonzero(shares.voxels)
    surface = coarse_surface(shares)
    pose, size, misfit = rough_pose(surface)
    pose = pose.after(Pose(np.eye(3), np.array([0, 0, FIRST_ORIGIN * size])))
    filling = shares.to_world(np.transpose(filled))
    distal = pose.to_frame(filling)[:, 2] < SHAFT_CLICK * size
    near_knee = pose.to_frame(surface.points)[:, 2] < (SHAFT_CLICK + SURFACE_MARGIN) * size
    bone = Bone(filling[distal], shares.voxels[filled][distal], surface.part(near_knee))
    pose = _refined(bone, pose, 0, SIDE_ROUNDS)
    leftness = _leftness(bone.seen_from(pose))
    if leftness > 0 if mirrored is None else mirrored:
        pose = pose.after(Pose(np.diag([-1.0, 1, 1]), np.zeros(3)))
    pose = _refined(bone, pose, MEDIAL_DROP, ROUNDS)
    bone = bone.seen_from(pose)
    tip, size = tip_and_size(bone.surface.points)
    found = pose.to_world(np.array([*_condyle_centres(bone, tip, size), _shaft_centre(bone, tip, size)]))
    return FemurFrame(pose, dict(zip(("medial", "lateral", "shaft"), found, strict=True)), leftness, misfit)


def _condyle_centres(bone: Bone, tip: float, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The centroids of the lower end's halves, +x first."""
    low, plus = (
        bone.below(tip + CONDYLE_TOP * size, LEVEL_BLUR * size),
        (bone.filling[:, 0] / (MIDLINE_BLUR * size) + 0.5).clip(0, 1),
    )
    return bone.centroid(low * plus), bone.centroid(low * (1 - plus))


def _condyle_tips(bone: Bone, tip: float, size: float) -> list[float]:
    """How low each condyle reaches, +x first. A soft minimum heeds neither a voxel's step nor a spur."""
    x, _, z = bone.filling.T
    nearness = bone.weights * np.exp((tip - z) / (TIP_SOFTNESS * size))
    return [
        tip - TIP_SOFTNESS * size * np.log(nearness @ (side * x / (TIP_RAMP * size) - 1).clip(0, 1) + 1e-9)
        for side in (1, -1)
    ]


def _shaft_centre(bone: Bone, tip: float, size: float) -> np.ndarray:
    return bone.centroid(
        bone.near(
            2, min(tip + SHAFT_CLICK * size, shaft_reach(bone.surface) - SHAFT_CLEARANCE * size), SHAFT_SECTION * size
        )
    )


def _halves(points: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """The points on the +x and the -x side of the notch."""
    plus, minus = points[points[:, 0] > NOTCH_HALF_WIDTH * size], points[points[:, 0] < -NOTCH_HALF_WIDTH * size]
    if not len(plus) or not len(minus):
        raise InputError(NO_CONDYLES)
    return plus, minus


def _refined(whole: Bone, pose: Pose, medial_drop: float, rounds: int) -> Pose:
    """Berg's iteration: measure the centres in the present frame, and move the frame onto them."""
    start, first_z = whole.surface.in_frame(pose), pose.axes[2]
    cut_end = CutEnd.of(start).height(start.points) >= 0
    for _ in range(rounds):
        bone = whole.seen_from(pose)
        tip, size = tip_and_size(bone.surface.points)
        plus, minus = _condyle_centres(bone, tip, size)
        end = bone.surface.points[cut_end, 2]
        sight = min(tip + SIGHT * min(size, 1), (end.min() + end.mean()) / 2 - SIGHT_CLEARANCE * size)
        backwards = _backward_tilt(bone, tip, size, sight, first_z @ pose.axes[1])
        # Seen from the front the flare is a cone, whose sections stay centred on any axis through its apex.
        # So the sideways tilt is taken from the condyles.
        plus_tip, minus_tip = _condyle_tips(bone, tip, size)
        sideways = ((minus_tip - plus_tip) / size - medial_drop) / TIPS_APART
        z = unit(np.array([sideways, backwards, 1]))
        y = unit(np.cross(z, plus - minus))
        axes = np.array([np.cross(y, z), y, z])
        pose = pose.after(Pose(axes, (plus + minus) / 2))
        if np.abs(axes - np.eye(3)).max() < SETTLED:
            break
    return pose


def _backward_tilt(bone: Bone, tip: float, size: float, sight: float, otherwise: float) -> float:
    """The slope towards +y that aims z at the shaft, whose section at z = `sight` is whole.

    A stub that ends at the condyles shows no shaft to aim at, and gets the slope `otherwise`.
    """
    section = bone.near(2, sight, SIGHT_SECTION * size)
    # Only the middle counts: the tops of high condyles would draw the axis back, and so rise further into the section.
    middle = bone.centroid(section * bone.near(0, bone.centroid(section)[0], MIDDLE_HALF_WIDTH * size))
    _, back, up = middle - bone.centroid(bone.below(min(tip + FLARE_TOP * size, sight), LEVEL_BLUR * size))
    aimed = np.clip(((sight - tip) / size - CONDYLE_SHELF) / AIM_RAMP, 0, 1)
    return float(aimed * (back + SHAFT_AHEAD * size) / max(up, size) + (1 - aimed) * otherwise)


def _leftness(bone: Bone) -> float:
    """Millimetres of evidence that +x is lateral, for a bone that stands on both condyles.

    The shaft leans laterally, and the bone is deeper from front to back on that side, where the trochlea rises higher.
    """
    points = bone.surface.points
    tip, size = tip_and_size(points)
    plus, minus = (np.ptp(half[:, 1]) for half in _halves(points[points[:, 2] < tip + TROCHLEA_TOP * size], size))
    return float(_shaft_centre(bone, tip, size)[0] + plus - minus)
