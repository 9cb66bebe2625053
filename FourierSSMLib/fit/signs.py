"""What can be said about a fit without knowing the answer."""

from dataclasses import dataclass

import numpy as np

from ..appearance.patches import lattice
from ..appearance.view import gather
from ..appearance.voxels import Band
from ..geometry.volume import Volume
from ..shapes.template import Template


@dataclass(frozen=True)
class Signs:
    recognised: float
    """The locator's score at the fitted pose."""
    edge_doubt: float
    """The finest boundary search's mean standard deviation, in millimetres."""
    expected_dice: float
    """The labels' mean Dice, if the last pass's probabilities were true."""
    profile: np.ndarray
    """The mean grey values across each shell."""
    glare: float
    """The share of the voxels round the structure that are far brighter than any tissue."""


def expected_dice(maps: list[Volume], labels: np.ndarray) -> float:
    masks = [(one.voxels, labels == label) for label, one in enumerate(maps)][1:]
    return float(np.mean([2 * chance[mask].sum() / (chance.sum() + mask.sum() + 1e-6) for chance, mask in masks]))


def grey_profile(band: Band, template: Template, index: np.ndarray, resolution: float) -> np.ndarray:
    """(s * 9,) along the normals of the points at `index`."""
    line = lattice(np.linspace(-4, 4, 9) * resolution, [0], [0])
    origins, axes = band.pose.to_world(band.points[index]), band.axes[index] @ band.pose.axes
    shells = template.owner[index] == np.arange(len(template.structures))[:, None]
    return (shells / shells.sum(1, keepdims=True).clip(1) @ gather(band.view.levels[0], origins, axes, line)).ravel()


def glare(band: Band) -> float:
    level = band.view.levels[0]
    near = level.voxels[level.window(band.pose.to_world(band.points), 0)]
    return float(np.count_nonzero(near == 255) / max(near.size, 1))
