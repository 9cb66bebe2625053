"""Users' segmentations, and ours."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from ..cases import Reference, Structure
from ..geometry.volume import Volume
from .inputs import SURFACE_SUFFIXES, suffix_among
from .scans import read_scan, write_scan
from .surfaces import read_surface


def choose_structures(
    paths: Sequence[Path], wanted: Mapping[str, int | str | Sequence[int | str]] | None = None
) -> tuple[Structure, ...]:
    if not wanted:
        surface = suffix_among(Path(paths[0]), SURFACE_SUFFIXES)
        wanted = {f"label_{v}": int(v) for v in ([1] if surface else np.unique(read_scan(paths[0]).voxels)) if v}
    sources = {name: (parts,) if isinstance(parts, int | str) else tuple(parts) for name, parts in wanted.items()}
    return tuple(Structure(name, int(parts[0]), (0.9, 0.8, 0.6), parts) for name, parts in sources.items())


def read_reference(path: str | Path, structures: Sequence[Structure], scan: Volume | None = None) -> Reference:
    if suffix_among(Path(path), SURFACE_SUFFIXES):
        mesh = read_surface(path)
        grid = Volume.around(mesh.points, 1.0, 3.0)
        return Reference(grid.with_voxels(mesh.inside(grid).astype(np.uint8)), mesh)
    raw = read_scan(path)
    labels = np.zeros(raw.voxels.shape, np.uint8)
    for number, structure in enumerate(structures, 1):
        pieces, _ = ndimage.label(np.isin(raw.voxels, structure.sources), np.ones((3, 3, 3)))
        sizes = np.bincount(pieces.ravel())
        sizes[0] = 0
        labels[(sizes > 0.05 * sizes.max())[pieces]] = number
    box = ndimage.find_objects((labels > 0).view(np.uint8))[0]
    return Reference(raw.with_voxels(labels).cropped(tuple(slice(max(s.start - 4, 0), s.stop + 4) for s in box)))


def write_segmentation(path: str | Path, labels: Volume, structures: Sequence[Structure]) -> None:
    write_scan(path, labels)
