"""Pictures of a segmentation over its scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np
from PIL import Image
from scipy import ndimage
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import VTK_UNSIGNED_CHAR
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkImagingCore import vtkImageReslice

from ..core.cases import Structure
from ..geometry.mesh import unit
from ..geometry.tidying import bounds
from ..geometry.volume import Volume

Window = tuple[float, float]
"""The scan's values that are shown as black and as white."""

# For the axial, coronal and sagittal view: the LPS axis across it, then the directions of rightwards and downwards.
_VIEWS = ((2, (1, 0, 0), (0, 1, 0)), (1, (1, 0, 0), (0, 0, -1)), (0, (0, 1, 0), (0, 0, -1)))
_FIELD_PER_STRUCTURE_SIZE = 1.2
_TINT = 0.15
_TRUTH_COLOUR = (0, 89, 255)
_WINDOW_SAMPLES = 32
"""Along each side of a plane: enough for percentiles."""
_NEAR_SAMPLES = 2
"""How far from a structure its surroundings reach, in those samples."""
_SURROUNDINGS_PERCENTILES = (15, 85)
"""A little air or bone beside an organ may go black or white, or it would flatten the organ's own contrast."""
_WINDOW_MARGIN = 0.15
"""Of the window's width, added at each end if the planes hold such values."""
_MOST_POINTS = 2000
"""Of one structure's voxels: enough to tell its extent and its middle."""
_RESLICED_TYPES = tuple(map(np.dtype, ("uint8", "int16", "uint16", "float32", "float64")))
"""VTK reads these in place, which spares copying a large scan."""


@dataclass(frozen=True)
class Plane:
    """A square in LPS, `field` millimetres wide. `right` and `down` are its unit directions on the page."""

    centre: np.ndarray
    right: np.ndarray
    down: np.ndarray
    field: float

    def around(self, points: np.ndarray, field: float) -> "Plane":
        """The same plane, centred on (n, 3) points as they project onto it."""
        along = self.basis @ points.T - self.basis @ self.centre[:, None]
        return replace(self, centre=self.centre + (along.min(1) + along.max(1)) / 2 @ self.basis, field=field)

    @property
    def basis(self) -> np.ndarray:
        return np.array([self.right, self.down])

    def extent(self, points: np.ndarray) -> float:
        return float(np.ptp(self.basis @ points.T, axis=1).max())

    def to_pixels(self, points: np.ndarray, size: int) -> np.ndarray:
        """(n, 2): the columns and rows onto which points project, in a picture `size` pixels square."""
        return (points - self.centre) @ self.basis.T * size / self.field + (size - 1) / 2

    def to_world(self, pixels: np.ndarray, size: int) -> np.ndarray:
        return self.centre + (pixels - (size - 1) / 2) @ self.basis * self.field / size


class Hanging:
    """A scan's planes as a radiologist hangs them: view 0 is the most nearly axial, 1 coronal and 2 sagittal."""

    def __init__(self, scan: Volume) -> None:
        directions = scan.affine[:3, :3] / scan.spacing
        order = list(max(permutations(range(3)), key=lambda order: np.abs(directions[:, order].diagonal()).sum()))
        left, _, right = np.linalg.svd(directions[:, order] * np.copysign(1, directions[:, order].diagonal()))
        self._scan, self._axes = scan, (left @ right).T
        self.array_axes = [order[across] for across, _, _ in _VIEWS]
        """For each view, the array axis that counts its slices."""
        self._views = [self.facing(scan.slice_normal(axis), np.zeros(3)) for axis in self.array_axes]

    def facing(self, normal: np.ndarray, centre: np.ndarray) -> Plane:
        """Any plane, the same way up as the view that is most like it."""
        _, rightwards, downwards = max(_VIEWS, key=lambda view: abs(self._axes[view[0]] @ normal))
        down = unit(downwards @ self._axes - (downwards @ self._axes @ normal) * normal)
        right = np.cross(down, normal)
        return Plane(centre, right * np.copysign(1, rightwards @ self._axes @ right), down, 1)

    def slice(self, view: int, number: int) -> Plane:
        """One of the scan's own slices."""
        return replace(self._views[view], centre=self._scan.to_world(number * np.eye(3)[self.array_axes[view]]))

    def through(self, points: np.ndarray, field: float) -> list[Plane]:
        """In each view, the slice that halves (n, 3) points. Even a ring or a horseshoe has some of them there."""
        middle = np.quantile(self._scan.to_index(points), 0.5, axis=0, method="nearest").round()
        middle = middle.clip(0, np.array(self._scan.voxels.shape) - 1)
        return [self.slice(view, middle[axis]).around(points, field) for view, axis in enumerate(self.array_axes)]

    def size_of(self, points: np.ndarray) -> float:
        """The millimetres that voxels at these points take up in the view where they take most."""
        return float(np.ptp(self._axes @ points.T, axis=1).max() + self._scan.spacing.max())


