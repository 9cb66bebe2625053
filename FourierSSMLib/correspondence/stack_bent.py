"""The stack of a long bone's end: plane contours along the shaft, and sheets that bend round the joint surface.

A plane through both condyles meets a femur in two curves, and planes barely sample a surface that they graze. Cones
about an apex within the bone meet it in one curve each, and square on.
"""

from dataclasses import dataclass

import numpy as np

from ..anatomy.femur_frame import tip_and_size
from ..geometry.cut_end import CutEnd
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.sections import Sections, area_and_centre
from .fourier import evenly_spaced
from .stack_tube import closed, flat_cap, longest

FEMUR_APEX = np.array([0.0, -14.0, 16.0])
"""In the frame of a femur of usual size: above the trochlear groove, and ahead of the notch's roof."""
LEAST_DEPTH = 14.0
"""Millimetres of bone kept below the apex where the groove is deep."""
FEMUR_CONES = np.array([(0, 6, 0), (0.2, 30, 0), (0.8, 102, 0), (1, 90, 1)])
"""Along the bent part of the stack, from 0 to 1: the cone's angle from -z in degrees, and how far its apex has risen
towards the first plane. Opening past 90 degrees takes the sheets over the top of the posterior condyles."""
COMB_STROKES = 30
UPSIDE_DOWN = Pose(np.diag([1.0, -1, -1]), np.zeros(3))
SHAFT_SHARE = 0.43
"""A shaft's usual radius, as a share of the bone's at its widest."""
TAPER = 25.0
"""Millimetres over which a cut shaft is taken to approach that radius."""


@dataclass(frozen=True)
class Sheets:
    """Cones whose axes are parallel to z. One that opens to 90 degrees is a plane."""

    apexes: np.ndarray
    """(c, 3)"""
    angles: np.ndarray
    """(c,) degrees from -z."""


def femur_sheets(mesh: Mesh, bent: int, heights: np.ndarray) -> Sheets:
    """`bent` cones from the trochlear groove upwards, then planes at `heights` mm above the medial condyle's tip."""
    tip, size = tip_and_size(mesh.points)
    apex = FEMUR_APEX * size
    above_groove = np.linalg.norm(mesh.points[:, :2] - apex[:2], axis=1)
    groove = mesh.points[above_groove < above_groove[mesh.points[:, 2] < 25 * size].min() + 2 * size, 2].min()
    apex[2] = max(apex[2], groove + LEAST_DEPTH * size)
    angles, rises = (np.interp(np.arange(bent) / bent, FEMUR_CONES[:, 0], column) for column in FEMUR_CONES[:, 1:].T)
    levels = np.r_[apex[2] + rises * (tip + heights[0] - apex[2]), tip + heights]
    return Sheets(np.c_[np.tile(apex[:2], (len(levels), 1)), levels], np.r_[angles, np.full(len(heights), 90)])


def dome_sheets(mesh: Mesh, count: int, length: float) -> Sheets:
    """`count` sheets for any other bone whose natural end is at the bottom, the last `length` mm above that."""
    apex, bent = _dome_apex(mesh, length), 3 * count // 5
    top = np.r_[apex[:2], mesh.points[:, 2].min() + length]
    return Sheets(
        np.pad(np.linspace(apex, top, count - bent), [(bent, 0), (0, 0)], "edge"),
        np.r_[_opening(bent), np.full(count - bent, 90)],
    )


def domed_tube(mesh: Mesh, count: int, n: int) -> np.ndarray:
    """The points (p, 3) of a bone that is whole: cones at both ends and planes between, `count` in all."""
    length, bent = 0.7 * np.ptp(mesh.points[:, 2]), 3 * count // 8
    low, high = _dome_apex(mesh, length), UPSIDE_DOWN.to_world(_dome_apex(mesh.in_frame(UPSIDE_DOWN), length))
    apexes = np.pad(np.linspace(low, high, count - 2 * bent), [(bent, bent), (0, 0)], "edge")
    angles = np.r_[_opening(bent), np.full(count - 2 * bent, 90), 180 - _opening(bent)[::-1]]
    body = _contours(mesh, Sheets(apexes, angles), n)
    return closed(body, (body[:0], body[0].mean(0)), (body[:0], body[-1].mean(0)))


