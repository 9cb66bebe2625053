"""Shen and Davatzikos's adaptive focus, as Lötjönen uses it."""

import numpy as np
from scipy.spatial.distance import cdist

from .base import Examples, spread_out

FACTOR = 2.0
PARTS = 5
"""A lone structure is divided into as many parts as the paper's heart has objects."""


def adaptive_focus(examples: Examples, random: np.random.Generator) -> np.ndarray:
    """The real shapes, and for each object a copy in which that object lies twice as far from the mean."""
    objects = _objects(examples)
    factors = np.vstack([np.ones(objects.shape[1]), 1 + (FACTOR - 1) * objects]) / np.sqrt(len(objects) + 1)
    return (factors[:, None, :, None].astype(np.float32) * examples.deviations).reshape(-1, *examples.mean.shape)


def _objects(examples: Examples) -> np.ndarray:
    """(o, p) how far each point belongs to each object. Parts blend into each other, so that no mode tears a shell."""
    owner = examples.template.owner
    if np.ptp(owner):
        return owner == np.unique(owner)[:, None]
    distances = cdist(examples.mean[spread_out(examples.mean, PARTS)], examples.mean)
    nearness = np.exp((distances.min(0) - distances) / (0.1 * examples.radius))
    return nearness / nearness.sum(0)
