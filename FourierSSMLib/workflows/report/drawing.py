"""Shaded views of shapes, painted far to near by matplotlib, so that no display or OpenGL is needed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import cm, colors
from matplotlib.axes import Axes
from matplotlib.collections import TriMesh
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from ...anatomy.views import Camera
from ...geometry.mesh import Mesh, unit
from ...shapes.template import Template

NOT_COVERED = (0.45, 0.45, 0.45, 1.0)
LIGHT = unit(np.array([-0.3, 0.4, 1.0]))


@dataclass(frozen=True)
class Panel:
    title: str
    camera: Camera
    points: np.ndarray
    values: np.ndarray
    """(p,) NaN is drawn grey."""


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
            _paint(axes, Mesh(panel.points - centre, faces), colours, panel.camera)
            axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
            axes.set_axis_off()
            if row == 0:
                axes.set_title(panel.title, fontsize=9.5, pad=3)
    bar = min(0.8, 2.2 / height)
    figure.colorbar(scale, figure.add_axes((0.9, (1 - bar) / 2, 0.012, bar)), label=label)
    return figure


def _paint(axes: Axes, mesh: Mesh, colours: np.ndarray, camera: Camera) -> None:
    turn = np.array([np.cross(camera.up, camera.eye), camera.up, camera.eye])
    mesh = Mesh(mesh.points @ turn.T, mesh.faces)
    facing = mesh.faces[mesh.face_vectors[:, 2] > 0]
    far_to_near = facing[mesh.points[facing, 2].mean(1).argsort()]
    shaded = colours.copy()
    shaded[:, :3] *= 0.5 + 0.47 * (mesh.normals @ LIGHT).clip(0)[:, None]
    x, y, _ = mesh.points.T
    axes.add_collection(TriMesh(Triangulation(x, y, far_to_near), facecolors=shaded), autolim=False)
