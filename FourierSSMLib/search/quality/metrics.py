"""What can be said about a fit without knowing the answer."""

from dataclasses import dataclass

import numpy as np

from ...geometry.mesh import unit
from ...geometry.volume import Volume
from ...shapes.template import Template
from ..learned.patches import lattice
from ..learned.pyramid import gather
from ..learned.voxels import Band


@dataclass(frozen=True)
class QualityMetrics:
    recognised: float
    """The locator's score at the fitted pose."""
    edge_doubt: float
    """The finest boundary search's mean standard deviation, in millimetres."""
    expected_dice: float
    """The fitted surfaces' mean Dice, if the first voxel pass's probabilities were true."""
    oddness: float
    """Root-mean-square millimetres from the mean shape."""
    outside: float
    """The share of the surface that lies outside the scan."""
    glare: float
    """How far the brightest voxels stand above the rest, in spreads of the rest."""
    profile: np.ndarray
    """The mean grey values across each shell."""


def expected_dice(maps: list[Volume], labels: np.ndarray) -> float:
    masks = [(one.voxels, labels == label) for label, one in enumerate(maps)][1:]
    return float(
        np.mean([2 * probability[mask].sum() / (probability.sum() + mask.sum() + 1e-6) for probability, mask in masks])
    )


def grey_profile(band: Band, template: Template, index: np.ndarray, resolution: float) -> np.ndarray:
    """(s * 9,) along the normals of the points at `index`, of zero mean and unit length."""
    line = lattice(np.linspace(-4, 4, 9) * resolution, [0], [0])
    origins, axes = band.pose.to_world(band.points[index]), band.axes[index] @ band.pose.axes
    shells = template.owner[index] == np.arange(len(template.structures))[:, None]
    profile = (
        shells / shells.sum(1, keepdims=True).clip(1) @ gather(band.pyramid.levels[0], origins, axes, line)
    ).ravel()
    return unit(profile - profile.mean())


def glare(scan: Volume) -> float:
    dark, middle, bright, top = np.percentile(scan.voxels[::2, ::2, ::2], [10, 50, 80, 99.9])
    return float((top - middle) / max(bright - dark, 1e-20))
