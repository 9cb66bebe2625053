"""Shaded views of shapes, painted far to near by matplotlib, so that no display or OpenGL is needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import cm, colors
from matplotlib.axes import Axes
from matplotlib.collections import TriMesh
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from ..geometry.mesh import Mesh, unit
from ..shapes.template import Template

X, Y, Z = np.eye(3)
NOT_COVERED = (0.45, 0.45, 0.45, 1.0)
LIGHT = unit(np.array([-0.3, 0.4, 1.0]))


@dataclass(frozen=True)
class View:
    name: str
    eye: np.ndarray
    """The direction from the shape to the viewer."""
    up: np.ndarray


_VIEWS = {
    "distal-femur": (
        View("front", -Y, Z),
        View("below", -Z, -Y),
        View("back", Y, Z),
        View("medial", X, Z),
        View("lateral", -X, Z),
    ),
    "heart": (
        View("side", Y, Z),
        View("from the apex", -Z, Y),
        View("other side", -Y, Z),
        View("from the right", X, Z),
        View("from the left", -X, Z),
    ),
    "generic": (
        View("from -y", -Y, Z),
        View("from +x", X, Z),
        View("from +y", Y, Z),
        View("from -x", -X, Z),
        View("from -z", -Z, -Y),
    ),
}


@dataclass(frozen=True)
class Panel:
    title: str
    view: View
    points: np.ndarray
    values: np.ndarray
    """(p,) NaN is drawn grey."""


def views_of(anatomy: str) -> tuple[View, ...]:
    """The most telling first."""
    return _VIEWS.get(anatomy, _VIEWS["generic"])


def surface_figure(
    template: Template, rows: Sequence[tuple[str, Sequence[Panel]]], limit: float, label: str, signed: bool = True
) -> Figure:
    """Named rows of views at one scale, coloured up to `limit`. Structures inside others get a row of their own."""
    inner = np.isin(template.owner[template.faces[:, 0]], [each for held in template.encloses for each in held])
    layers = {"": template.faces[~inner]} | ({"inside": template.faces[inner]} if inner.any() else {})
    drawn = [(f"{name}\n{layer}".strip(), panels, faces) for name, panels in rows for layer, faces in layers.items()]
    every = np.vstack([panel.points for _, panels in rows for panel in panels])
    centre, reach = (every.min(0) + every.max(0)) / 2, 0.52 * np.ptp(every, axis=0).max()
    columns = len(drawn[0][1])
    side = 9.1 / columns
    height = side * len(drawn) + 0.3
    figure = Figure((10.8, height))
    scale = cm.ScalarMappable(colors.Normalize(-limit * signed, limit), "RdBu_r" if signed else "Oranges")
    for row, (name, panels, faces) in enumerate(drawn):
        bottom = side * (len(drawn) - 1 - row) / height
        figure.text(0.025, bottom + side / height / 2, name, rotation=90, ha="center", va="center", fontsize=10)
        for column, panel in enumerate(panels):
            axes = figure.add_axes(((0.5 + side * column) / 10.8, bottom, side / 10.8, side / height))
            colours = np.where(np.isnan(panel.values)[:, None], NOT_COVERED, scale.to_rgba(panel.values))
            _paint(axes, Mesh(panel.points - centre, faces), colours, panel.view)
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
            axes.set_axis_off()
            if row == 0:
                axes.set_title(panel.title, fontsize=9.5, pad=3)
    bar = min(0.8, 2.2 / height)
    figure.colorbar(scale, figure.add_axes((0.9, (1 - bar) / 2, 0.012, bar)), label=label)
    return figure


def _paint(axes: Axes, mesh: Mesh, colours: np.ndarray, view: View) -> None:
    camera = np.array([np.cross(view.up, view.eye), view.up, view.eye])
    mesh = Mesh(mesh.points @ camera.T, mesh.faces)
    facing = mesh.faces[mesh.face_vectors[:, 2] > 0]
    far_to_near = facing[mesh.points[facing, 2].mean(1).argsort()]
    shaded = colours.copy()
    shaded[:, :3] *= 0.5 + 0.47 * (mesh.normals @ LIGHT).clip(0)[:, None]
    x, y, _ = mesh.points.T
    axes.add_collection(TriMesh(Triangulation(x, y, far_to_near), facecolors=shaded), autolim=False)
