"""Spheres of several sizes, moved as the real shapes suggest. The covariance is in closed form: no copy is drawn.

The constants were chosen on left-out femurs, knees, hearts and hippocampi, for the least error and for variances
that match what new shapes really do.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...geometry.mesh import Mesh, radius_of, unit
from .base import Examples, spread_out
from .spheres import sphere_weights


class Spheres(NamedTuple):
    radius: float
    """Over the shape's radius."""
    number: int
    strength: float
    """Their moves' standard deviation over that of the shapes' detail."""


DETAIL_MODES = 16
LEAST_DETAIL = 0.01
"""Over the shape's radius: shapes that are nearly alike still get some freedom."""
WIDE_DETAIL = Spheres(2.0, 10, 0.3)
NARROW_DETAIL = Spheres(0.8, 60, 0.45)
WIDE_BULGES = Spheres(1.3, 25, 0.18)
NARROW_BULGES = Spheres(0.5, 160, 0.28)
SHIFTS = Spheres(0.6, 130, 0.13)
EACH_STRUCTURE = Spheres(1.6, 12, 0.4)
BODY_SHIFT, BODY_STRAIN = 0.15, 0.06
"""Standard deviations of a separate body's own move along each axis, in its radii, and of each term of its strain."""


def multiscale(examples: Examples, random: np.random.Generator) -> np.ndarray:
    """The real deviations, and within one sphere at a time: their detail, a bulge, and a shift along each axis.

    Where there are several structures, each also bends and shifts on its own.
    """
    points, owner, detail = examples.mean, examples.template.owner, _detail(examples)
    size = max(float(np.linalg.norm(detail)) / len(points) ** 0.5, LEAST_DETAIL * examples.radius)
    axes, normals = size * np.eye(points.shape[1])[:, None], size * _normals(examples)[None]
    moves = [
        (WIDE_DETAIL, detail),
        (NARROW_DETAIL, detail),
        (WIDE_BULGES, normals),
        (NARROW_BULGES, normals),
        (SHIFTS, axes),
    ]
    windows = [(_windows(spheres, points, examples), fields) for spheres, fields in moves]
    for structure in np.unique(owner) if np.ptp(owner) else ():
        own = owner == structure
        windows.append((_windows(EACH_STRUCTURE, points[own], examples) * own, axes))
    local = [window[:, None] * fields.astype(np.float32) for group, fields in windows for window in group]
    return np.concatenate([examples.deviations, *local, *_own_moves(examples)])


def _own_moves(examples: Examples) -> Iterator[np.ndarray]:
    """Each body that lies apart from the others shifts, turns and stretches by itself."""
    points = examples.mean
    for own in map(examples.template.points_of, examples.template.separate_bodies):
        shift = np.full(len(points), BODY_SHIFT * radius_of(points[own]))
        fields = np.c_[shift, BODY_STRAIN * (points - points[own].mean(0))] * own[:, None]
        yield np.einsum("pk,ij->kipj", fields, np.eye(3)).reshape(-1, *points.shape).astype(np.float32)


def _detail(examples: Examples) -> np.ndarray:
    """The leading real modes, the strongest few cut down to the size of the next, and more the fewer they are.

    The strongest, such as overall size, are well known and truly global: local copies of them would crowd out the rest.
    """
    modes = examples.leading_deviations(min(DETAIL_MODES, max(len(examples.shapes) - 1, 1)))
    sizes = np.linalg.norm(modes, axis=(1, 2)).clip(1e-12)
    factors = np.minimum(1, sizes[3 * len(modes) // 8] / sizes) * (DETAIL_MODES / len(modes)) ** 0.4
    return modes * factors[:, None, None]


def _normals(examples: Examples) -> np.ndarray:
    points, template = examples.mean, examples.template
    if points.shape[1] == 3:
        return Mesh(points, template.faces).normals
    normals, contours = np.zeros_like(points), points[template.contours]
    normals[template.contours] = unit(np.roll(contours, -1, 1) - np.roll(contours, 1, 1))[..., ::-1] * [1, -1]
    return normals


def _windows(spheres: Spheres, among: np.ndarray, examples: Examples) -> np.ndarray:
    """(c, p) weights of spheres spread over `among`; their squares sum to the strength's wherever they cover well."""
    weights = sphere_weights(among[spread_out(among, spheres.number)], examples.mean, spheres.radius * examples.radius)
    return (spheres.strength * weights / np.linalg.norm(weights, axis=0).clip(0.5)).astype(np.float32)
