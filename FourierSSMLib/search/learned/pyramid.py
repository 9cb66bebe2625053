"""The image pyramid: a scan made ready for sampling patches quickly."""

from dataclasses import dataclass, replace

import numpy as np

from ...geometry.resampling import resized
from ...geometry.volume import Volume
from ..slices import NEAREST, Slices
from .encoding import CALIBRATED_VARIATION, Encoding

CACHED_SAMPLES = 40_000
"""Gathered at once: so many stay in the processor's cache."""
CLICK_SHAKE = 0.3
"""In training, the standard deviation of an end click, in the coarsest voxels."""


def as_bytes(volume: Volume) -> Volume:
    return volume.with_voxels(volume.voxels.astype(np.uint8, order="C"))


def gather(volume: Volume, origins: np.ndarray, axes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """(n, k): the voxel nearest to each origin (n, 3) plus each offset (k, 3) along its axes, (n, 3, 3) or (3, 3).

    Beyond the grid, the edge's value.
    """
    frames = np.empty((3, len(origins), 4), np.float32)
    steps = axes.reshape(-1, 3) @ np.linalg.inv(volume.affine[:3, :3]).T
    frames[..., :3] = steps.T.reshape(3, -1, 3)
    frames[..., 3] = volume.to_index(origins).T + NEAREST
    pattern = np.vstack([offsets.T, np.ones(len(offsets))], dtype=np.float32)
    values = np.empty((len(origins), len(offsets)), volume.voxels.dtype)
    rows = max(1, CACHED_SAMPLES // len(offsets))
    for start in range(0, len(origins), rows):
        flat = np.zeros(values[start : start + rows].shape, np.int32)
        for frame, size in zip(frames[:, start : start + rows], volume.voxels.shape, strict=True):
            index = frame @ pattern
            flat *= size
            flat += index.clip(0, size - 1, out=index).astype(np.int32)
        volume.voxels.take(flat, out=values[start : start + rows], mode="clip")
    return values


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
