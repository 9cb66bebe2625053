"""Scans as they would show bones of a given shape, so that a model built without any can still learn a search."""

import numpy as np

from ...anatomy.base import Anatomy
from ...geometry.pose import Pose
from ...geometry.volume import Volume
from ...shapes.template import Shape, Template
from .contrasts import CONTRASTS
from .fields import Noise
from .scanner import Acquisition
from .tissues import Body, painted

TILT = (0.12, 0.08, 0.18)
"""Radians about x, y and z by which a limb lies askew in the scanner, as standard deviations."""


def simulate(
    anatomy: Anatomy, template: Template, points: np.ndarray, contrast: str, random: np.random.Generator
) -> tuple[Volume, Volume, Shape]:
    """A scan in one of `CONTRASTS`, its labels on a finer grid, and the shape (p, 3) as it lies in them."""
    surroundings = anatomy.surroundings(template, points, random)
    pose = Pose.about(np.zeros(3), random.normal(anatomy.lying_turn, TILT), np.zeros(3))
    acquisition = Acquisition.drawn(points, surroundings.regions, pose, CONTRASTS[contrast].is_mri, random)
    body = Body.of(template, points, pose, surroundings, acquisition.grid, random)
    scan = scan_of(body, contrast, acquisition, random)
    return scan, body.labels, Shape(points, ~template.cut_cap & scan.contains(pose.to_world(points)), pose)


def scan_of(body: Body, contrast: str, acquisition: Acquisition, random: np.random.Generator) -> Volume:
    noise, chosen = Noise(acquisition.grid, random), CONTRASTS[contrast]
    return acquisition.scan(painted(body, chosen.appearance(body, noise), noise) + chosen.offset, noise)
