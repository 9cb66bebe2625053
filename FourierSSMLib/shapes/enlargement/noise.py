"""Lötjönen's noising, in both its forms."""

import numpy as np

from .base import Examples

NOISE_MM = 2.0


def noisy_copies(points: np.ndarray, count: int, scale: float, random: np.random.Generator) -> np.ndarray:
    """Move every coordinate by its own uniform amount."""
    return random.uniform(-NOISE_MM * scale, NOISE_MM * scale, (count, *points.shape))


def plus_identity(examples: Examples, random: np.random.Generator) -> np.ndarray:
    """The covariance plus the noise's variance times the identity.

    Beyond the real modes every direction is an eigenvector, so as many as are needed are drawn at random.
    """
    real = examples.deviations.reshape(len(examples.shapes), -1)
    directions = np.vstack([real, random.standard_normal((examples.modes_needed, real.shape[1]), np.float32)])
    basis = np.linalg.qr(directions.T)[0].T.reshape(-1, *examples.mean.shape)
    return np.concatenate([examples.deviations, basis * (NOISE_MM * examples.scale / 3**0.5)])
