"""Pictures of the heart's measures."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from .measures import RINGS, WALL_COLUMNS

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def bulls_eye(values: Mapping[str, float | None], limits: tuple[float, float] = (4, 16)) -> "Figure":
    """Wall thickness in the 16 segments, seen from the apex: anterior on top, the septum on the left."""
    from matplotlib import cm, colors
    from matplotlib.figure import Figure

    figure = Figure((4, 3.3), layout="constrained")
    axes = figure.add_subplot(projection="polar", theta_offset=np.pi / 2)
    scale = cm.ScalarMappable(colors.Normalize(*limits), "YlOrRd")
    thicknesses = (values.get(column) for column in WALL_COLUMNS)
    for radius, sides in zip((3, 2, 1), RINGS.values(), strict=True):
        width = 2 * np.pi / len(sides)
        for angle in np.arange(len(sides)) * width:
            thickness = next(thicknesses)
            colour = "0.9" if thickness is None else scale.to_rgba(np.array(thickness))
            axes.bar(angle, 1, width, radius - 0.5, color=colour, edgecolor="white", linewidth=1.5)
            if thickness is not None:
                ink = "white" if thickness > limits[0] + 0.65 * (limits[1] - limits[0]) else "black"
                axes.text(angle, radius, f"{thickness:.1f}", ha="center", va="center", fontsize=9, color=ink)
    for angle, name, turn in zip(np.arange(4) * np.pi / 2, RINGS["apical"], (0, 90, 0, 270), strict=True):
        axes.text(angle, 3.8, name, ha="center", va="center", rotation=turn, fontsize=9, color="0.35")
    axes.set_ylim(0, 3.9)
    axes.set_axis_off()
    figure.colorbar(scale, ax=axes, label="Wall thickness (mm)", shrink=0.7)
    return figure
