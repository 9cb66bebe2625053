"""A femur's upper end: its head, the axes of its neck and shaft, and its side. Lengths are in radii of the head."""

from dataclasses import dataclass

import numpy as np

from ...core.errors import InputError
from ...correspondence.stack_bent import UPSIDE_DOWN
from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose
from ...geometry.sections import Sections, area_and_centre, length_centre
from .frame import shaft_reach
from .head import Head

NECK_DISTANCES = (1.2, 1.35, 1.5)
"""From the head's centre: clear of the head, and short of the trochanters."""
NECK_COSINE = 0.5
"""Seen from there, the neck lies within 60 degrees of the trochanters."""
TROCHANTERS = (2.0, 3.0)
"""The band of distances from the head's centre whose middle lies on the shaft's line."""
SHAFT_DEPTHS = (4.0, 7.0)
"""Below the head's centre: from under the lesser trochanter to above most of the shaft's bow."""
SHORTEST_SHAFT = 0.8
"""With less of that stretch, a section's error of 0.3 mm would tilt the axis by a degree."""
SHAFT_SECTIONS, SHAFT_ROUNDS = 6, 3
END_BAND = 1.0
"""The farthest stretch of the shaft, whose middle gives the first guess at its direction."""
LESSER_TROCHANTER_DEPTHS, LESSER_TROCHANTER_TURN = (2.0, 3.0), np.radians(65)
"""Below the head's centre, and backwards from the head's direction: where it stands out."""
MIRROR_Y = Pose(np.diag([1.0, -1, 1]), np.zeros(3))


@dataclass(frozen=True)
class Hip:
    head: Head
    neck: np.ndarray
    """(3,) the middle of the neck."""
    shaft: np.ndarray | None
    """(2, 3) on the shaft's axis, the lower first; None if too little of it is there."""
    pose: Pose
    """At the head's centre, with z up the shaft, x away from it, and y posterior if this is a right femur."""
    leftness: float
    """Millimetres by which the bone stands out more towards -y than +y, at the lesser trochanter: some 15 if left."""

    def frame(self, mirrored: bool) -> Pose:
        return self.pose.after(MIRROR_Y) if mirrored else self.pose


def hip_round(head: Head, mesh: Mesh) -> Hip:
    """From a femur's closed surface. Everything is in that surface's coordinates."""
    distances = np.linalg.norm(mesh.points - head.centre, axis=1) / head.radius
    within = distances < SHAFT_DEPTHS[1] + 2 * END_BAND
    mesh, distances = mesh.part(within), distances[within]
    areas, farthest = mesh.point_areas, distances.max()
    if farthest < TROCHANTERS[1]:
        raise InputError("shows a head, but not the trochanters")
    upper = np.average(mesh.points, 0, areas * ((distances > TROCHANTERS[0]) & (distances < TROCHANTERS[1])))
    neck = _neck(Sections(mesh, distances), head.centre, unit(upper - head.centre))
    lower = np.average(mesh.points, 0, areas * (distances > farthest - END_BAND))
    pose, shaft = _pose(head, lower, upper), None
    for _ in range(SHAFT_ROUNDS):
        if (found := _shaft(mesh.in_frame(pose), head.radius)) is None:
            break
        shaft = pose.to_world(found)
        pose = _pose(head, *shaft)
    return Hip(head, neck, shaft, pose, _leftness(pose.to_frame(mesh.points), head.radius))


def _neck(spheres: Sections, centre: np.ndarray, towards: np.ndarray) -> np.ndarray:
    """The middle of the longest rings `towards` the trochanters. Labels that leak into the socket have others."""
    middles = []
    for distance in NECK_DISTANCES:
        rings = map(length_centre, spheres.curves(distance))
        if (middle := next((one for one in rings if unit(one - centre) @ towards > NECK_COSINE), None)) is None:
            raise InputError("shows a head, but no neck")
        middles.append(middle)
    return np.mean(middles, 0)


def _leftness(points: np.ndarray, radius: float) -> float:
    depths = -points[:, 2] / radius
    x, y, _ = points[(depths > LESSER_TROCHANTER_DEPTHS[0]) & (depths < LESSER_TROCHANTER_DEPTHS[1])].T
    medial, behind = x * np.cos(LESSER_TROCHANTER_TURN), y * np.sin(LESSER_TROCHANTER_TURN)
    return float((medial - behind).max() - (medial + behind).max()) if len(x) else 0.0


def _pose(head: Head, lower: np.ndarray, upper: np.ndarray) -> Pose:
    z = unit(upper - lower)
    y = unit(np.cross(z, head.centre - upper))
    return Pose(np.array([np.cross(y, z), y, z]), head.centre)


def _shaft(mesh: Mesh, radius: float) -> np.ndarray | None:
    """(2, 3): the ends of the line through the centres of the shaft's sections, in a rough `Hip.pose`."""
    top, bottom = SHAFT_DEPTHS[0] * radius, min(SHAFT_DEPTHS[1] * radius, shaft_reach(mesh.in_frame(UPSIDE_DOWN)))
    if bottom - top < SHORTEST_SHAFT * radius:
        return None
    sections, levels = Sections(mesh, mesh.points[:, 2]), -np.linspace(bottom, top, SHAFT_SECTIONS)
    if not all(outlines := [sections.curves(level) for level in levels]):
        return None
    slope, intercept = np.polyfit(levels, [area_and_centre(curves[0])[1] for curves in outlines], 1)
    return intercept + np.outer(levels[[0, -1]], slope)
