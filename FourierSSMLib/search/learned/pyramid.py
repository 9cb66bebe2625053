"""The image pyramid: a scan made ready for sampling patches quickly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...geometry.resampling import resized
from ...geometry.volume import Volume
from ..slices import NEAREST, Slices
from .encoding import CALIBRATED_VARIATION, Encoding

CACHED_SAMPLES = 24_000
"""Gathered at once: so many stay in the processor's cache."""
CLICK_SHAKE = 0.3
"""In training, the standard deviation of an end click, in the coarsest voxels."""


def as_bytes(volume: Volume) -> Volume:
    return volume.with_voxels(volume.voxels.astype(np.uint8, order="C"))


def placed(origins: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Where patches lie, (4, n, 3) in LPS: their axes, (n, 3, 3) or the same (3, 3) for all, then their origins."""
    places = np.empty((4, len(origins), 3), np.float32)
    places[:3], places[3] = axes.reshape(-1, 3, 3).swapaxes(0, 1), origins
    return places


def gather(volumes: Sequence[Volume], places: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(n, v * k): from each of some volumes on one grid, the voxel nearest to each offset (k, 3) from each place.

    Beyond the grid, the edge's value. Like all features it is stored column by column, which numpy is quickest with.
    """
    grid, count = volumes[0], places.shape[1]
    to_index = grid.inverse[:3].astype(np.float32)
    frames = (to_index[:, :3] @ places.reshape(-1, 3).T).reshape(3, 4, count)
    frames[:, 3] += to_index[:, 3:] + NEAREST
    pattern = np.ones((len(offsets), 4), np.float32)
    pattern[:, :3] = offsets
    values = np.empty((len(volumes), len(offsets), count), grid.voxels.dtype)
    step = max(1, CACHED_SAMPLES // max(count, 1))
    for rows in (slice(start, start + step) for start in range(0, len(offsets), step)):
        flat = _voxel_numbers(pattern[rows] @ frames, grid.voxels.shape)
        for volume, own in zip(volumes, values, strict=True):
            volume.voxels.take(flat, out=own[rows], mode="clip")
    return values.reshape(len(volumes) * len(offsets), count).T


def _voxel_numbers(index: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """In the flattened array, for indices (3, ...) that are yet to be rounded down."""
    for line, size in zip(index, shape, strict=True):
        line.clip(np.float32(0), np.float32(size - 1), out=line)
    flat, *others = index.astype(np.int32)
    for line, size in zip(others, shape[1:], strict=True):
        flat *= size
        flat += line
    return flat.astype(np.intp)


def side_by_side(parts: Iterable[np.ndarray], dtype: type = np.float32) -> np.ndarray:
    """`numpy.hstack`, stored column by column."""
    columns = [part.T for part in parts]
    joined: np.ndarray = np.empty((sum(map(len, columns)), columns[0].shape[1]), dtype)
    return np.concatenate(columns, out=joined).T


@dataclass(frozen=True)
class Pyramid:
    """The part of a scan round a structure, as bytes of standard brightness at several sizes of voxel."""

    slices: Slices
    levels: tuple[Volume, ...]
    encoding: Encoding
    ends: np.ndarray | None
    """(2, 3) the clicks on the first and last slice, if they have said that the structure spans exactly these."""
    is_hounsfield: bool | None
    """None if the model does not ask."""

    @classmethod
    def of(
        cls, slices: Slices, points: np.ndarray, resolution: float, encoding: Encoding, ends: np.ndarray | None
    ) -> "Pyramid":
        """A shape's LPS `points` say which tissue sets the brightness."""
        part = slices.scan
        tissue = encoding.tissue(part, points)
        if is_hounsfield := encoding.is_hounsfield(tissue):
            tissue = np.array(encoding.hounsfield_tissue)
            encoding = replace(encoding, grey=replace(encoding.grey, variation=CALIBRATED_VARIATION))
        grey = encoding.grey.applied(part, tissue)
        finest = (part.voxels.size * part.voxel_volume / encoding.most_voxels) ** (1 / 3)
        sizes = np.maximum(np.multiply(encoding.levels, resolution), finest)
        levels = [as_bytes(resized(grey, slices.spacing(part, size, encoding.most_upsampling))) for size in sizes]
        return cls(slices, tuple(map(slices.bordered, levels)), encoding, ends, is_hounsfield)

    @property
    def scan(self) -> Volume:
        """That part, as it was."""
        return self.slices.scan

    @property
    def slice_normal(self) -> np.ndarray | None:
        axis = self.scan.thick_axis
        return None if axis is None else self.scan.slice_normal(axis)

    def searchable(self, points: np.ndarray) -> np.ndarray:
        """Which LPS points it has something to show for."""
        return self.slices.searched(self.levels[0]).contains(points)

    def click_features(self, points: np.ndarray, normals: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
        """(n, 4): where LPS points lie against the line between the end clicks. With `random`, the clicks shake."""
        up, size, codes = self.slice_normal, float(np.median(self.levels[-1].spacing)), self.encoding.codes
        if self.ends is None or up is None:
            return np.zeros((len(points), len(codes.click_gains)), np.float32)
        shake = np.zeros((2, 3)) if random is None else np.cross(random.normal(0, CLICK_SHAKE * size, (2, 3)), up)
        first, last = self.ends + shake
        along = ((points - first) @ up / ((last - first) @ up + 1e-6)).clip(0, 1)
        outwards = (points - first - np.outer(along, last - first)) / (codes.click_scale * size)
        far, facing = np.tanh(np.linalg.norm(outwards, axis=1)), np.tanh((outwards * normals).sum(1))
        return np.c_[np.ones(len(points)), far, facing, abs(2 * along - 1)] * codes.click_gains
