"""The measures of the hip and of the whole femur, as docs/measures.md defines them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.errors import InputError
from ...geometry.mesh import Mesh, unit
from ..measures import NotMeasurable
from .hip import Hip, hip_round
from .measures import UNCOVERED, Knee, Taken, angle_between, length_between
from .whole_frame import WholeFrame

NO_HIP, NO_KNEE = "the labels do not show a round femoral head", "the labels do not show the knee"


@dataclass(frozen=True)
class Femur:
    """A closed surface in the frame, of which the `seen` points are the bone's own."""

    mesh: Mesh
    seen: np.ndarray
    frame: WholeFrame
    shown_knee: Knee | None

    @property
    def knee(self) -> Knee:
        if self.shown_knee is None:
            raise NotMeasurable(NO_KNEE)
        return self.shown_knee

    @cached_property
    def hip(self) -> Hip:
        if (rough := self.frame.hip) is None:
            raise NotMeasurable(NO_HIP)
        try:
            return hip_round(rough.head.in_frame(self.frame.pose).on(self.mesh), self.mesh)
        except InputError as error:
            raise NotMeasurable(f"the femur {error}") from error

    @property
    def neck(self) -> np.ndarray:
        """(2, 3): the middle of the neck, and the head's centre."""
        if (np.linalg.norm(self.mesh.points[~self.seen] - self.hip.neck, axis=1) < self.hip.head.radius).any():
            raise NotMeasurable(UNCOVERED)
        return np.array([self.hip.neck, self.hip.head.centre])

    @property
    def shaft(self) -> np.ndarray:
        if self.hip.shaft is None:
            raise NotMeasurable("the scan shows too little of the shaft below the lesser trochanter")
        return self.hip.shaft

    def head_diameter(self) -> Taken:
        head = self.hip.head
        return length_between(head.centre + np.outer([-1, 1], head.radius * self.hip.pose.axes[0]))

    def neck_shaft_angle(self) -> Taken:
        (neck, head), (lower, upper) = self.neck, self.shaft
        # Each line is drawn up to where it passes the other.
        up = unit(upper - lower)
        back, along = np.linalg.lstsq(np.c_[head - neck, up], head - lower)[0]
        lines = np.array([head - back * (head - neck), head, lower + along * up, lower])
        return angle_between(head - neck, -up), lines

    def anteversion(self) -> Taken:
        if self.frame.knee is None:
            raise NotMeasurable(NO_KNEE)
        condyles, neck = self.knee.covered(self.knee.posterior_line), self.neck
        up = unit(self.shaft[1] - self.frame.pose.to_frame(self.frame.knee.landmarks["shaft"]))
        ours, theirs = (np.cross(up, line[1] - line[0]) for line in (neck, condyles))
        return float(np.sign(np.cross(ours, theirs) @ up)) * angle_between(ours, theirs), np.vstack([neck, condyles])

    def offset(self) -> Taken:
        (lower, upper), centre = self.shaft, self.hip.head.centre
        return length_between(np.array([_foot(centre, lower, upper), centre]))

    def length(self) -> Taken:
        head = self.hip.head
        foot = _foot(head.centre, *self.knee.covered(self.knee.joint_line))
        return length_between(np.array([foot, head.centre + head.radius * unit(head.centre - foot)]))


def _foot(point: np.ndarray, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The nearest point of the line through `start` and `end`."""
    direction = unit(end - start)
    return start + (point - start) @ direction * direction


WHOLE_MEASURES: dict[str, Callable[[Femur], Taken]] = {
    "head_diameter_mm": Femur.head_diameter,
    "neck_shaft_angle_deg": Femur.neck_shaft_angle,
    "anteversion_deg": Femur.anteversion,
    "femoral_offset_mm": Femur.offset,
    "femur_length_mm": Femur.length,
}
