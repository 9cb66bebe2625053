"""The report's figures."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...geometry.mesh import Mesh
from ...shapes.space import ShapeSpace
from ..statistics.atlas import Atlas
from ..statistics.comparison import Comparison, ShapeTest
from ..statistics.findings import Findings
from ..statistics.permutation import LEVEL
from .drawing import Panel, surface_figure

SHOWN_MODES = 3
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MOST_NAMED_OUTLIERS = 8
MOST_DRAWN_PAIRS = 10
"""All those of five groups."""


def modes_figure(atlas: Atlas, pca: ShapeSpace, coverage: np.ndarray) -> Figure:
    """The first modes at -2 and +2 SD, coloured by how far the surface has moved outwards."""
    rows = []
    normals, covered = Mesh(pca.mean, atlas.template.faces).normals, (coverage > 0) & ~atlas.template.cut_cap
    for mode in range(min(SHOWN_MODES, pca.rank)):
        step = np.sqrt(pca.variances[mode]) * pca.modes[..., mode]
        outwards = np.where(covered, np.einsum("pi,pi->p", step, normals), np.nan)
        panels = [
            Panel(f"{name}, {camera.name}", camera, pca.mean + sd * step, sd * outwards)
            for camera in atlas.anatomy.cameras[:2]
            for name, sd in (("\N{MINUS SIGN}2 SD", -2), ("mean", 0), ("+2 SD", 2))
        ]
        rows.append((f"Mode {mode + 1} ({pca.variances[mode] / pca.variances.sum():.0%})", panels))
    return surface_figure(atlas.template, rows, _limit(rows[0][1][0].values), "Outwards from the mean (mm)")


def difference_figure(atlas: Atlas, comparison: Comparison, test: ShapeTest) -> Figure:
    """The effect everywhere, and below it only where it is significant."""
    design = comparison.design
    if len(design.groups) == 2:
        label = f"{design.groups[1]} outside {design.groups[0]} (mm)"
    else:
        label = "Range of the groups (mm)" if design.groups else f"Outwards, mm per unit of {design.column}"
    maps = {"Difference": test.difference, f"Where p ≤ {LEVEL}": test.difference * (test.p_corrected <= LEVEL)}
    return _maps(atlas, comparison.mean.points, maps, label, len(design.groups) <= 2)


def pairs_figure(atlas: Atlas, comparison: Comparison, test: ShapeTest) -> Figure:
    """A row for each pair of groups: its signed difference, and to the right only where that is significant."""
    drawn, rows = sorted(test.pairs, key=lambda pair: test.pairs[pair].p)[:MOST_DRAWN_PAIRS], []
    for pair in filter(drawn.__contains__, test.pairs):
        own = test.pairs[pair]
        maps = {"{}": own.difference, f"where p ≤ {LEVEL}": own.difference * (own.p_corrected <= LEVEL)}
        panels = [
            Panel(title.format(camera.name), camera, comparison.mean.points, values)
            for title, values in maps.items()
            for camera in atlas.anatomy.cameras[:3]
        ]
        rows.append((pair.replace(" minus ", " \N{MINUS SIGN} "), panels))
    return surface_figure(atlas.template, rows, _limit(test.difference), "Outwards (mm)")


def asymmetry_figure(findings: Findings) -> Figure:
    distances = abs(np.array([pair.difference for pair in findings.asymmetries]))
    counts = (~np.isnan(distances)).sum(0)
    mean = np.nansum(distances, 0) / np.where(counts, counts, np.nan)
    return _maps(findings.atlas, findings.atlas.mean, {"": mean}, "Mean distance (mm)", False)


def variance_figure(variances: np.ndarray) -> Figure:
    figure = Figure((5.2, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Mode", ylabel="Variance (%)", ylim=(0, 103))
    shares = (100 * variances / variances.sum())[:30]
    modes = np.arange(len(shares)) + 1
    axes.bar(modes, shares, color=PALETTE[5], label="each mode")
    axes.plot(modes, shares.cumsum(), "o-", color=PALETTE[0], markersize=3, label="cumulative")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, loc="center right")
    return figure


def scores_figure(findings: Findings, scores: np.ndarray) -> Figure:
    figure = Figure((5.2, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Mode 1 (SD)", ylabel="Mode 2 (SD)")
    x, y = np.pad(scores, ((0, 0), (0, 2))).T[:2]
    axes.axhline(0, color="0.88", zorder=0)
    axes.axvline(0, color="0.88", zorder=0)
    design = findings.comparison.design if findings.comparison else None
    values = findings.case_values
    axes.scatter(x[np.isnan(values)], y[np.isnan(values)], s=22, color="0.7" if design else PALETTE[0])
    if design and design.groups:
        dots = [
            axes.scatter(x[values == n], y[values == n], s=22, color=PALETTE[n % len(PALETTE)], marker="os^D"[n % 4])
            for n in range(len(design.groups))
        ]
        figure.legend(dots, design.groups, title=design.column, frameon=False, loc="outside right upper")
    elif design:
        figure.colorbar(axes.scatter(x, y, s=22, c=values), label=design.column)
    outliers = np.flatnonzero([bool(reason) for reason in findings.scores.outliers])
    axes.scatter(x[outliers], y[outliers], s=110, facecolors="none", edgecolors="black", linewidths=0.8)
    for case in outliers[:MOST_NAMED_OUTLIERS]:
        axes.annotate(
            findings.members[case].case.id[:24], (x[case], y[case]), (7, 5), textcoords="offset points", fontsize=7
        )
    return figure


def _maps(atlas: Atlas, points: np.ndarray, maps: dict[str, np.ndarray], label: str, signed: bool) -> Figure:
    cameras = atlas.anatomy.cameras
    rows = [(name, [Panel(camera.name, camera, points, values) for camera in cameras]) for name, values in maps.items()]
    return surface_figure(atlas.template, rows, _limit(rows[0][1][0].values), label, signed)


def _limit(values: np.ndarray) -> float:
    known = abs(values[np.isfinite(values)])
    return float(np.percentile(known, 99)) if known.any() else 1.0
