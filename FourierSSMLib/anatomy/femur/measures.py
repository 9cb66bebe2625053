"""The distal femur's measures, as docs/measures.md defines them.

The canonical frame has x from lateral to medial, y posterior and z up the shaft. Heights count from the joint line,
in shares of the bone's width, so that a child's knee and an adult's are measured at the same places.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.spatial.distance import cdist

from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose
from ...geometry.sections import Sections, area_and_centre
from ...geometry.spheres import fitted_sphere
from ..measures import Measures, NotMeasurable
from ..views import X, Y, Z

CONDYLE_TOP = 0.55
EPICONDYLE_HEIGHTS = (0.2, 0.55)
EPICONDYLE_CLEARANCE = 0.19
"""From the back of the condyles, whose rims may be as wide as the epicondyles."""
RIM_CLEARANCE = 0.48
"""The least sum of that clearance and the height. The rim curves round below and behind, and bears osteophytes."""
SULCUS_HEIGHT = 0.25
SULCUS_ABOVE_ARCH = 0.07
"""At least, so that the plane cuts the groove and not the gap between the condyles."""
FACET_MARGIN_MM, MOST_FACET_MARGIN = 2.0, 0.25
"""Left out at each end of a facet, where voxels and smoothing round it off; and at most, as a share of its width."""
FACET_SAMPLES = 40
SHAFT_START = 0.7
SHORTEST_SHAFT_MM = 15.0
SHAFT_USED_MM = 40.0
CAP_MM = 1.0
SEEN_WITHIN_MM = 3.0
DISTAL_LENGTH_MM = 50.0
UNCOVERED = "the scan does not cover where it is taken"

Taken = tuple[float, np.ndarray]
"""A value, and the points in the frame that it was taken between."""
Bone = TypeVar("Bone")


def angle_between(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip(unit(first) @ unit(second), -1, 1))))


def length_between(ends: np.ndarray) -> Taken:
    return float(np.linalg.norm(ends[1] - ends[0])), ends


def _facet(profile: np.ndarray, reach: float) -> np.ndarray:
    """The slope and intercept of the line along a profile (n, 2), from the groove at 0 to a ridge at `reach`."""
    margin = np.copysign(min(FACET_MARGIN_MM, abs(reach) * MOST_FACET_MARGIN), reach)
    places = np.linspace(margin, reach - margin, FACET_SAMPLES)
    return np.polyfit(places, np.interp(places, *profile.T), 1)


class Knee:
    """Finds each landmark once. Pairs of points are lateral first, then medial."""

    def __init__(self, mesh: Mesh, seen: np.ndarray, areas: np.ndarray) -> None:
        self.mesh, self.points, self.unseen, self.areas = mesh, mesh.points, mesh.points[~seen], areas
        x, _, z = self.points.T
        condyles = x[z < z.min() + CONDYLE_TOP * np.ptp(x)]
        self.width, middle = float(np.ptp(condyles)), (condyles.min() + condyles.max()) / 2
        self.halves = x < middle, x >= middle

    def covered(self, points: np.ndarray) -> np.ndarray:
        if (cdist(self.unseen, points) < SEEN_WITHIN_MM).any():
            raise NotMeasurable(UNCOVERED)
        return points

    def peak(self, where: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The farthest point along a direction, placed between the vertices at the centre of the cap round it."""
        if not where.any():
            raise NotMeasurable("the shape has no condyle there")
        reach = np.where(where, self.points @ direction, -np.inf)
        top = reach.max()
        cap = np.flatnonzero(reach > top - CAP_MM)
        weights = (reach[cap] - top + CAP_MM) * self.areas[cap] + 1e-12
        centre = weights @ self.points[cap] / weights.sum()
        return centre + (top - centre @ direction) * direction

    def tangent(self, where: np.ndarray, direction: np.ndarray, along: np.ndarray) -> np.ndarray:
        """(2, 3): where a plane that is parallel to `along` and faces roughly `direction` rests on both condyles."""
        for _ in range(3):
            contacts = np.array([self.peak(where & half, direction) for half in self.halves])
            normal = unit(np.cross(contacts[1] - contacts[0], along))
            direction = normal * np.sign(normal @ direction)
        return contacts

    def outline(self, normal: np.ndarray, through: np.ndarray) -> np.ndarray:
        """(n, 2, 3): the line segments in which a plane cuts the surface."""
        curves = Sections(self.mesh, self.points @ normal).curves(through @ normal)
        if not curves:
            raise NotMeasurable("the shape does not reach where it is taken")
        return np.concatenate([np.stack([curve, np.roll(curve, -1, 0)], 1) for curve in curves])

    @cached_property
    def joint_line(self) -> np.ndarray:
        return self.tangent(np.ones(len(self.points), bool), -Z, Y)

    @cached_property
    def up(self) -> np.ndarray:
        return unit(np.cross(self.joint_line[1] - self.joint_line[0], Y))

    @cached_property
    def heights(self) -> np.ndarray:
        return (self.points - self.joint_line[0]) @ self.up / self.width

    @cached_property
    def posterior_line(self) -> np.ndarray:
        return self.tangent(self.heights < CONDYLE_TOP, Y, self.up)

    @cached_property
    def back(self) -> np.ndarray:
        return unit(np.cross(self.up, self.posterior_line[1] - self.posterior_line[0]))

    @cached_property
    def across(self) -> np.ndarray:
        return np.cross(self.back, self.up)

    @cached_property
    def epicondyles(self) -> np.ndarray:
        forward = (self.posterior_line[0] - self.points) @ self.back / self.width
        clear = (forward > EPICONDYLE_CLEARANCE) & (forward + self.heights > RIM_CLEARANCE)
        where = clear & (self.heights > EPICONDYLE_HEIGHTS[0]) & (self.heights < EPICONDYLE_HEIGHTS[1])
        # The medial epicondyle is a horseshoe. Starting 8 degrees forwards finds its front limb, as a surgeon does.
        axis = unit(self.across - 0.15 * self.back)
        for _ in range(2):
            peaks = np.array([self.peak(where, -axis), self.peak(where, axis)])
            axis = unit(peaks[1] - peaks[0])
        return peaks

    def trochlea(self) -> np.ndarray:
        """(3, 3) in one plane: the lines along the two facets, from the lateral ridge by the groove to the medial."""
        arch = (self.outline(self.across, self.posterior_line.mean(0)) - self.joint_line[0]) @ self.up
        height = max(SULCUS_HEIGHT * self.width, arch.min() + SULCUS_ABOVE_ARCH * self.width)
        outline = self.outline(self.up, self.joint_line[0] + height * self.up)[:, 0]
        across, forward = outline @ self.across, outline @ -self.back
        # A deep notch reaches as far forward as a groove may go back, but it has bone in front of it.
        hidden = (abs(across - across[:, None]) < 0.02 * self.width) & (forward - forward[:, None] > 0.06 * self.width)
        front = np.flatnonzero((forward > forward.max() - 0.25 * self.width) & ~hidden.any(1))
        front = front[np.argsort(across[front])]
        # A groove lies lower than something on either side of it.
        lateral, medial = np.maximum.accumulate(forward[front]), np.maximum.accumulate(forward[front][::-1])[::-1]
        depth = np.minimum(lateral, medial) - forward[front]
        depth[abs(across[front] - self.posterior_line.mean(0) @ self.across) > 0.2 * self.width] = 0
        groove = int(depth.argmax())
        if depth[groove] <= 0:
            raise NotMeasurable("the trochlea has no groove at that height")
        ridges = [side[forward[side].argmax()] for side in (front[:groove], front[groove + 1 :])]
        bottom, _, _ = ends = self.covered(outline[[front[groove], *ridges]])
        profile = (outline[front] - bottom) @ np.array([self.across, -self.back]).T
        reaches = (ends[1:] - bottom) @ self.across
        (slope, level), (other_slope, other_level) = lines = [_facet(profile, reach) for reach in reaches]
        if slope >= other_slope:
            raise NotMeasurable("the trochlea has no groove at that height")
        places = np.array([reaches[0], (other_level - level) / (slope - other_slope), reaches[1]])
        rises = [np.polyval(line, place) for line, place in zip([lines[0], *lines], places, strict=True)]
        return bottom + np.outer(places, self.across) - np.outer(rises, self.back)

    def epicondylar_width(self) -> Taken:
        return length_between(self.covered(self.epicondyles))

    def condyle_depth(self, side: int) -> Taken:
        rear = self.covered(self.posterior_line)[side]
        front = self.peak(self.beside_groove(side) & (self.heights < CONDYLE_TOP), -self.back)
        depth = (rear - self.covered(front[None])[0]) @ self.back
        return length_between(np.array([front, front + depth * self.back]))

    def beside_groove(self, side: int) -> np.ndarray:
        """Which points lie on one side of the trochlea, clear of the other side's ridge."""
        offsets = (self.points - self.posterior_line.mean(0)) @ self.across
        return offsets * (2 * side - 1) > 0.1 * self.width

    def notch_width(self) -> Taken:
        middle = self.posterior_line.mean(0)
        outline = self.outline(self.up, middle)
        floor = self.nearest_crossings(outline, middle, self.back)[0]
        walls = self.nearest_crossings(outline, (middle + floor) / 2, self.across)
        if len(walls) < 2:
            raise NotMeasurable("the shape has no notch")
        return length_between(self.covered(walls))

    def nearest_crossings(self, outline: np.ndarray, start: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Where a line in an axial outline's plane first meets it, backwards from `start` and then forwards."""
        aside = (outline - start) @ np.cross(self.up, direction)
        crossing = (aside[:, 0] < 0) != (aside[:, 1] < 0)
        along, aside = (outline[crossing] - start) @ direction, aside[crossing]
        hits = along[:, 0] + (along[:, 1] - along[:, 0]) * aside[:, 0] / (aside[:, 0] - aside[:, 1])
        behind, ahead = hits[hits < 0], hits[hits >= 0]
        if not len(behind) or len(behind) % 2:
            raise NotMeasurable("the shape has no notch")
        return start + np.array([behind.max(), *np.sort(ahead)[:1]])[:, None] * direction

    def posterior_condylar_axis(self) -> Taken:
        return length_between(self.covered(self.posterior_line))

    def condylar_twist(self) -> Taken:
        lines = self.covered(np.vstack([self.epicondyles, self.posterior_line]))
        epicondylar, posterior = (lines[1] - lines[0]) * (X + Y), (lines[3] - lines[2]) * (X + Y)
        return float(np.sign(np.cross(epicondylar, posterior)[2])) * angle_between(epicondylar, posterior), lines

    def sulcus_angle(self) -> Taken:
        lateral, groove, medial = points = self.trochlea()
        return angle_between(lateral - groove, medial - groove), points

    def condyle_radius(self, side: int) -> Taken:
        rear = self.posterior_line[side]
        plane = np.array([self.back, self.up])
        outline = (self.outline(self.across, rear)[:, 0] - rear) @ plane.T
        behind, above = outline.T / self.width
        arc = outline[(behind > -0.25) & (above < 0.1)]
        if len(arc) < 5:
            raise NotMeasurable("the shape has no condyle there")
        self.covered(rear + arc @ plane)
        centre, radius = fitted_sphere(arc)
        return length_between(rear + np.array([centre, centre + radius * unit(-centre)]) @ plane)

    def joint_line_angle(self) -> Taken:
        z = self.points[:, 2]
        low = z.min() + SHAFT_START * self.width
        high = self.unseen[self.unseen[:, 2] > low, 2].min(initial=z.max()) - SEEN_WITHIN_MM
        if high - low < SHORTEST_SHAFT_MM:
            raise NotMeasurable("the scan shows too little of the shaft")
        sections, levels = Sections(self.mesh, z), np.linspace(max(low, high - SHAFT_USED_MM), high, 3)
        centres = np.array([area_and_centre(sections.curves(level)[0])[1] for level in levels])
        slope, intercept = np.polyfit(centres[:, 2], centres, 1)
        shaft = intercept + np.outer([z.min(), high], slope)
        joint = self.covered(self.joint_line)
        return angle_between((joint[0] - joint[1]) * (X + Z), slope * (X + Z)), np.vstack([joint[::-1], shaft])

    def distal_volume(self) -> float:
        """Millilitres below a plane across the shaft, by the divergence theorem."""
        z = self.points[:, 2]
        top = z.min() + DISTAL_LENGTH_MM
        if z.max() < top or (self.unseen[:, 2] < top).any():
            raise NotMeasurable(UNCOVERED)
        return self.mesh.face_vectors[:, 2] @ np.minimum(z - top, 0)[self.mesh.faces].mean(1) / 1000


LENGTHS_AND_ANGLES: dict[str, Callable[[Knee], Taken]] = {
    "epicondylar_width_mm": Knee.epicondylar_width,
    "medial_condyle_depth_mm": lambda femur: femur.condyle_depth(1),
    "lateral_condyle_depth_mm": lambda femur: femur.condyle_depth(0),
    "notch_width_mm": Knee.notch_width,
    "posterior_condylar_axis_mm": Knee.posterior_condylar_axis,
    "condylar_twist_angle_deg": Knee.condylar_twist,
    "sulcus_angle_deg": Knee.sulcus_angle,
    "medial_condyle_radius_mm": lambda femur: femur.condyle_radius(1),
    "lateral_condyle_radius_mm": lambda femur: femur.condyle_radius(0),
    "joint_line_angle_deg": Knee.joint_line_angle,
}

DISTAL_VOLUME = "distal_50mm_volume_ml"
COLUMNS = (*LENGTHS_AND_ANGLES, DISTAL_VOLUME)


def femur_measures(mesh: Mesh, seen: np.ndarray, pose: Pose) -> Measures:
    """From a surface in the frame `pose`, of which the `seen` points are the bone's own."""
    femur = Knee(mesh, seen, mesh.point_areas)
    return taken(femur, LENGTHS_AND_ANGLES, pose) | Measures.of(DISTAL_VOLUME, femur.distal_volume)


def changes(
    measures: Measures, measure: Callable[[Mesh], Measures], mesh: Mesh, moves: np.ndarray
) -> dict[str, np.ndarray]:
    """By how much each length and angle changes when the surface makes `moves` (k, n) along its normals."""
    again = [measure(Mesh(points, mesh.faces)) for points in mesh.points + moves[..., None] * mesh.normals]
    return {
        column: np.array([other - value for each in again if (other := each.values[column]) is not None])
        for column, value in measures.values.items()
        if value is not None and column in measures.points
    }


def taken(bone: Bone, ways: Mapping[str, Callable[[Bone], Taken]], pose: Pose) -> Measures:
    measures = Measures()
    for column, take in ways.items():
        try:
            value, points = take(bone)
            measures |= Measures({column: value}, points={column: pose.to_world(points)})
        except NotMeasurable as reason:
            measures |= Measures.missing([column], str(reason))
    return measures
