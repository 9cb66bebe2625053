"""From voxels to smooth, closed surfaces."""

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter

from .mesh import Mesh
from .tidying import bounds
from .volume import Volume

SMOOTHING_ITERATIONS, PASS_BAND = 20, 0.1
"""The windowed sinc's degree and its cut-off (0 to 2, lower is smoother), which take out the voxels' steps."""
PIXELS_PER_SLICE_PAIR = 3
"""Two slices are added for each this many pixels of thickness, which makes the voxels roughly cubic."""


def mask_surface(mask: Volume) -> Mesh:
    """The outward-facing surface, in LPS, of a mask's non-zero voxels; without points if there are none.

    It passes halfway between the centres of the voxels inside and outside, also at the edge of the grid.
    """
    if not mask.voxels.any():
        return Mesh(np.zeros((0, 3)), np.zeros((0, 3), np.int64))
    mask = mask.cropped(bounds(mask.voxels))
    mask = _padded(mask.with_voxels(mask.voxels != 0))
    axis = mask.thick_axis
    field = mask.with_voxels(mask.voxels - np.float32(0.5)) if axis is None else _between_slices(mask, axis)
    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputData(_zero_level(field))
    smoother.SetNumberOfIterations(SMOOTHING_ITERATIONS)
    smoother.SetPassBand(PASS_BAND)
    smoother.NormalizeCoordinatesOn()
    smoother.BoundarySmoothingOff()
    smoother.Update()
    return _in_world(smoother.GetOutput(), field)


def level_surface(field: Volume) -> Mesh:
    """The unsmoothed surface round a field's positive values, which must not reach the edge of the grid."""
    return _in_world(_zero_level(field), field)


def _padded(mask: Volume) -> Volume:
    affine = mask.affine.copy()
    affine[:3, 3] = mask.to_world(np.full(3, -1))
    return Volume(np.pad(mask.voxels, 1), affine)


def _between_slices(mask: Volume, axis: int) -> Volume:
    """Depth inside each slice's outline, interpolated to thinner slices, so that walls slope instead of stepping."""
    pixel, thickness = np.delete(mask.spacing, axis), mask.spacing[axis]
    slices = np.moveaxis(mask.voxels, axis, 0)
    depth = np.full(slices.shape, -thickness, np.float32)
    filled = slices.any((1, 2))
    for index in np.flatnonzero(filled):
        inside, outside = (ndimage.distance_transform_edt(part, pixel) for part in (slices[index], ~slices[index]))
        depth[index] = (inside - outside - np.sign(inside - outside) * pixel.min() / 2).clip(-thickness, thickness)
    # Mirroring the last outline's depth ends the structure half a slice beyond it.
    depth[0], depth[-1] = -abs(depth[1]), -abs(depth[-2])
    # An odd count keeps the new slices off that halfway plane, where the depth is exactly zero.
    steps = int(thickness / pixel.mean() / PIXELS_PER_SLICE_PAIR) * 2 + 1
    zoom = ((len(depth) - 1) * steps + 1) / len(depth)
    affine = mask.affine.copy()
    affine[:3, axis] /= steps
    return Volume(np.moveaxis(ndimage.zoom(depth, (zoom, 1, 1), order=1, mode="nearest"), 0, axis), affine)


def _zero_level(field: Volume) -> vtkPolyData:
    image, contour = vtkImageData(), vtkFlyingEdges3D()
    image.SetDimensions(field.voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(field.voxels.ravel()))
    contour.SetInputData(image)
    contour.SetValue(0, 0)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    return contour.GetOutput()


def _in_world(polydata: vtkPolyData, grid: Volume) -> Mesh:
    in_voxels = Mesh.from_polydata(polydata)
    mesh = Mesh(grid.to_world(in_voxels.points[:, ::-1]), in_voxels.faces)
    return mesh if mesh.volume > 0 else mesh.flipped()
