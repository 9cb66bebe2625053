"""A made-up cine with known volumes: its stack runs from past the apex into the atria, and its base descends.

The heart's own frame has z from apex to base, with the cavity's tip at 0, and x towards the right ventricle. Each
ventricle is part of an ellipsoid that the valve plane halves, so its volume has a formula.
"""

from dataclasses import dataclass

import numpy as np

from ..core.cases import Landmarks, Structure
from ..geometry.volume import Volume
from .heart import PIXEL, THIN_WALL, VALVE, ellipsoid_depth, grey_values, oblique_pose, planned_grid

STRUCTURES = (
    Structure("left_ventricle", 1, (0.85, 0.25, 0.25)),
    Structure("right_ventricle", 2, (0.25, 0.45, 0.85)),
    Structure("myocardium", 3, (0.55, 0.8, 0.45)),
)
LENGTH_MM, DESCENT_MM, APICAL_WALL_MM, ATRIAL_HEIGHT_MM = 85.0, 13.0, 7.0, 38.0
"""The left cavity's length when full, how far the valves descend, and how far above them the atria's roof stays."""
ATRIAL_RADIUS_MM, RIGHT_ATRIUM_X_MM = 21.0, 46.0
STACK_MM = (-22.0, 108.0)
"""Along z: from beyond the apex to the middle of the atria."""
FIELD_CENTRE_MM, FIELD_PIXELS, VIEW_THICKNESS_MM = (18.0, 0.0, 50.0), 96, 8.0
EMPTYING = ((0, 0.375, 0.7, 0.85, 1), (0, 1, 0.2, 0.17, 0))
"""Shares of the beat, and of the stroke volume that is out by then: ejection, early filling, a pause, the kick."""


@dataclass(frozen=True)
class BeatingHeart:
    short_axis: list[Volume]
    """A volume a frame. The first is end-diastole."""
    long_axes: dict[str, list[Volume]]
    """One slice a frame, by the view's name."""
    labels: list[Volume]
    """On the short-axis grid: n is the nth of `STRUCTURES`. The atria have none."""
    volumes_ml: np.ndarray
    """(frames, 3): each structure's true volume, which no slicing has touched."""
    landmarks: Landmarks
    """On the first frame."""


@dataclass(frozen=True)
class _Moment:
    """Millimetres."""

    base: float
    cavity_radius: float
    wall_radius: float
    right_reach: float

    @classmethod
    def holding(cls, volumes_ml: np.ndarray, base: float) -> "_Moment":
        left, right, muscle = 1000 * volumes_ml
        outer_length = base + APICAL_WALL_MM
        wall_radius = np.sqrt(1.5 * (left + muscle) / (np.pi * outer_length))
        # The right cavity is the crescent between two quarter ellipsoids that differ only along x.
        crescent = 3 * right / (np.pi * wall_radius * outer_length)
        return cls(base, np.sqrt(1.5 * left / (np.pi * base)), wall_radius, wall_radius + crescent)

    def depths(self, points: np.ndarray) -> np.ndarray:
        """(5, ...): about how far points (..., 3) lie inside both ventricles, both atria, and the epicardium."""

        def within(x: float, *radii: float) -> np.ndarray:
            return ellipsoid_depth(points, np.array([x, 0, self.base]), np.array(radii))

        below, outer_length = self.base - points[..., 2], self.base + APICAL_WALL_MM
        wall = within(0, self.wall_radius, self.wall_radius, outer_length)
        left = np.minimum(within(0, self.cavity_radius, self.cavity_radius, self.base), below)
        right = np.min([within(0, self.right_reach, self.wall_radius, outer_length), -wall, points[..., 0], below], 0)
        atrium = ATRIAL_RADIUS_MM, ATRIAL_RADIUS_MM, LENGTH_MM + ATRIAL_HEIGHT_MM - self.base
        atria = [np.minimum(within(x, *atrium), -below - VALVE) for x in (0, RIGHT_ATRIUM_X_MM)]
        epicardium = np.maximum(np.minimum(wall, below), np.max([right, *atria], 0) + THIN_WALL)
        return np.array([left, right, *atria, epicardium])

    def labels(self, points: np.ndarray) -> np.ndarray:
        radii = np.array([self.wall_radius, self.wall_radius, self.base + APICAL_WALL_MM])
        muscle = (ellipsoid_depth(points, np.array([0, 0, self.base]), radii) > 0) & (points[..., 2] < self.base)
        return np.select([*(self.depths(points)[:2] > 0), muscle], [1, 2, 3]).astype(np.uint8)


def make_beating_heart(
    random: np.random.Generator,
    frames: int = 16,
    slice_mm: float = 10.0,
    *,
    left_ml: tuple[float, float] = (150.0, 60.0),
    right_ml: tuple[float, float] = (160.0, 70.0),
    muscle_ml: float = 120.0,
    long_axes: bool = False,
) -> BeatingHeart:
    """One beat of a heart that lies obliquely in the chest. Each ventricle's volumes are given full, then emptied."""
    emptied = np.interp(np.arange(frames) / frames, *EMPTYING)
    emptied /= emptied.max() or 1  # so that one frame is end-systole itself
    full, least = np.array([left_ml, right_ml, (muscle_ml, muscle_ml)]).T
    volumes = full + np.outer(emptied, least - full)
    moments = list(map(_Moment.holding, volumes, LENGTH_MM - DESCENT_MM * emptied))
    pose, chest_seed = oblique_pose(random), random.integers(2**32)

    def scanned(steps: np.ndarray, slices: int, centre: np.ndarray) -> tuple[list[Volume], np.ndarray]:
        grid, points = planned_grid((slices, FIELD_PIXELS, FIELD_PIXELS), steps, centre, pose)
        # The chest is the same in every frame and view. Only the noise is new.
        greys = [grey_values(one.depths(points), points, np.random.default_rng(chest_seed), random) for one in moments]
        return list(map(grid.with_voxels, greys)), points

    (x, y, z), middle = np.eye(3), np.array(FIELD_CENTRE_MM)
    centre = middle * x + (np.mean(STACK_MM) + random.uniform(-0.5, 0.5) * slice_mm) * z
    count = int(np.ceil(np.ptp(STACK_MM) / slice_mm)) + 1
    stack, points = scanned(np.array([slice_mm * z, PIXEL * y, PIXEL * x]), count, centre)
    views = {"four-chamber": (-y, x, middle), "two-chamber": (x, y, middle * z)} if long_axes else {}
    base, tip, third = LENGTH_MM - slice_mm / 2, slice_mm / 2, 2 * LENGTH_MM / 3
    right = (moments[0].wall_radius + moments[0].right_reach) / 2
    clicks = {"base": base * z, "apex": tip * z, "rv": third * z + right * x}
    return BeatingHeart(
        stack,
        {
            name: scanned(np.array([VIEW_THICKNESS_MM * normal, PIXEL * z, PIXEL * across]), 1, through)[0]
            for name, (normal, across, through) in views.items()
        },
        [stack[0].with_voxels(moment.labels(points)) for moment in moments],
        volumes,
        {name: pose.to_world(point) for name, point in clicks.items()},
    )
