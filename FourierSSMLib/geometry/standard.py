"""Labels in one standard form, so that the way in which a file stored them decides nothing."""

from dataclasses import dataclass

import numpy as np

from .pose import Pose
from .tidying import bounds
from .volume import Volume

MARGIN_VOXELS = 4
"""Of background round the labels, for whatever smooths or thins them."""
HEADER_STEP = 2.0**-15
"""The axes' cosines and the spacings' mantissas are rounded to this: far more than a file's format changes them."""


@dataclass(frozen=True)
class StandardLabels:
    voxels: Volume
    """In LPS order and cropped to the labels, with the first voxel at zero: rounding then breaks every tie alike."""
    placement: Pose
    """The shift from there to the scan."""
    at_edge: np.ndarray
    """(3, 2): the faces at which the labels reached the edge of their grid."""
    voxel_volume: float
    """Cubic millimetres, not rounded."""

    @classmethod
    def of(cls, labels: Volume) -> "StandardLabels":
        labels = labels.ordered_like()
        window = bounds(labels.voxels) if labels.voxels.any() else (slice(0, 1),) * 3
        sizes = zip(window, labels.voxels.shape, strict=True)
        at_edge = np.array([(part.start == 0, part.stop == size) for part, size in sizes])
        labels, affine = labels.cropped(window), np.eye(4)
        mantissas, exponents = np.frexp(labels.spacing)
        affine[:3, :3] = _rounded(labels.affine[:3, :3] / labels.spacing) * np.ldexp(_rounded(mantissas), exponents)
        voxels = Volume(np.ascontiguousarray(labels.voxels, np.uint8), affine)
        return cls(voxels, Pose(np.eye(3), labels.affine[:3, 3]), at_edge, labels.voxel_volume)

    def volume_ml(self, structure: int) -> float:
        return float(np.count_nonzero(self.mask(structure).voxels) * self.voxel_volume / 1000)

    def mask(self, structure: int) -> Volume:
        return self.voxels.with_voxels(self.voxels.voxels == structure + 1)

    def padded(self, cut: np.ndarray | None = None) -> Volume:
        """With background all round, but for the faces (3, 2) that are `cut`, as a `Reference` has it."""
        return self.voxels.padded(np.full((3, 2), MARGIN_VOXELS) * (1 if cut is None else ~cut))


def _rounded(values: np.ndarray) -> np.ndarray:
    return np.round(values / HEADER_STEP) * HEADER_STEP + 0.0  # without negative zeros
