"""When a femur's measures should not be taken on trust."""

from collections.abc import Sequence

from .frame import CLEAR_SIDE, FemurFrame, SidedFrame
from .measures import COLUMNS, LENGTHS_AND_ANGLES

WORST_MISFIT = 1.4
"""Real femurs reach 1.3, and tibias and patellas start at about 1.5."""
CONFIRMED_SIDE = 5.0
"""Millimetres of `FemurFrame.support` that a search's labels need, since a search bends them towards its side."""
SIDED_COLUMNS = tuple(column for column in COLUMNS if column.startswith(("medial", "lateral", "condylar", "joint")))
"""Those that a wrong side exchanges or reverses."""
PLAUSIBLE = {
    "epicondylar_width_mm": (45, 115),
    "medial_condyle_depth_mm": (30, 90),
    "lateral_condyle_depth_mm": (30, 90),
    "notch_width_mm": (5, 38),
    "posterior_condylar_axis_mm": (22, 80),
    "condylar_twist_angle_deg": (-3, 15),
    "sulcus_angle_deg": (95, 180),
    "medial_condyle_radius_mm": (10, 35),
    "lateral_condyle_radius_mm": (10, 35),
    "joint_line_angle_deg": (68, 96),
}
"""Lengths run from a school child's knee to a very large arthritic one; angles take in dysplasia and deformity."""
TOLERANCES = dict.fromkeys(LENGTHS_AND_ANGLES, 3.0) | {"sulcus_angle_deg": 8.0, "posterior_condylar_axis_mm": 4.0}
"""Millimetres or degrees: about the spread between people, beyond which a value says little about this one."""
ROUND_HEAD = 0.65
"""A head with less `Head.cover` is deformed, cut or roughly labelled, and its centre is unsure."""
LOST_END = "the femur ends within the scan, yet lacks its knee or a round head"
WHOLE_PLAUSIBLE = {
    "head_diameter_mm": (25, 64),
    "neck_shaft_angle_deg": (95, 160),
    "anteversion_deg": (-25, 55),
    "femoral_offset_mm": (15, 70),
    "femur_length_mm": (230, 600),
}
WHOLE_TOLERANCES = dict.fromkeys(WHOLE_PLAUSIBLE, 6.0) | {"head_diameter_mm": 3.0}
"""The same two for the hip and the whole bone."""


def frame_doubts(frame: FemurFrame, searched: bool) -> dict[str, str]:
    """By column, what the bone's overall shape puts in doubt. `searched` says that a search made its labels."""
    if frame.misfit > WORST_MISFIT:
        return dict.fromkeys(COLUMNS, "the labels are not shaped like a femur")
    return side_doubts(frame, searched, SIDED_COLUMNS)


def side_doubts(frame: SidedFrame, searched: bool, columns: Sequence[str]) -> dict[str, str]:
    if frame.support < -CLEAR_SIDE:
        return dict.fromkeys(columns, f"measured as a {frame.pose.side} femur, but shaped like the other side's")
    if searched and frame.support < CONFIRMED_SIDE:
        return dict.fromkeys(columns, f"measured as a {frame.pose.side} femur, a side that its shape leaves open")
    return {}
