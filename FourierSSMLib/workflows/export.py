"""Shapes in correspondence, as other tools read them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..core.cases import Case
from ..core.progress import Progress, counted
from ..core.settings import MESH_FORMATS
from ..files.cases import file_stem
from ..files.output import atomic
from ..files.surfaces import write_surface
from ..files.tables import write_rows
from ..geometry.mesh import Mesh
from ..shapes.fourier import descriptors, frequencies
from ..shapes.template import Shape, Template

DESCRIPTORS_TABLE = "descriptors.csv"


def export_shapes(
    template: Template,
    cases: Sequence[Case],
    shapes: Sequence[Shape],
    folder: Path,
    formats: Collection[str],
    progress: Progress,
) -> None:
    """Write aligned shapes, in the model's frame, as any of `MESH_FORMATS`, "particles" and "descriptors".

    A left side is mirrored there, and its files' names say so.
    """
    for case, shape in counted(zip(cases, shapes, strict=True), "Exporting", len(cases), progress):
        for index, structure in enumerate(template.structures):
            stem, mesh = f"{file_stem(case.id)}_{file_stem(structure.name)}", template.surface(shape.points, index)
            aligned = f"{stem}_mirrored" if shape.pose.mirrored else stem
            for suffix in set(formats) & set(MESH_FORMATS):
                seen = shape.seen[template.members(index)].astype(np.uint8)
                write_surface(folder / "meshes" / f"{aligned}.{suffix}", mesh.to_polydata(seen=seen))
            if "particles" in formats:
                # ShapeWorks' "local" is the scan's own space, and its "world" the aligned one.
                spaces = {f"{stem}_local": shape.pose.to_world(mesh.points), f"{aligned}_world": mesh.points}
                for name, points in spaces.items():
                    with atomic(folder / "particles" / f"{name}.particles") as temporary:
                        temporary.write_bytes((b"%.4f %.4f %.4f\n" * len(points)) % tuple(points.ravel().tolist()))
    if "descriptors" in formats and len(template.contours):
        rows = (row for case, shape in zip(cases, shapes, strict=True) for row in _descriptors(template, case, shape))
        first = list(islice(rows, 1))
        write_rows(folder / DESCRIPTORS_TABLE, [column for row in first for column in row], chain(first, rows))


def write_shape(
    path: Path, template: Template, points: np.ndarray, mirrored: bool = False, **arrays: np.ndarray
) -> None:
    """All of a shape's structures as one surface file. `mirrored` says that the points have been through a mirror."""
    mesh = Mesh(points, template.faces)
    values = np.array([structure.value for structure in template.structures], np.int32)[template.owner]
    write_surface(path, (mesh.flipped() if mirrored else mesh).to_polydata(**arrays, structure=values))


def _descriptors(template: Template, case: Case, shape: Shape) -> Iterator[dict[str, object]]:
    """One row per contour. A contour need not be flat, so z has harmonics of its own."""
    harmonics = frequencies(template.descriptors)
    kept = descriptors(shape.points[template.contours], template.descriptors)
    planar, upward = kept[..., 0], kept[:, harmonics >= 0, 1]
    columns = [
        f"{signal}_{harmonic}_{part}_mm"
        for signal, own in (("xy", harmonics), ("z", harmonics[harmonics >= 0]))
        for harmonic in own
        for part in ("re", "im")
    ]
    numbers = np.ascontiguousarray(np.c_[planar, upward], complex).view(float).round(4).tolist()
    owners = template.owner[template.contours[:, 0]]
    for index, (contour, owner) in enumerate(zip(template.contours, owners, strict=True)):
        place = {"structure": template.structures[owner].name, "contour": int((owners[:index] == owner).sum()) + 1}
        seen = round(float(shape.seen[contour].mean()), 3)
        row = {"id": case.id, **place, "share_seen": seen, **dict(zip(columns, numbers[index], strict=True))}
        yield row | {"mirrored": int(shape.pose.mirrored)}
