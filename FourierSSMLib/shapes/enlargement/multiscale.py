"""Spheres of several sizes, with their covariance in closed form: nothing is sampled."""

import numpy as np

from .base import Examples, spread_out
from .spheres import sphere_weights

LOCAL_MODES = 16
LOCAL = ((1.6, 12, 0.3), (0.9, 40, 0.15))
"""Sphere radius over the shape's radius, number of spheres, and share of the real covariance."""
FREE = ((1.6, 16, 0.02), (0.8, 60, 0.015), (0.45, 160, 0.01))
"""Sphere radius over the shape's radius, number of spheres, and standard deviation over the shape's radius."""


def multiscale(examples: Examples, random: np.random.Generator) -> np.ndarray:
    """The real deviations; the same confined to one sphere at a time; and each sphere's moves along each axis."""
    points = examples.mean
    centres = points[spread_out(points, max(count for _, count, _ in FREE))]
    real = examples.leading_deviations(LOCAL_MODES)
    axes = np.eye(points.shape[1], dtype=np.float32)[:, None] * examples.radius
    parts = [examples.deviations]
    for size, count, share in LOCAL:
        parts += [window * real for window in share**0.5 * _windows(centres[:count], points, size * examples.radius)]
    for size, count, spread in FREE:
        parts += [window * axes for window in spread * _windows(centres[:count], points, size * examples.radius)]
    return np.concatenate(parts)


def _windows(centres: np.ndarray, points: np.ndarray, radius: float) -> np.ndarray:
    """(c, p, 1) sphere weights whose squares sum to 1 at each point that the spheres cover well."""
    weights = sphere_weights(centres, points, radius)
    return (weights / np.linalg.norm(weights, axis=0).clip(0.5))[..., None].astype(np.float32)