def bent_tube(mesh: Mesh, sheets: Sheets, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The points (p, 3) of one contour of n points per sheet and a flat lid, and which of them the mesh reaches.

    Beyond the mesh's cut end the contours continue the shaft.
    """
    top, cut = sheets.apexes[-1, 2], CutEnd.of(mesh)
    mesh = cut.extruded(mesh.part(mesh.points[:, 2] < top + 40), 2 * (top - mesh.points[:, 2].min()))
    body = _tapered(_contours(mesh, sheets, n), cut)
    points = closed(body, (body[:0], body[0].mean(0)), flat_cap(body[-1], top=True))
    return points, cut.height(points) < 0


def _dome_apex(mesh: Mesh, length: float) -> np.ndarray:
    """A point within a bone's lower end, about as far from the bottom as from the sides."""
    z = mesh.points[:, 2]
    planes, length = Sections(mesh, z), min(length, np.ptp(z))
    widest = max(area_and_centre(longest(planes, level))[0] for level in z.min() + length * np.linspace(0.1, 0.6, 6))
    return area_and_centre(longest(planes, z.min() + min(0.85 * np.sqrt(abs(widest) / np.pi), 0.6 * length)))[1]


def _opening(count: int) -> np.ndarray:
    """Cones' angles short of a plane, closer together towards the rim of a plateau."""
    return 90 * (np.arange(1, count + 1) / (count + 1)) ** 0.75


def _contours(mesh: Mesh, sheets: Sheets, n: int) -> np.ndarray:
    x, y, z = mesh.points.T.copy()
    fields = (
        (z - apex[2]) * np.sin(angle) + np.sqrt((x - apex[0]) ** 2 + (y - apex[1]) ** 2) * np.cos(angle)
        for apex, angle in zip(sheets.apexes, np.radians(sheets.angles), strict=True)
    )
    return _combed(np.array([evenly_spaced(longest(Sections(mesh, field), 0), 4 * n) for field in fields]), n)


def _combed(fine: np.ndarray, n: int) -> np.ndarray:
    """n points on each of the contours (c, m, 3), slid from even spacing to line up with those above and below.

    Where a contour starts to dip into the notch it lengthens quickly, and even spacing would shear the faces flat.
    """
    rows, m = np.arange(len(fine))[:, None], fine.shape[1]
    edges = np.roll(fine, -1, 1) - fine
    even, slide = np.arange(n) * m / n, np.zeros((len(fine), n))
    for _ in range(COMB_STROKES):
        index, share = np.divmod(even + slide, 1)
        tangents = edges[rows, index.astype(int) % m]
        points = fine[rows, index.astype(int) % m] + share[..., None] * tangents
        pull = ((points[2:] + points[:-2]) / 2 - points[1:-1]) * tangents[1:-1]
        slide[1:-1] = 0.98 * slide[1:-1] + 0.7 * pull.sum(2) / (tangents[1:-1] ** 2).sum(2).clip(1e-12)
        slide = (np.roll(slide, 1, 1) + 2 * slide + np.roll(slide, -1, 1)) / 4
        # No gap along a contour may halve or double, or the points would bunch on small contours and cross.
        stretch = (np.roll(slide, -1, 1) - slide).clip(-0.5 * m / n, m / n)
        limited = np.roll((stretch - stretch.mean(1, keepdims=True)).cumsum(1), 1, 1)
        slide = limited + (slide - limited).mean(1, keepdims=True)
    return points


def _tapered(body: np.ndarray, cut: CutEnd) -> np.ndarray:
    arms = (body - body.mean(1, keepdims=True)) * [1, 1, 0]
    radii = np.linalg.norm(arms, axis=2).mean(1, keepdims=True)
    excess = (1 - SHAFT_SHARE * radii.max() / radii).clip(0)
    return body - arms * (excess * (1 - np.exp(-cut.height(body).clip(0) / TAPER)))[..., None]
