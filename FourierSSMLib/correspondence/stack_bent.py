"""The stack of a long bone's end: plane contours along the shaft, and sheets that bend round the joint surface.

A plane through two condyles meets a bone in two curves, and planes barely sample a surface that they graze. Cones
about an apex within the bone meet it in one curve each, and square on.
"""

from dataclasses import dataclass

import numpy as np

from ..geometry.cut_end import CutEnd
from ..geometry.mesh import Mesh
from ..geometry.pose import Pose
from ..geometry.sections import Sections, area_and_centre
from ..shapes.fourier import evenly_spaced
from .stack_tube import closed, flat_cap, longest

COMB_STROKES = 30
"""Passes in which the points slide along their contours to line up with those above and below."""
UPSIDE_DOWN = Pose(np.diag([1.0, -1, -1]), np.zeros(3))
SHAFT_SHARE = 0.43
"""A shaft's usual radius, as a share of the bone's at its widest."""
TAPER = 25.0
"""Millimetres over which a cut shaft is taken to approach that radius."""
COMB_MEMORY, COMB_RATE = 0.98, 0.7
"""The shares of its slide that a point keeps and of its pull that it follows: both under one, so that it settles."""
MOST_SHRINKAGE = 0.5
"""The share of a gap along a contour that combing may close, so that points do not cross."""
OVERSAMPLING = 4
"""Points traced for each one kept, so that sliding follows the contour."""
DOME_FIFTHS, WHOLE_DOME_EIGHTHS = 3, 3
"""Of the sheets, the cones: at a cut bone's one natural end, and at each end of a whole bone."""
END_SHARE = 0.7
"""Of a whole bone's length, what counts as one end when its apex is sought."""
KEPT_ABOVE_MM = 40
"""Of the mesh above the last sheet; the rest is dropped so as not to be sliced for nothing."""
WIDEST_LEVELS = (0.1, 0.6, 6)
"""Where an end's widest section is sought: from and to, as shares of its length, and in how many planes."""
APEX_RADII, HIGHEST_APEX = 0.85, 0.6
"""The apex's height in radii of the widest section, and at most as a share of the length, to stay within the end."""
OPENING_POWER = 0.75
"""An exponent under one, which crowds the cones towards the rim."""


@dataclass(frozen=True)
class Sheets:
    """Cones whose axes are parallel to z. One that opens to 90 degrees is a plane."""

    apexes: np.ndarray
    """(c, 3)"""
    angles: np.ndarray
    """(c,) degrees from -z."""


def dome_sheets(mesh: Mesh, count: int, length: float) -> Sheets:
    """`count` sheets for a bone whose natural end is at the bottom, the last `length` mm above that."""
    apex, bent = _dome_apex(mesh, length), DOME_FIFTHS * count // 5
    top = np.r_[apex[:2], mesh.points[:, 2].min() + length]
    return Sheets(
        np.pad(np.linspace(apex, top, count - bent), [(bent, 0), (0, 0)], "edge"),
        np.r_[_opening(bent), np.full(count - bent, 90)],
    )


def domed_tube(mesh: Mesh, count: int, n: int) -> np.ndarray:
    """The points (p, 3) of a bone that is whole: cones at both ends and planes between, `count` in all."""
    length, bent = END_SHARE * np.ptp(mesh.points[:, 2]), WHOLE_DOME_EIGHTHS * count // 8
    low, high = _dome_apex(mesh, length), UPSIDE_DOWN.to_world(_dome_apex(mesh.in_frame(UPSIDE_DOWN), length))
    apexes = np.pad(np.linspace(low, high, count - 2 * bent), [(bent, bent), (0, 0)], "edge")
    angles = np.r_[_opening(bent), np.full(count - 2 * bent, 90), 180 - _opening(bent)[::-1]]
    return poled(lined_up(sheet_curves(mesh, Sheets(apexes, angles)), n))


def poled(body: np.ndarray) -> np.ndarray:
    """The points (p, 3) of contours (c, n, 3) that shrink so far at both ends that a pole closes each."""
    return closed(body, (body[:0], body[0].mean(0)), (body[:0], body[-1].mean(0)))


def bent_tube(mesh: Mesh, sheets: Sheets, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The points (p, 3) of one contour of n points per sheet and a flat cut cap, and which of them the mesh reaches.

    Beyond the mesh's cut end the contours continue the shaft.
    """
    top, cut = sheets.apexes[-1, 2], CutEnd.of(mesh)
    mesh = cut.extruded(mesh.part(mesh.points[:, 2] < top + KEPT_ABOVE_MM), 2 * (top - mesh.points[:, 2].min()))
    body = _tapered(lined_up(sheet_curves(mesh, sheets), n), cut)
    points = closed(body, (body[:0], body[0].mean(0)), flat_cap(body[-1], top=True))
    return points, cut.height(points) < 0


def _dome_apex(mesh: Mesh, length: float) -> np.ndarray:
    """A point within a bone's lower end, about as far from the bottom as from the sides."""
    z = mesh.points[:, 2]
    planes, length = Sections(mesh, z), min(length, np.ptp(z))
    widest = max(area_and_centre(longest(planes, level))[0] for level in z.min() + length * np.linspace(*WIDEST_LEVELS))
    return area_and_centre(
        longest(planes, z.min() + min(APEX_RADII * np.sqrt(abs(widest) / np.pi), HIGHEST_APEX * length))
    )[1]


def _opening(count: int) -> np.ndarray:
    """Cones' angles short of a plane, closer together towards the rim of a plateau."""
    return 90 * (np.arange(1, count + 1) / (count + 1)) ** OPENING_POWER


def sheet_curves(mesh: Mesh, sheets: Sheets) -> list[np.ndarray]:
    x, y, z = mesh.points.T.copy()
    fields = (
        (z - apex[2]) * np.sin(angle) + np.sqrt((x - apex[0]) ** 2 + (y - apex[1]) ** 2) * np.cos(angle)
        for apex, angle in zip(sheets.apexes, np.radians(sheets.angles), strict=True)
    )
    return [longest(Sections(mesh, field), 0) for field in fields]


def lined_up(curves: list[np.ndarray], n: int) -> np.ndarray:
    """(c, n, 3): contours on a run of closed curves."""
    return _combed(np.array([evenly_spaced(curve, OVERSAMPLING * n) for curve in curves]), n)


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
        slide[1:-1] = COMB_MEMORY * slide[1:-1] + COMB_RATE * pull.sum(2) / (tangents[1:-1] ** 2).sum(2).clip(1e-12)
        slide = (np.roll(slide, 1, 1) + 2 * slide + np.roll(slide, -1, 1)) / 4
        # No gap along a contour may halve or double, or the points would bunch on small contours and cross.
        stretch = (np.roll(slide, -1, 1) - slide).clip(-MOST_SHRINKAGE * m / n, m / n)
        limited = np.roll((stretch - stretch.mean(1, keepdims=True)).cumsum(1), 1, 1)
        slide = limited + (slide - limited).mean(1, keepdims=True)
    return points


def _tapered(body: np.ndarray, cut: CutEnd) -> np.ndarray:
    arms = (body - body.mean(1, keepdims=True)) * [1, 1, 0]
    radii = np.linalg.norm(arms, axis=2).mean(1, keepdims=True)
    excess = (1 - SHAFT_SHARE * radii.max() / radii).clip(0)
    return body - arms * (excess * (1 - np.exp(-cut.height(body).clip(0) / TAPER)))[..., None]
