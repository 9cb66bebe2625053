"""The plot of a cine's volumes."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...anatomy.measures import Cycle


def volume_curve(cycle: Cycle) -> Figure:
    """Each cavity's volume through the cycle, with the named phases marked."""
    figure = Figure((5, 3.3), layout="constrained")
    axes = figure.add_subplot(xlabel="Frame", ylabel="Cavity volume (mL)")
    for cavity, volumes in cycle.curves.items():
        axes.plot(np.arange(len(volumes)) + 1, np.array(volumes, float), "o-", markersize=3, label=cavity.upper())
    for name, frame in cycle.phases.items():
        axes.axvline(frame + 1, color="0.5", linestyle=":")
        axes.text(frame + 1, 1.01, name, transform=axes.get_xaxis_transform(), ha="center")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set_ylim(bottom=0)
    axes.legend(frameon=False)
    return figure
