"""What views across a stack's slices say of its ends. Nothing is learned from such views: the stack's own labels say
how wall and cavity look in each, and the wall is followed until it stops."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ..geometry.mesh import unit
from ..geometry.pose import Pose
from ..geometry.volume import Volume, indices_in
from ..shapes.template import Template

STEP_MM = 1.5
"""Between the samples of a view."""
LEAST_SINE = 0.8
"""Of the angle between a view and the slices."""
START, KNOWN = 0.65, (0.3, 0.7)
"""Shares of the way from apex to base: where a wall is picked up, and between which the stack's labels are trusted."""
OVERRUN = 0.35
"""Of the length: how far beyond the labels' ends a view is read."""
LEAST_WIDTH = 0.6
"""Of the cavity's width, that a view must cut for it to say anything."""
LEAST_CONTRAST = 1.5
"""Between cavity and wall, in the wall's interquartile ranges."""
WALL_MM, INWARD_MM, DRIFT_MM = 6, 7.5, 9
"""The least thickness that is still wall, where the cavity is sought beside it, and how far aside it may be found."""
SIDESTEP_COST, VALVE_COST = 0.4, 12
"""Against the half that a step up a clear wall gains: of a step aside, and of one past a sheet across the cavity."""
APEX_REACH_MM = 6
"""A view that passes further from the cavity's tip is foreshortened."""


@dataclass(frozen=True)
class ViewedEnds:
    """Heights along the frame's z."""

    wall: int
    cavity: int
    tops: np.ndarray
    """Where each stretch of wall stops."""
    tips: np.ndarray
    """Where the cavity does, in each view through its tip."""


def viewed_ends(views: Sequence[Volume], labels: Volume, template: Template, pose: Pose) -> ViewedEnds | None:
    """None unless there are views, and a wall round a cavity. In `labels` n is the nth structure."""
    wall = template.outermost_first[0]
    if not views or not template.encloses[wall]:
        return None
    cavity = template.encloses[wall][0]
    places = pose.to_frame(labels.to_world(indices_in(labels.voxels == cavity + 1)))
    if not len(places) or np.ptp(places[:, 2]) < 2 * labels.spacing.max():
        return None
    tops, tips = [], []
    for plane in _planes(views, pose):
        if section := _Section.of(plane, labels, pose, places, wall, cavity):
            tops += section.wall_tops()
            tips += section.tip(plane, places)
    return ViewedEnds(wall, cavity, np.array(tops), np.array(tips))


def _planes(views: Sequence[Volume], pose: Pose) -> Iterator[tuple[Volume, np.ndarray, np.ndarray]]:
    """Each slice that crosses the stack, with its normal and a point of it in the frame."""
    for view in views:
        axis = int(np.argmin(view.voxels.shape))
        normal = pose.axes @ view.slice_normal(axis)
        for number in range(view.voxels.shape[axis]) if np.linalg.norm(normal[:2]) > LEAST_SINE else ():
            plane = view.cropped(
                tuple(slice(number, number + 1) if own == axis else slice(0, None) for own in range(3))
            )
            yield plane, normal, pose.to_frame(plane.affine[:3, 3])


@dataclass(frozen=True)
class _Section:
    """A view resampled so that its rows are heights."""

    heights: np.ndarray
    across: np.ndarray
    """Millimetres along each row."""
    blood: np.ndarray
    """0 where it looks like the wall, and 1 where like the cavity."""
    start: int
    cavity_row: np.ndarray
    wall_row: np.ndarray
    """The stack's labels on the row where walls are picked up."""

    @classmethod
    def of(
        cls,
        plane: tuple[Volume, np.ndarray, np.ndarray],
        labels: Volume,
        pose: Pose,
        places: np.ndarray,
        wall: int,
        cavity: int,
    ) -> "_Section | None":
        (view, normal, through), low, length = plane, places[:, 2].min(), np.ptp(places[:, 2])
        heights = np.arange(low - OVERRUN * length, low + (1 + OVERRUN) * length, STEP_MM)
        width, along = np.ptp(places[:, :2], axis=0).min(), unit(np.cross(normal, [0, 0, 1]))
        across, axis = (
            np.arange(-1.2 * width, 1.2 * width, STEP_MM),
            np.c_[np.tile(places[:, :2].mean(0), (len(heights), 1)), heights],
        )
        flat = normal * [1, 1, 0]
        world = pose.to_world(
            (axis + np.outer((through - axis) @ normal, flat / (flat @ flat)))[:, None] + np.outer(across, along)
        )
        grey, known = view.sample(world), labels.sample(world, 0) * labels.contains(world) * view.contains(world)
        share = (heights - low) / length
        start = int(abs(share - START).argmin())
        trusted = np.where(((share > KNOWN[0]) & (share < KNOWN[1]))[:, None], known, 0)
        if (known[start] == cavity + 1).sum() * STEP_MM < LEAST_WIDTH * width or not (trusted == wall + 1).any():
            return None
        # Breathing shifts a view against the stack, so some of the wall's samples are of its neighbours.
        darker, muscle, middle = np.percentile(grey[trusted == wall + 1], [10, 30, 50])
        contrast = np.median(grey[trusted == cavity + 1]) - muscle
        if abs(contrast) <= LEAST_CONTRAST * (middle - darker):
            return None
        return cls(
            heights, across, (grey - muscle) / contrast, start, known[start] == cavity + 1, known[start] == wall + 1
        )

    def wall_tops(self) -> list[float]:
        """On either side of the cavity, the height at which the best path up the wall has gained most."""
        tops, middle = [], self.across[self.cavity_row].mean()
        muscle = 1 - ndimage.maximum_filter1d(np.maximum(self.blood, -3 * self.blood), round(WALL_MM / STEP_MM), 1)
        central = abs(self.across - middle) < np.ptp(self.across[self.cavity_row]) / 4
        crossed = (1 - 2 * np.median(self.blood[self.start :, central], 1)).clip(0, 1)
        for side in (-1, 1):
            own = self.across[self.wall_row & (side * (self.across - middle) > 0)]
            if len(own):
                beside = ndimage.maximum_filter1d(np.roll(self.blood, side * round(INWARD_MM / STEP_MM), 1), 5, 1)
                gains = (
                    np.minimum(muscle, beside).clip(0, 1)[self.start :, abs(self.across - own.mean()) < DRIFT_MM] - 0.5
                )
                gains -= VALVE_COST * crossed[:, None]
                best, totals = np.zeros(gains.shape[1]), []
                for row in gains:
                    best = np.maximum(best, ndimage.maximum_filter1d(best, 3) - SIDESTEP_COST) + row
                    totals.append(best.max())
                if 0 < (last := int(np.argmax(totals))) < len(totals) - 1:
                    tops.append(float(self.heights[self.start + last]))
        return tops

    def tip(self, plane: tuple[Volume, np.ndarray, np.ndarray], places: np.ndarray) -> list[float]:
        """The lowest height of the cavity, if the view passes through its tip."""
        _, normal, through = plane
        if abs((places[places[:, 2] < places[:, 2].min() + STEP_MM].mean(0) - through) @ normal) > APEX_REACH_MM:
            return []
        pieces = ndimage.label(self.blood > 0.5)[0]
        own = pieces[self.start, self.cavity_row]
        lowest = np.flatnonzero((pieces == np.bincount(own).argmax()).any(1))[0] if np.median(own) else 0
        return [float(self.heights[lowest])] if lowest else []
