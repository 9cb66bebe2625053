"""Label maps and Slicer's .seg.nrrd: which segments a file holds, and where."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..geometry.tidying import bounds
from ..geometry.volume import Volume
from .inputs import suffix_among
from .scans import check_grid, read_header, read_volumes
from .tables import parse_number

MAX_LABELS = 1000
ROUNDING = 0.01


@dataclass(frozen=True)
class Segment:
    value: int
    layer: int = 0
    name: str = ""
    colour: tuple[float, float, float] | None = None

    def is_called(self, source: int | str) -> bool:
        return self.name.casefold() == source.casefold() if isinstance(source, str) else self.value == source

    def __str__(self) -> str:
        return f"{self.value} {self.name!r}" if self.name else str(self.value)


@dataclass(frozen=True)
class LabelMap:
    grid: Volume
    """The file's whole grid."""
    window: tuple[slice, ...]
    """The part of the grid that holds labels."""
    layers: list[np.ndarray]
    """Whole numbers within the window. Segments that overlap lie in different layers."""
    segments: list[Segment]
    """Those that are not empty."""

    def mask(self, segments: Sequence[Segment]) -> np.ndarray:
        return np.any([self.layers[segment.layer] == segment.value for segment in segments], axis=0)


def read_label_map(path: Path) -> LabelMap:
    volumes = read_volumes(path)
    check_grid(volumes[0], str(path))
    named = _named_segments(path) if suffix_among(path, (".nrrd", ".nhdr")) else []
    if len(volumes) > 1 and not named:
        raise InputError(f"{path}: has {len(volumes)} frames or channels, but a label map has one")
    used = np.any([np.abs(v.voxels) > ROUNDING if v.voxels.dtype.kind == "f" else v.voxels for v in volumes], axis=0)
    if not used.any():
        raise InputError(f"{path}: the segmentation is empty")
    window = bounds(used)
    layers = [_whole_numbers(volume.voxels[window], path) for volume in volumes]
    present = [(value, layer) for layer, voxels in enumerate(layers) for value in _values(voxels)]
    if len(present) > MAX_LABELS:
        raise InputError(f"{path}: has {len(present):,} different values, so it is a scan and not a segmentation")
    described = {(segment.value, segment.layer): segment for segment in named}
    return LabelMap(volumes[0], window, layers, [described.get(key, Segment(*key)) for key in present])


def _named_segments(path: Path) -> list[Segment]:
    reader = read_header(path)
    fields = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if re.match(r"Segment\d", key)}
    segments = []
    for n in takewhile(lambda n: f"Segment{n}_Name" in fields or f"Segment{n}_ID" in fields, count()):
        # Before Slicer 4.11 each segment had a layer to itself, and neither field.
        value, layer = (
            parse_number(fields.get(f"Segment{n}_{field}", default))
            for field, default in (
                ("LabelValue", "1"),
                ("Layer", "0" if f"Segment{n}_LabelValue" in fields else str(n)),
            )
        )
        rgb = [part for part in map(parse_number, fields.get(f"Segment{n}_Color", "").split()) if part is not None]
        name = fields.get(f"Segment{n}_Name", "").strip()
        segments.append(Segment(int(value or 0), int(layer or 0), name, (rgb[0], rgb[1], rgb[2]) if rgb[2:] else None))
    return segments


def _whole_numbers(voxels: np.ndarray, path: Path) -> np.ndarray:
    if voxels.dtype.kind == "f":
        voxels = np.nan_to_num(voxels, posinf=0, neginf=0)
        if np.abs(voxels - voxels.round()).max() > ROUNDING or np.abs(voxels).max() >= 2**31:
            raise InputError(f"{path}: its values are not whole numbers; is it a scan, or were labels interpolated?")
        voxels = voxels.round().astype(np.int32)
    return np.ascontiguousarray(voxels)


def _values(voxels: np.ndarray) -> list[int]:
    """Positive values; some tools mark the outside with -1. One voxel of each run of equal ones is enough to sort."""
    flat = voxels.ravel()
    return [int(value) for value in np.unique(np.r_[flat[:1], flat[1:][flat[1:] != flat[:-1]]]) if value > 0]
