"""Shapes that are in correspondence by construction."""

import numpy as np

from FourierSSMLib.core.cases import Structure
from FourierSSMLib.shapes.template import Template


def tubes(count, rings=12, around=24, seed=0):
    """A template and `count` open tubes, 100 mm long, that differ in width, in bend and by a few local bumps."""
    random = np.random.default_rng(seed)
    height, angle = np.meshgrid(np.linspace(0, 1, rings), np.arange(around) * 2 * np.pi / around, indexing="ij")
    contours = np.arange(rings * around).reshape(rings, around)
    a, b = contours, np.roll(contours, -1, 1)
    faces = np.r_[np.stack([a[:-1], b[:-1], b[1:]], -1), np.stack([a[:-1], b[1:], a[1:]], -1)].reshape(-1, 3)
    shapes = []
    for _ in range(count):
        radius = (30 - 12 * height) * random.normal(1, 0.1)
        for level, turn in random.uniform(0, (1, 2 * np.pi), (4, 2)):
            radius = radius + random.normal(0, 2) * np.exp(-20 * (height - level) ** 2 + 3 * np.cos(angle - turn) - 3)
        bend = random.normal(0, 3) * height**2
        shapes.append(np.stack([radius * np.cos(angle) + bend, radius * np.sin(angle), 100 * height], -1))
    owner = np.zeros(contours.size, int)
    template = Template((Structure("tube", 1, (1, 1, 1)),), ((),), faces, owner, owner > 0, contours)
    return template, np.reshape(shapes, (count, -1, 3))
