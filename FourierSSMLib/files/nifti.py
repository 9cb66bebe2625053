"""NIfTI. VTK reads it, because ITK zeroes NaNs, accepts a file that is cut short and rejects a skewed sform."""

import gzip
import logging
import struct
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOImage import vtkNIFTIImageReader

from ..core.errors import InputError
from ..geometry.volume import Volume
from .inputs import RAS_TO_LPS, check_voxel_count
from .vtk_io import checked

SCANNER_CODE = 1
MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}
SFORM_OFFSET = 280
SLIGHT_SKEW = 0.035
"""The cosine between two axes, two degrees off square, up to which skew is taken for an error of the header."""


def read_nifti(path: Path) -> list[Volume]:
    """One volume per time point."""
    reader = vtkNIFTIImageReader()
    reader.SetFileName(str(path))
    reader.TimeAsVectorOn()
    checked(reader, reader.UpdateInformation)
    header = reader.GetNIFTIHeader()
    size = [max(header.GetDim(axis), 1) if axis <= header.GetDim(0) else 1 for axis in range(1, 8)]
    check_voxel_count(path, size)
    # Colours, complex numbers and vectors all show as more components than there are time points.
    if header.GetDim(0) < 3 or reader.GetNumberOfScalarComponents() != size[3]:
        raise InputError(f"{path}: is not a 3D image of plain numbers")
    affine = _affine(path, header)
    checked(reader, reader.Update)
    voxels = vtk_to_numpy(reader.GetOutput().GetPointData().GetScalars()).reshape(*size[2::-1], -1)
    # VTK turns the stack over where the qform is left-handed.
    voxels = _rescaled(voxels[:: int(reader.GetQFac())], header.GetSclSlope(), header.GetSclInter())
    return [Volume(np.ascontiguousarray(frame), affine) for frame in np.moveaxis(voxels, -1, 0)]


def write_sheared_nifti(path: Path, volume: Volume) -> None:
    """The sform holds the exact grid; the qform, which cannot shear, holds the nearest square one."""
    left, _, right = np.linalg.svd(volume.affine[:3, :3] / volume.spacing)
    square = volume.affine.copy()
    square[:3, :3] = left @ right * volume.spacing
    sitk.WriteImage(Volume(volume.voxels, square).to_image(), path)
    zipped = path.suffix.lower() == ".gz"
    content = bytearray(gzip.decompress(path.read_bytes()) if zipped else path.read_bytes())
    struct.pack_into("12f", content, SFORM_OFFSET, *(RAS_TO_LPS[:, None] * volume.affine[:3, [2, 1, 0, 3]]).ravel())
    path.write_bytes(gzip.compress(content, 1, mtime=0) if zipped else content)


def _rescaled(voxels: np.ndarray, slope: float, intercept: float) -> np.ndarray:
    if not slope or not np.isfinite([slope, intercept]).all() or (slope, intercept) == (1, 0):
        return voxels
    # CT is often stored with an offset. As floats it would take twice the memory.
    whole = slope == 1 and intercept.is_integer() and voxels.dtype.kind in "iu"
    if whole and np.abs(intercept + np.array([0, voxels.min(), voxels.max()])).max() < 2**15:
        return np.add(voxels, int(intercept), dtype=np.int16, casting="unsafe")
    scaled = np.multiply(voxels, slope, dtype=np.float32)
    scaled += intercept
    return scaled


def _affine(path: Path, header: Any) -> np.ndarray:
    """The grid that Slicer shows, wherever the header has one that Slicer can hold."""
    pixdim = np.abs([header.GetPixDim(axis) for axis in (1, 2, 3)])
    sform = np.array([header.GetSRowX(), header.GetSRowY(), header.GetSRowZ()])
    has_qform, has_sform = header.GetQFormCode() > 0, header.GetSFormCode() > 0
    has_sform = has_sform and np.isfinite(sform).all() and np.linalg.det(sform[:, :3]) != 0
    if has_sform and (not has_qform or _sform_comes_first(sform, header.GetSFormCode())):
        to_ras = _reconciled(path, sform, pixdim)
    elif has_qform:
        to_ras = _qform(header, pixdim)
    else:
        to_ras = np.c_[np.diag(RAS_TO_LPS * pixdim), np.zeros(3)]
    millimetres = MILLIMETRES_PER_UNIT.get(header.GetXYZTUnits() & 7, 1.0)
    return np.r_[millimetres * RAS_TO_LPS[:, None] * to_ras[:, [2, 1, 0, 3]], [[0, 0, 0, 1]]]


def _sform_comes_first(sform: np.ndarray, code: int) -> bool:
    axes = sform[:, :3] / np.linalg.norm(sform[:, :3], axis=0)
    return code == SCANNER_CODE and not 1e-4 < np.abs(axes.T @ axes - np.eye(3)).max() < SLIGHT_SKEW


def _qform(header: Any, pixdim: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    vector = np.array([header.GetQuaternB(), header.GetQuaternC(), header.GetQuaternD()])
    remainder = 1 - vector @ vector
    axes = Rotation.from_quat([*vector, np.sqrt(remainder) if remainder > 1e-7 else 0]).as_matrix()
    handedness = [1, 1, -1 if header.GetPixDim(0) < 0 else 1]
    return np.c_[axes * pixdim * handedness, [header.GetQOffsetX(), header.GetQOffsetY(), header.GetQOffsetZ()]]


def _reconciled(path: Path, sform: np.ndarray, pixdim: np.ndarray) -> np.ndarray:
    """The sform, once its voxel size and pixdim's are known to agree."""
    steps = np.linalg.norm(sform[:, :3], axis=0)
    # On a tilted grid pixdim may be the distance between slices rather than the step along the axis.
    gaps = 1 / np.linalg.norm(np.linalg.inv(sform[:, :3]), axis=1)
    if ((pixdim == 0) | ((0.99 * gaps < pixdim) & (pixdim < 1.01 * steps))).all():
        return sform
    by_sform, by_pixdim = (" x ".join(f"{step:.4g}" for step in spacing) for spacing in (steps, pixdim))
    if not np.allclose(steps, 1, atol=1e-3):
        raise InputError(f"{path}: its header gives two voxel sizes, {by_sform} (sform) and {by_pixdim} (pixdim)")
    logging.getLogger("FourierSSMLib").warning("%s: the sform has no voxel size; using pixdim's %s", path, by_pixdim)
    return np.c_[sform[:, :3] / steps * pixdim, sform[:, 3]]
