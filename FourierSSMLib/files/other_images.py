"""FreeSurfer's MGH, and images in legacy VTK files."""

import math
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..geometry.volume import Volume
from .inputs import RAS_TO_LPS, check_voxel_count, first_bytes
from .voxel_data import VoxelData
from .vtk_io import checked


def read_mgh(path: Path) -> list[Volume]:
    """One volume per time point, in the scanner's coordinates."""
    if not find_spec("nibabel"):
        raise InputError(f"{path}: reading FreeSurfer's format needs the Python package nibabel; install it with pip")
    from nibabel.freesurfer.mghformat import DATA_OFFSET, MGHError, MGHHeader
    from nibabel.spatialimages import HeaderDataError
    from nibabel.wrapstruct import WrapStructError

    data = VoxelData.whole(path)
    try:
        header = MGHHeader(next(data.chunks())[:DATA_OFFSET].ljust(DATA_OFFSET, b"\0")[: MGHHeader._hdrdtype.itemsize])
        size, dtype = [int(length) for length in header["dims"]], header.get_data_dtype()
    except (HeaderDataError, KeyError, MGHError, StopIteration, WrapStructError) as error:
        raise ValueError("no MGH header") from error
    check_voxel_count(path, size)
    data.check_room(path, needed := DATA_OFFSET + math.prod(size) * dtype.itemsize)
    voxels = np.frombuffer(data.read(needed), dtype, offset=DATA_OFFSET).reshape(size[::-1])
    affine = np.diag([*RAS_TO_LPS, 1]) @ header.get_affine()[:, [2, 1, 0, 3]]
    return [Volume(frame.astype(dtype.newbyteorder("=")), affine) for frame in voxels]


def read_vtk_image(path: Path) -> list[Volume]:
    """VTK reads it, because ITK passes over a direction and over an end that is cut off."""
    from vtkmodules.util.numpy_support import vtk_to_numpy
    from vtkmodules.vtkIOLegacy import vtkStructuredPointsReader

    # VTK allocates what either line of the header promises.
    for line in re.findall(rb"(?im)^(?:DIMENSIONS|POINT_DATA|CELL_DATA)([ \d]+)", first_bytes(path)):
        check_voxel_count(path, size := [int(length) for length in line.split()])
        VoxelData(path).check_room(path, math.prod(size))
    reader = vtkStructuredPointsReader()
    reader.SetFileName(str(path))
    checked(reader, reader.Update)
    image = reader.GetOutput()
    arrays = [
        vtk_to_numpy(data.GetArray(0)) for data in (image.GetPointData(), image.GetCellData()) if data.GetArray(0)
    ]
    if not arrays or arrays[0].ndim > 1:
        raise InputError(f"{path}: is not a 3D image of plain numbers")
    in_cells = int(not image.GetPointData().GetArray(0))
    affine = np.reshape(image.GetIndexToPhysicalMatrix().GetData(), (4, 4))[:, [2, 1, 0, 3]]
    affine[:3, 3] += in_cells * affine[:3, :3].sum(1) / 2
    return [Volume(arrays[0].reshape(np.array(image.GetDimensions()[::-1]) - in_cells), affine)]