class Painter:
    """Draws any plane of a scan with its labels. In `labels`, which may lie on any grid, n is the nth structure."""

    def __init__(self, scan: Volume, labels: Volume, structures: Sequence[Structure]) -> None:
        self._scan, self._labels = scan, labels
        self._grey, self._numbers = _Reslicer(scan), _Reslicer(labels)
        self.colours = (255 * np.array([(0, 0, 0), *(one.colour for one in structures)])).round().astype(np.uint8)

    def window(self, planes: Sequence[Plane], number: int | None = None) -> Window:
        """For the contrast in and round the nth structure, or all of them, in these planes."""
        pixels = np.moveaxis(np.indices((_WINDOW_SAMPLES,) * 2), 0, -1)
        points = np.stack([plane.to_world(pixels, _WINDOW_SAMPLES) for plane in planes])
        in_scan, values = self._scan.contains(points), self._scan.sample(points, order=0).astype(float)
        labels = self._labels.sample(points, order=0) * self._labels.contains(points)
        inside = in_scan & (labels > 0 if number is None else labels == number)
        near = in_scan & ~inside & ndimage.maximum_filter(inside, 2 * _NEAR_SAMPLES + 1, axes=(1, 2))
        ends = np.percentile(values[inside] if inside.any() else values, (1, 99))
        near &= values > values.min()  # Padding and a masked background have no contrast to show.
        if near.any():
            ends = np.r_[ends, np.percentile(values[near], _SURROUNDINGS_PERCENTILES)]
        margin, (darkest, brightest) = _WINDOW_MARGIN * np.ptp(ends), np.percentile(values, (0.5, 99.5))
        low, high = (ends.min(), ends.max()) if margin else (darkest, brightest)
        return float(np.clip(darkest, low - margin, low)), float(np.clip(brightest, high, high + margin))

    def draw(self, plane: Plane, size: int, window: Window, width: int = 1, tint: float = 0) -> Image.Image:
        """Each structure is outlined just within its voxels' edges, `width` pixels wide."""
        picture = Image.fromarray(self._grey.cut(plane, size, window)).convert("RGB")
        numbers = self._numbers.cut(plane, size)
        coloured = Image.fromarray(numbers)
        coloured.putpalette(self.colours.tobytes())
        coloured, outline = coloured.convert("RGB"), _outline(numbers, width)
        if tint:
            picture.paste(coloured, mask=Image.fromarray((numbers > 0) * np.uint8(255 * tint)))
        picture.paste(coloured, mask=Image.fromarray(outline))
        return picture


