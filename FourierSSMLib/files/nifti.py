"""NIfTI. VTK reads its header, because ITK zeroes NaNs, accepts a file that is cut short and rejects a skewed sform."""

import gzip
import logging
import math
import struct
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK as sitk
from vtkmodules.util.numpy_support import get_numpy_array_type

from ..core.errors import InputError
from ..geometry.volume import Volume
from .inputs import PAIR_SUFFIXES, RAS_TO_LPS, check_voxel_count, other_of_pair, suffix_among
from .scan_record import Scan
from .voxel_data import VoxelData, rescaled
from .vtk_io import checked

SCANNER_CODE = 1
MILLIMETRES_PER_UNIT = {1: 1000.0, 3: 0.001}
DIM_OFFSET, PIXDIM_OFFSET, UNITS_OFFSET, CODES_OFFSET, SFORM_OFFSET = 40, 76, 123, 252, 280
MAGIC_OFFSET, VOXELS_OFFSET = 344, 352
SLIGHT_SKEW = 0.035
"""The cosine between two axes, two degrees off square, up to which skew is taken for an error of the header."""


def is_analyze(path: Path) -> bool:
    """Whether a .hdr is of NIfTI's forerunner."""
    start = next(VoxelData.whole(path).chunks(), b"")
    return not (start[MAGIC_OFFSET:].startswith((b"ni1", b"n+1")) or start[4:].startswith((b"ni2", b"n+2")))


def read_nifti(path: Path) -> list[Volume]:
    """One volume per time point."""
    from vtkmodules.vtkIOImage import vtkNIFTIImageReader

    reader = vtkNIFTIImageReader()
    reader.SetFileName(str(path))
    reader.TimeAsVectorOn()
    data = VoxelData.whole(other_of_pair(path) if suffix_among(path, PAIR_SUFFIXES) else path)
    data.check_room(path, 0)
    checked(reader, reader.UpdateInformation)
    header = reader.GetNIFTIHeader()
    size = [max(header.GetDim(axis), 1) if axis <= header.GetDim(0) else 1 for axis in range(1, 8)]
    check_voxel_count(path, size)
    # Colours, complex numbers and vectors all show as more components than there are time points.
    if header.GetDim(0) < 3 or reader.GetNumberOfScalarComponents() != size[3]:
        raise InputError(f"{path}: is not a 3D image of plain numbers")
    affine = _affine(path, header)
    dtype, start = np.dtype(get_numpy_array_type(reader.GetDataScalarType())), header.GetVoxOffset()
    start = max(start, VOXELS_OFFSET if data.file == path else 0)
    data.check_room(path, needed := start + math.prod(size) * dtype.itemsize)
    voxels = np.frombuffer(data.read(needed), dtype, offset=start).reshape(size[3::-1])
    if reader.GetSwapBytes():
        voxels.byteswap(inplace=True)
    voxels = rescaled(voxels, header.GetSclSlope(), header.GetSclInter())
    return [Scan(frame, affine, str(path), nifti_placement=_placement(header, affine)) for frame in voxels]


def write_nifti(path: Path, volume: Volume, placement: tuple[tuple[int, bytes], ...]) -> None:
    """With a scan's `placement`, every program puts it where it puts the scan.

    Otherwise the sform holds the exact grid; the qform, which cannot shear, holds the nearest square one.
    """
    if _is_sheared(volume.affine):
        sform = (RAS_TO_LPS[:, None] * volume.affine[:3, [2, 1, 0, 3]]).astype(np.float32)
        placement = placement or ((SFORM_OFFSET, sform.tobytes()),)
        left, _, right = np.linalg.svd(volume.affine[:3, :3] / volume.spacing)
        square = volume.affine.copy()
        square[:3, :3] = left @ right * volume.spacing
        volume = Volume(volume.voxels, square)
    # ITK writes the header of a corner, and Python the file, because only Python reports a full disk.
    sitk.WriteImage(volume.cropped(np.s_[0:2, 0:2, 0:2]).to_image(), path)
    header = VoxelData.whole(path).read(VOXELS_OFFSET)
    for offset, content in ((DIM_OFFSET, struct.pack("4h", 3, *volume.voxels.shape[::-1])), *placement):
        header[offset : offset + len(content)] = content
    with path.open("wb") as file:
        zipped = path.suffix.lower() == ".gz"
        with gzip.GzipFile("", "wb", 1, file, mtime=0) if zipped else nullcontext(file) as stream:
            stream.write(header)
            stream.write(np.ascontiguousarray(volume.voxels).data)


def _is_sheared(affine: np.ndarray) -> bool:
    axes = affine[:3, :3] / np.linalg.norm(affine[:3, :3], axis=0)
    return not np.allclose(axes.T @ axes, np.eye(3), atol=1e-5)


def _placement(header: Any, affine: np.ndarray) -> tuple[tuple[int, bytes], ...]:
    """Nothing for a skewed sform that stands alone: ITK could not open a copy of it."""
    if header.GetQFormCode() <= 0 and _is_sheared(affine):
        return ()
    quaternion = [header.GetQuaternB(), header.GetQuaternC(), header.GetQuaternD()]
    offset = [header.GetQOffsetX(), header.GetQOffsetY(), header.GetQOffsetZ()]
    forms = [*quaternion, *offset, *header.GetSRowX(), *header.GetSRowY(), *header.GetSRowZ()]
    return (
        (PIXDIM_OFFSET, np.array([header.GetPixDim(axis) for axis in range(4)], np.float32).tobytes()),
        (UNITS_OFFSET, bytes([header.GetXYZTUnits() & 7])),
        (
            CODES_OFFSET,
            struct.pack("2h", header.GetQFormCode(), header.GetSFormCode()) + np.array(forms, "f4").tobytes(),
        ),
    )


def _affine(path: Path, header: Any) -> np.ndarray:
    """The grid that Slicer shows, wherever the header has one that Slicer can hold."""
    signed = np.array([header.GetPixDim(axis) for axis in (1, 2, 3)])
    pixdim = np.abs(signed)
    sform = np.array([header.GetSRowX(), header.GetSRowY(), header.GetSRowZ()])
    has_qform, has_sform = header.GetQFormCode() > 0, header.GetSFormCode() > 0
    has_sform = has_sform and np.isfinite(sform).all() and np.linalg.det(sform[:, :3]) != 0
    if has_sform and (not has_qform or _sform_comes_first(sform, header.GetSFormCode())):
        to_ras = _reconciled(path, sform, pixdim)
    elif has_qform:
        to_ras = _qform(header, pixdim)
    else:
        to_ras = np.c_[np.diag(RAS_TO_LPS * pixdim), np.zeros(3)]
    # A negative voxel size turns its axis round, whichever form gave that axis.
    to_ras[:, :3] *= np.where(signed < 0, -1, 1)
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
