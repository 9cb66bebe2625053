"""Label maps, Slicer's .seg.nrrd and DICOM SEG: which segments a file holds, and where."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..geometry.tidying import bounds
from ..geometry.unlabelled import settled
from ..geometry.volume import Volume
from .dicom import read_dicom_labels
from .inputs import suffix_among
from .itk_images import read_header
from .nnunet import legend_of
from .scans import check_grid, holds_dicom, read_volumes
from .tables import parse_number
from .zipped import unzipped

MAX_LABELS = 1000
ROUNDING = 0.01
BYTE_STEPS, SHORT_STEPS = 255, 2**15
"""nibabel spreads the values over the whole range of the type that it saves, so each may be half a step off."""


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
    trimmed: bool = False
    """Whether the file leaves out empty slices, so that the ends of its first axis are not the scan's."""

    @property
    def room(self) -> np.ndarray:
        """(3, 2): the empty slices before and after the window."""
        sizes = self.grid.voxels.shape
        return np.array([(part.start, size - part.stop) for part, size in zip(self.window, sizes, strict=True)])

    def mask(self, segments: Sequence[Segment]) -> np.ndarray:
        return np.any([self.layers[segment.layer] == segment.value for segment in segments], axis=0)


def read_label_map(path: Path) -> LabelMap:
    with unzipped(path) as source:
        if holds_dicom(source) and (found := read_dicom_labels(source)):
            layers = range(len(found.layers))
            named = [Segment(value, layer, name.strip()) for value, name in found.names.items() for layer in layers]
            return replace(_label_map(path, found.layers, named), trimmed=True)
        volumes = read_volumes(source)
        named = _named_segments(source) if suffix_among(source, (".nrrd", ".nhdr")) else []
    if len(volumes) > 1 and not named:
        raise InputError(f"{path}: has {len(volumes)} frames or channels, but a label map has one")
    if named:
        return _label_map(path, volumes, named)
    legend = legend_of(path)
    labels = volumes[0] if legend.ignored is None else _without_ignored(path, volumes[0], legend.ignored)
    return _label_map(path, [labels], [Segment(value, 0, name) for value, name in legend.names.items()])


def _label_map(path: Path, volumes: list[Volume], named: list[Segment]) -> LabelMap:
    check_grid(volumes[0], str(path))
    whole = [_whole_numbers(volume.voxels, path) for volume in volumes]
    used = np.any([voxels > 0 for voxels in whole], axis=0)
    if not used.any():
        raise InputError(f"{path}: the segmentation is empty")
    window = bounds(used)
    layers = [np.ascontiguousarray(voxels[window]) for voxels in whole]
    present = [(int(value), n) for n, voxels in enumerate(layers) for value in _values(voxels) if value > 0]
    if len(present) > MAX_LABELS:
        raise InputError(f"{path}: has {len(present):,} different values, so it is a scan and not a segmentation")
    described = {(segment.value, segment.layer): segment for segment in named}
    return LabelMap(volumes[0], window, layers, [described.get(key, Segment(*key)) for key in present])


def _without_ignored(path: Path, volume: Volume, ignored: int) -> Volume:
    check_grid(volume, str(path))
    labels = volume.with_voxels(_whole_numbers(volume.voxels, path))
    if not (unlabelled := labels.voxels == ignored).any():
        return labels
    if unlabelled.all() or (found := settled(labels, unlabelled)) is None:
        raise InputError(f"{path}: too much is marked 'ignore' ({ignored}) for the structures' shapes to be known")
    return labels.with_voxels(found[0]).cropped(found[1])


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
    if voxels.dtype.kind != "f":
        return voxels
    voxels = np.nan_to_num(voxels, posinf=0, neginf=0)
    values = _values(voxels)
    rounded, span = values.round(), float(np.ptp(np.r_[values, 0].round()))
    # Interpolation would give several values near one label. Scaling gives one each.
    step = span / (BYTE_STEPS if span < BYTE_STEPS else SHORT_STEPS) if len(np.unique(rounded)) == len(values) else 0
    if np.abs(values - rounded).max() > ROUNDING + step / 2 or span >= 2**31:
        raise InputError(f"{path}: its values are not whole numbers; is it a scan, or were labels interpolated?")
    return voxels.round(out=voxels).astype(np.min_scalar_type(-int(span) - 1))


def _values(voxels: np.ndarray) -> np.ndarray:
    """One voxel of each run of equal ones is enough to sort."""
    flat = voxels.ravel()
    return np.unique(np.r_[flat[:1], flat[1:][flat[1:] != flat[:-1]]])
