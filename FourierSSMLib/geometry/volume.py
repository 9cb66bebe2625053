"""A 3D array that knows where its voxels are."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

THICK_SLICE_RATIO = 2.5
SAME_GRID_MM = 0.01
SPACING_DECIMALS = 5
ROUNDED_SKEW = 1e-3
"""Radians: a quarter of a pixel across a usual slice."""
LPS_ORDER = np.eye(3)[:, ::-1]


@dataclass(frozen=True)
class Volume:
    voxels: np.ndarray
    """Indexed [k, j, i], as SimpleITK and Slicer do."""
    affine: np.ndarray
    """(4, 4), from an array index (k, j, i) to LPS millimetres. May be oblique, mirrored or sheared."""

    @classmethod
    def from_image(cls, image: sitk.Image) -> "Volume":
        affine = np.eye(4)
        affine[:3, :3] = (np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing())[:, ::-1]
        affine[:3, 3] = image.GetOrigin()
        return cls(sitk.GetArrayFromImage(image), affine)

    @classmethod
    def around(cls, points: np.ndarray, spacing: float, margin: float) -> "Volume":
        """An empty uint8 grid along the coordinate axes that holds `points` (n, 3) with `margin` mm to spare."""
        low, high = points.min(0) - margin, points.max(0) + margin
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = spacing * np.eye(3)[:, ::-1], low
        return cls(np.zeros(np.ceil((high - low) / spacing).astype(int)[::-1] + 1, np.uint8), affine)

    def to_image(self) -> sitk.Image:
        image = sitk.GetImageFromArray(self.voxels)
        image.SetSpacing(self.spacing[::-1].tolist())
        image.SetDirection((self.affine[:3, :3] / self.spacing)[:, ::-1].ravel().tolist())
        image.SetOrigin(self.affine[:3, 3].tolist())
        return image

    @cached_property
    def spacing(self) -> np.ndarray:
        """Millimetres per step along each array axis."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @cached_property
    def inverse(self) -> np.ndarray:
        """(4, 4), from LPS millimetres to an array index."""
        return np.linalg.inv(self.affine)

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.affine[:3, :3])))

    @property
    def thick_axis(self) -> int | None:
        """The array axis across the slices, if they are much thicker than their pixels are wide."""
        spacing = self.spacing.tolist()  # this is asked very often, and numpy's median is slow for three numbers
        _, middle, largest = sorted(spacing)
        return spacing.index(largest) if largest > THICK_SLICE_RATIO * middle else None

    @property
    def tilt(self) -> np.ndarray:
        """(3, 3): the least rotation that takes the patient's axes, as columns, to the grid's."""
        ordered = self.ordered_like()
        left, _, right = np.linalg.svd(ordered.affine[:3, :3] / ordered.spacing @ LPS_ORDER)
        return left @ right

    def squared(self) -> "Volume":
        """With its axes at right angles, if only a header's rounding keeps them from that, and a round spacing."""
        axes, affine = self.affine[:3, :3] / self.spacing, self.affine.copy()
        left, _, right = np.linalg.svd(axes)
        affine[:3, :3] = left @ right * self.spacing.round(SPACING_DECIMALS)
        return Volume(self.voxels, affine) if abs(left @ right - axes).max() < ROUNDED_SKEW else self

    @property
    def corners(self) -> np.ndarray:
        """(8, 3): the outer corners of the field of view."""
        return self.to_world(np.array(list(product(*[(-0.5, n - 0.5) for n in self.voxels.shape]))))

    def shares_grid_with(self, other: "Volume") -> bool:
        return self.voxels.shape == other.voxels.shape and np.allclose(self.affine, other.affine, atol=SAME_GRID_MM)

    def slice_normal(self, axis: int) -> np.ndarray:
        """The unit normal of the planes that are counted along an array axis."""
        normal = self.inverse[axis, :3]
        return normal / np.linalg.norm(normal)

    def to_world(self, index: np.ndarray) -> np.ndarray:
        return index @ self.affine[:3, :3].T + self.affine[:3, 3]

    def to_index(self, points: np.ndarray) -> np.ndarray:
        return (points - self.affine[:3, 3]) @ self.inverse[:3, :3].T

    def contains(self, points: np.ndarray) -> np.ndarray:
        lines = zip(np.moveaxis(self.to_index(points), -1, 0), self.voxels.shape, strict=True)
        return np.logical_and.reduce([(index >= -0.5) & (index <= size - 0.5) for index, size in lines])

    def sample(self, points: np.ndarray, order: int = 1) -> np.ndarray:
        """Values at `points` (..., 3); beyond the edge, the edge's value."""
        index = np.moveaxis(self.to_index(points), -1, 0)
        return ndimage.map_coordinates(self.voxels, index, np.float32 if order else None, order, mode="nearest")

    def with_voxels(self, voxels: np.ndarray) -> "Volume":
        return Volume(voxels, self.affine)

    def reoriented(self, order: Sequence[int], flips: Sequence[bool]) -> "Volume":
        """The same voxels in the same places, with the array's axes put in `order` and then some reversed."""
        voxels, affine = self.voxels.transpose(order), self.affine[:, [*order, 3]]
        for axis in np.flatnonzero(flips).tolist():
            affine[:, 3] += (voxels.shape[axis] - 1) * affine[:, axis]
            affine[:, axis] *= -1
            voxels = np.flip(voxels, axis)
        return Volume(voxels, affine)

    def ordered_like(self, affine: np.ndarray = LPS_ORDER) -> "Volume":
        """Reoriented so that the array's axes run as nearly as they can like those of another grid."""
        cosines = (affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)).T @ (self.affine[:3, :3] / self.spacing)
        order = max(permutations(range(3)), key=lambda order: abs(cosines[range(3), order]).sum())
        return self.reoriented(order, (cosines[range(3), order] < 0).tolist())

    def window(self, points: np.ndarray, margin: float) -> tuple[slice, ...]:
        """The index ranges that hold `points` and `margin` mm round them, within the grid; may be empty."""
        index, reach = self.to_index(points), margin / self.spacing
        low = np.clip(np.floor(index.min(0) - reach + 1e-6), 0, self.voxels.shape).astype(int)
        high = np.clip(np.ceil(index.max(0) + reach - 1e-6) + 1, 0, self.voxels.shape).astype(int)
        return tuple(map(slice, low, high))

    def cropped(self, window: tuple[slice, ...]) -> "Volume":
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(np.array([part.start for part in window]))
        return Volume(self.voxels[window], affine)

    def padded(self, margins: np.ndarray) -> "Volume":
        """With `margins` (3, 2) of zeros before and after each array axis."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_world(-margins[:, 0])
        return Volume(np.pad(self.voxels, margins), affine)

    def resampled(self, grid: "Volume", order: int = 0, outside: float | None = 0) -> "Volume":
        """These values on another volume's grid. `outside` None continues the edge."""
        matrix = self.inverse @ grid.affine
        if not order and self.voxels.size and np.allclose(matrix[:3, :3], np.diag(steps := matrix.diagonal()[:3])):
            return grid.with_voxels(self._nearest_along_axes(steps, matrix[:3, 3], grid.voxels.shape, outside))
        voxels = ndimage.affine_transform(
            self.voxels,
            matrix,
            output_shape=grid.voxels.shape,
            order=order,
            mode="nearest" if outside is None else "grid-constant",
            cval=outside or 0,
        )
        return grid.with_voxels(voxels)

    def _nearest_along_axes(
        self, steps: np.ndarray, firsts: np.ndarray, shape: tuple[int, ...], outside: float | None
    ) -> np.ndarray:
        """For a grid whose axes run like these, which needs no transform of each voxel."""
        voxels = self.voxels
        for axis, size in enumerate(voxels.shape):
            index = np.floor(firsts[axis] + steps[axis] * np.arange(shape[axis]) + 0.5).astype(int)
            voxels = voxels.take(index, axis, mode="clip")
            if outside is not None:
                np.moveaxis(voxels, axis, 0)[(index < 0) | (index >= size)] = outside
        return voxels


def indices_in(mask: np.ndarray) -> np.ndarray:
    """`numpy.argwhere`, which is several times slower on a sparse mask."""
    return np.transpose(np.unravel_index(np.flatnonzero(mask), mask.shape))


def dice(ours: np.ndarray, theirs: np.ndarray) -> float:
    """Of two masks, or of a mask and probabilities; 0 if both are empty."""
    return float(2 * _total(ours * theirs) / (_total(ours) + _total(theirs) + 1e-9))


def _total(values: np.ndarray) -> np.number:
    return np.int64(np.count_nonzero(values)) if values.dtype == bool else values.sum()
