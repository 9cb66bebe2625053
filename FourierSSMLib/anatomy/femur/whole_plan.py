"""The whole femur's slicing plan: the knee's cones, planes up the shaft, and a fan of planes round into the neck."""

from collections.abc import Callable, Sequence

import numpy as np

from ...core.errors import InputError
from ...correspondence.plan import Survey, Tube, closed_surface, whole_tube
from ...correspondence.stack_bent import lined_up, poled, sheet_curves
from ...correspondence.stack_tube import NotSliceable, longest
from ...geometry.mesh import Mesh, unit
from ...geometry.pose import Pose
from ...geometry.sections import Sections
from ...geometry.volume import Volume
from ...shapes.template import Template
from ..views import Z
from .bones import femur_index
from .head import Head
from .hip import SHAFT_DEPTHS
from .plan import FIRST_PLANE, KneePlan, femur_sheets
from .whole_frame import WholeFrame, find_whole_frame

KNEE_CONTOURS, SHAFT_CONTOURS, FAN_CONTOURS, HEAD_CONTOURS = 28, 28, 24, 12
"""Some 4 mm apart at the ends, and 9 mm on the shaft, which is smooth."""
POINTS = 64
NECK_PLANE = 1.1
"""In radii from the head's centre: where the fan ends, just clear of the head."""
HEAD_LATITUDES = (-60, 76)
"""Degrees from the head's equator, of its first and last contour."""


class WholeFemurPlan(KneePlan):
    def contours(self, structure: int, survey: Callable[[], Survey]) -> tuple[int, float]:
        if structure != femur_index(self.structures):
            return super().contours(structure, survey)
        if not self.settings.asks_for_stack:
            # It overhangs the neck, and loses millimetres that the mean distance would not notice.
            raise NotSliceable("the tip of the greater trochanter")
        return KNEE_CONTOURS + (self.settings.slices or SHAFT_CONTOURS) + FAN_CONTOURS + HEAD_CONTOURS, 0.0

    def points_per_contour(self, contours: int, surveys: Sequence[Callable[[], Survey]]) -> int:
        return POINTS

    def tube(self, template: Template, structure: int, mask: Volume, exact: Mesh | None, pose: Pose) -> Tube:
        if structure != femur_index(self.structures):
            return super().tube(template, structure, mask, exact, pose)
        found = _frame(mask, pose)
        if not (found and found.knee and found.hip):
            raise NotSliceable("lacks its hip or its knee")
        mesh, head = closed_surface(mask, exact).in_frame(pose), found.hip.head.in_frame(pose)
        count, n = template.contours_of(structure).shape
        tip, base = mesh.points[:, 2].min(), head.centre[2] - SHAFT_DEPTHS[0] * head.radius
        planes = count - KNEE_CONTOURS - FAN_CONTOURS - HEAD_CONTOURS
        sheets = femur_sheets(mesh, KNEE_CONTOURS, np.linspace(FIRST_PLANE, base - tip, planes))
        upper = mesh.part(mesh.points[:, 2] > base - head.radius)
        neck = unit(head.centre - pose.to_frame(found.hip.neck))
        fields = _hip_fields(upper, base, head, neck)
        curves = sheet_curves(mesh, sheets) + [longest(Sections(upper, field), 0) for field in fields]
        return whole_tube(poled(lined_up(curves, n)), mesh)

    def sawn_end(self, structure: int, mask: Volume, pose: Pose) -> int:
        if structure != femur_index(self.structures):
            return super().sawn_end(structure, mask, pose)
        found = _frame(mask, pose)
        return int(found.hip is None) - int(found.knee is None) if found else 0

    def modelled_top(self, structure: int, mesh: Mesh) -> float:
        return np.inf


def _frame(mask: Volume, pose: Pose) -> WholeFrame | None:
    try:
        return find_whole_frame(mask, pose.mirrored)
    except InputError:
        return None


def _hip_fields(mesh: Mesh, base: float, head: Head, neck: np.ndarray) -> list[np.ndarray]:
    """Heights over planes that turn about one line, from z = `base` until they cross the neck; then the head's."""
    centre, radius = head.centre, head.radius
    shares = np.arange(1, FAN_CONTOURS + 1)[:, None] / FAN_CONTOURS
    first, last = np.r_[Z, base], np.r_[neck, centre @ neck - NECK_PLANE * radius]
    heights = ((mesh.points - centre) @ neck).max() * np.sin(np.radians(np.linspace(*HEAD_LATITUDES, HEAD_CONTOURS)))
    planes = [*((1 - shares) * first + shares * last), *(np.r_[neck, centre @ neck + height] for height in heights)]
    return [mesh.points @ plane[:3] - plane[3] for plane in planes]
