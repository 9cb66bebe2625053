"""From voxels to smooth, closed surfaces."""

import numpy as np
from scipy import ndimage
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter

from .mesh import Mesh
from .resampling import along_axis
from .tidying import bounds
from .volume import Volume

SMOOTHING_ITERATIONS, PASS_BAND = 20, 0.1
"""The windowed sinc's degree and its cut-off (0 to 2, lower is smoother), which take out the voxels' steps."""
PIXELS_PER_SLICE_PAIR = 3
"""Two slices are added for each this many pixels of thickness, which makes the voxels roughly cubic."""
DOME_SLICES = 1.6
"""In slice thicknesses, how far in from its outline a domed end still rises: it leaves a bone's width unbiased."""


def mask_surface(mask: Volume) -> Mesh:
    """The outward-facing surface, in LPS, of a mask's non-zero voxels; without points if there are none.

    It passes halfway between the centres of the voxels inside and outside, also at the edge of the grid.
    """
    if not mask.voxels.any():
        return Mesh(np.zeros((0, 3)), np.zeros((0, 3), np.int64))
    mask = mask.cropped(bounds(mask.voxels))
    return share_surface(mask.with_voxels(mask.voxels != 0).padded(np.ones((3, 2), int)), mask.thick_axis)


def label_surfaces(labels: Volume) -> dict[int, Mesh]:
    """The surface of each structure that has voxels, by its index: one less than its label."""
    masks = (labels.voxels == number + 1 for number in range(int(labels.voxels.max())))
    return {index: mask_surface(labels.with_voxels(mask)) for index, mask in enumerate(masks) if mask.any()}


def share_surface(shares: Volume, thick_axis: int | None) -> Mesh:
    """The smooth surface of a solid, given the share of each voxel that it fills and a rim of empty ones."""
    if thick_axis is None:
        field = shares.with_voxels(shares.voxels - np.float32(0.5))
    else:
        field = between_slices(shares, thick_axis)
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


def between_slices(shares: Volume, axis: int, domed: bool = False) -> Volume:
    """Depth inside each slice's outline, interpolated to thinner slices, so that walls slope instead of stepping.

    The ends are flat, or else `domed`, so that each has one highest point.
    """
    pixel, thickness = np.delete(shares.spacing, axis), shares.spacing[axis]
    slices = np.moveaxis(shares.voxels, axis, 0)
    reach = thickness * (DOME_SLICES if domed else 1)
    solid, depth = slices > 0.5, np.full(slices.shape, -reach, np.float32)
    for index in np.flatnonzero(solid.any((1, 2))):
        inside, outside = (ndimage.distance_transform_edt(part, pixel) for part in (solid[index], ~solid[index]))
        # A pixel that is partly filled has the outline passing through it, and its share says where.
        offset = (slices[index] + 0.5 - 2 * solid[index]) * pixel.min()
        depth[index] = (inside - outside + offset).clip(-reach, reach)
    if not domed:  # Mirroring the last outline's depth ends the structure half a slice beyond it.
        depth[0], depth[-1] = -abs(depth[1]), -abs(depth[-2])
    # An odd count keeps the new slices off that halfway plane, where the depth is exactly zero.
    steps = int(thickness / pixel.mean() / PIXELS_PER_SLICE_PAIR) * 2 + 1
    places = np.arange((len(depth) - 1) * steps + 1) / steps
    depth = along_axis((1 - abs(places[:, None] - np.arange(len(depth)))).clip(0), depth, 0)
    affine = shares.affine.copy()
    affine[:3, axis] /= steps
    return Volume(np.moveaxis(depth, 0, axis), affine)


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
