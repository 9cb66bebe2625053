"""The stack of a long bone's end: plane contours along the shaft, and sheets that bend round the joint surface.

A plane through both condyles meets a femur in two curves, and planes barely sample a surface that they graze. Cones
about an apex within the bone meet it in one curve each, and square on.
"""

from dataclasses import dataclass

import numpy as np

from ..anatomy.femur_frame import tip_and_size
from ..geometry.cut_end import CutEnd
from ..geometry.mesh import Mesh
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
SHAFT_SHARE = 0.43
"""A shaft's usual radius, as a share of the bone's at its widest."""
TAPER = 25.0
"""Millimetres over which a cut shaft is taken to approach that radius."""


@dataclass(frozen=True)
class Sheets:
    """Cones about one axis parallel to z. One that opens to 90 degrees is a plane."""

    axis: np.ndarray
    """(2,) its x and y."""
    apexes: np.ndarray
    """(c,) their z."""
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
    apexes = apex[2] + rises * (tip + heights[0] - apex[2])
    return Sheets(apex[:2], np.r_[apexes, tip + heights], np.r_[angles, np.full(len(heights), 90)])


def dome_sheets(mesh: Mesh, count: int, length: float) -> Sheets:
    """`count` sheets for any other bone whose natural end is at the bottom, the last `length` mm above that."""
    z = mesh.points[:, 2]
    planes = Sections(mesh, z)
    levels = z.min() + min(length, np.ptp(z)) * np.linspace(0.1, 0.6, 6)
    radius = np.sqrt(max(area_and_centre(longest(planes, level))[0] for level in levels) / np.pi)
    level, bent = z.min() + min(0.85 * radius, 0.6 * length, 0.8 * np.ptp(z)), 3 * count // 5
    return Sheets(
        area_and_centre(longest(planes, level))[1][:2],
        np.r_[np.full(bent, level), np.linspace(level, z.min() + length, count - bent)],
        np.r_[90 * (np.arange(1, bent + 1) / (bent + 1)) ** 0.75, np.full(count - bent, 90)],
    )


def bent_tube(mesh: Mesh, sheets: Sheets, n: int) -> tuple[np.ndarray, np.ndarray]:
    """The points (p, 3) of one contour of n points per sheet and a flat lid, and which of them the mesh reaches.

    Beyond the mesh's cut end the contours continue the shaft.
    """
    top, cut = sheets.apexes[-1], CutEnd.of(mesh)
    mesh = cut.extruded(mesh.part(mesh.points[:, 2] < top + 40), 2 * (top - mesh.points[:, 2].min()))
    radii, z = np.linalg.norm(mesh.points[:, :2] - sheets.axis, axis=1), mesh.points[:, 2]
    curves = [
        longest(Sections(mesh, (z - apex) * np.sin(angle) + radii * np.cos(angle)), 0)
        for apex, angle in zip(sheets.apexes, np.radians(sheets.angles), strict=True)
    ]
    body = _tapered(_combed(np.array([evenly_spaced(curve, 4 * n) for curve in curves]), n), cut)
    points = closed(body, (body[:0], body[0].mean(0)), flat_cap(body[-1], top=True))
    return points, cut.height(points) < 0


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
    return points


def _tapered(body: np.ndarray, cut: CutEnd) -> np.ndarray:
    arms = (body - body.mean(1, keepdims=True)) * [1, 1, 0]
    radii = np.linalg.norm(arms, axis=2).mean(1, keepdims=True)
    excess = (1 - SHAFT_SHARE * radii.max() / radii).clip(0)
    return body - arms * (excess * (1 - np.exp(-cut.height(body).clip(0) / TAPER)))[..., None]
