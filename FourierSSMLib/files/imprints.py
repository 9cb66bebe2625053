"""Telling whether labels are the same voxels as before, however they have been saved since."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.cases import Structure
from ..geometry.tidying import bounds
from ..geometry.volume import Volume
from .label_maps import read_label_map
from .schema import NUMBER, TEXT, WHOLE, many, record

SAME_PLACE_VOXELS = 0.25
"""A header's rounding moves labels by less than this, and an edit by more."""


@dataclass(frozen=True)
class Imprint:
    """One segment, whatever its file's compression, number type, margins and order of axes."""

    value: int
    name: str
    """Empty if the file names none."""
    digest: str
    """Of the voxels in its box."""
    box: tuple[float, ...]
    """Two opposite corners in LPS."""
    voxel_mm: float
    volume_ml: float

    @classmethod
    def of(cls, mask: Volume, value: int, name: str) -> "Imprint":
        mask = mask.cropped(bounds(mask.voxels)).ordered_like()
        digest = hashlib.sha256(repr(mask.voxels.shape).encode() + np.packbits(mask.voxels).tobytes()).hexdigest()
        box, volume = mask.corners[[0, -1]].ravel().tolist(), np.count_nonzero(mask.voxels) * mask.voxel_volume
        return cls(value, name, digest, tuple(box), float(mask.spacing.min()), volume / 1000)

    def has_voxels_of(self, other: "Imprint") -> bool:
        near = np.abs(np.subtract(self.box, other.box)).max() < SAME_PLACE_VOXELS * self.voxel_mm
        return self.digest == other.digest and bool(near)


Imprints = tuple[Imprint, ...]
"""Of one label map's segments that are not empty."""

IMPRINTS = many(
    record(Imprint, value=WHOLE, name=TEXT, digest=TEXT, box=many(NUMBER), voxel_mm=NUMBER, volume_ml=NUMBER)
)


def imprints_of(indexed: Volume, structures: Sequence[Structure]) -> Imprints:
    """In `indexed`, n is the nth structure."""
    if indexed.voxels.any():
        indexed = indexed.cropped(bounds(indexed.voxels))
    masks = ((indexed.with_voxels(indexed.voxels == number), one) for number, one in enumerate(structures, 1))
    return tuple(Imprint.of(mask, one.value, one.name) for mask, one in masks if mask.voxels.any())


def read_imprints(path: Path) -> Imprints:
    label_map = read_label_map(path)
    grid = label_map.grid.cropped(label_map.window)
    return tuple(Imprint.of(grid.with_voxels(label_map.mask([one])), one.value, one.name) for one in label_map.segments)


def are_same(before: Imprints, after: Imprints) -> bool:
    """Slicer keeps segments' names and may number them anew. Other programs keep the numbers and drop the names."""

    def is_kept(old: Imprint) -> bool:
        namesakes = [new for new in after if old.name and new.name == old.name]
        return any(map(old.has_voxels_of, namesakes or [new for new in after if new.value == old.value]))

    return len(before) == len(after) and all(map(is_kept, before))