class _Reslicer:
    """VTK cuts a plane from a volume ten times faster than scipy does."""

    def __init__(self, volume: Volume) -> None:
        kind = volume.voxels.dtype if volume.voxels.dtype in _RESLICED_TYPES else np.float32
        self._voxels, self._to_index = np.ascontiguousarray(volume.voxels, kind), np.linalg.inv(volume.affine)
        image = vtkImageData()
        image.SetDimensions(volume.voxels.shape[::-1])
        image.GetPointData().SetScalars(numpy_to_vtk(self._voxels.ravel()))
        self._filter = vtkImageReslice()
        self._filter.SetInputData(image)
        self._filter.SetOutputScalarType(VTK_UNSIGNED_CHAR)
        self._filter.SetOutputOrigin(0, 0, 0)
        self._filter.SetOutputSpacing(1, 1, 1)
        self._filter.SetEnableSMP(False)
        self._filter.SetNumberOfThreads(1)

    def cut(self, plane: Plane, size: int, window: Window | None = None) -> np.ndarray:
        """(size, size) bytes, 0 beyond the volume: interpolated greys in a `window`, or else the nearest labels."""
        # Rounded, since VTK is quicker still on a plane that runs exactly along the array's axes.
        columns, rows = (plane.basis @ self._to_index[2::-1, :3].T * plane.field / size).round(9)
        across = np.eye(3)[(np.abs(columns) + np.abs(rows)).argmin()]
        corner = (self._to_index @ [*plane.to_world(np.zeros(2), size), 1])[2::-1]
        self._filter.SetResliceAxesDirectionCosines(*columns, *rows, *across)
        self._filter.SetResliceAxesOrigin(*corner)
        self._filter.SetOutputExtent(0, size - 1, 0, size - 1, 0, 0)
        if window:
            self._filter.SetInterpolationModeToLinear()
            self._filter.SetScalarShift(-window[0])
            self._filter.SetScalarScale(255 / ((window[1] - window[0]) or 1))
        self._filter.Update()
        return vtk_to_numpy(self._filter.GetOutput().GetPointData().GetScalars()).reshape(size, size).copy()


def voxels_of(labels: Volume, count: int) -> list[np.ndarray]:
    """For each of `count` structures, (n, 3) in LPS: an even sample of its voxels, and the corners of their box."""
    if labels.voxels.any():
        labels = labels.cropped(bounds(labels.voxels))
    samples = []
    for number, box in enumerate(ndimage.find_objects(labels.voxels, count), 1):
        if box is None:
            samples.append(np.empty((0, 3)))
            continue
        part = labels.cropped(box)
        filled = np.flatnonzero(part.voxels == number)
        index = np.column_stack(np.unravel_index(filled[:: len(filled) // _MOST_POINTS + 1], part.voxels.shape))
        samples.append(part.to_world(np.vstack([index, (0, 0, 0), np.subtract(part.voxels.shape, 1)])))
    return samples


def overlay(
    scan: Volume, labels: Volume, structures: Sequence[Structure], size: int = 256, truth: Volume | None = None
) -> Image.Image:
    """Axial, coronal and sagittal slices, each `size` pixels square and at one scale, as a radiologist hangs them.

    In `labels`, which may lie on any grid, n is the nth structure. `truth`, if given, is outlined with blue dots.
    """
    hanging, painter = Hanging(scan), Painter(scan, labels, structures)
    (shown,) = voxels_of(labels.with_voxels((labels.voxels > 0).view(np.uint8)), 1)
    shown = shown if len(shown) else np.vstack([scan.corners, *[scan.corners.mean(0)] * 2])
    planes = hanging.through(shown, _FIELD_PER_STRUCTURE_SIZE * hanging.size_of(shown))
    window, width = painter.window(planes), 1 + size // 300
    picture = np.hstack([np.asarray(painter.draw(plane, size, window, width, _TINT)) for plane in planes])
    if truth is not None:
        outline = np.hstack([_outline(_Reslicer(truth).cut(plane, size), width) for plane in planes])
        picture[outline & ((np.indices(outline.shape) // 3).sum(0) % 2 == 0)] = _TRUTH_COLOUR
    picture[:, size::size] = 0
    return Image.fromarray(picture)


def _outline(labels: np.ndarray, width: int) -> np.ndarray:
    """The labelled pixels that lie within `width` of another label, or of none."""
    edge = np.zeros(labels.shape, bool)
    for values, marked in ((labels, edge), (labels.T, edge.T)):
        differs = values[width:] != values[:-width]
        marked[width:] |= differs
        marked[:-width] |= differs
    return edge & (labels > 0)
