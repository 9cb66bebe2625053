"""Scans in any of the usual formats."""

from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..geometry.volume import Volume
from .dicom import is_dicom, read_dicom
from .inputs import (
    DETACHED_SUFFIXES,
    IMG_SUFFIXES,
    ITK_SUFFIXES,
    MGH_SUFFIXES,
    NIFTI_SUFFIXES,
    PAIR_SUFFIXES,
    SCAN_SUFFIXES,
    VOLUME_SUFFIXES,
    existing_file,
    first_bytes,
    is_surface,
    other_of_pair,
    reading,
    suffix_among,
    wrong_kind,
)
from .itk_images import frames_of, read_image, stored_form
from .kinds import kind_by_content
from .nifti import is_analyze, read_nifti, write_nifti
from .other_images import read_mgh, read_vtk_image
from .output import atomic, writable_suffix
from .scan_record import Scan
from .voxel_data import STREAM_FAULTS
from .zipped import unzipped

ScanSource: TypeAlias = str | Path | sitk.Image | Volume

WRITABLE_SUFFIXES = (".seg.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")
POSSIBLE_WIDTH_MM = (1.0, 5000.0)
FINEST_VOXEL_MM = 0.003
"""A narrower scan is micro-CT if its voxels are coarser than this. If not, its header is in metres."""


def read_scan(source: ScanSource, series: str | None = None) -> Scan:
    """A 3D scan in its own number type, with finite values. `series` chooses within a DICOM folder."""
    frames = read_frames(source, series)
    if len(frames) > 1:
        chosen = f" ({frames[0].note})" if frames[0].note else ""
        raise InputError(f"{frames[0].name}: is a 4D series of {len(frames)} frames{chosen}, but one 3D scan is needed")
    return frames[0]


def read_frames(source: ScanSource, series: str | None = None) -> list[Scan]:
    """The time points of a cine, or the one frame of a 3D scan."""
    if isinstance(source, Scan):
        return [source]
    name = str(source) if isinstance(source, str | Path) else "the scan"
    if isinstance(source, Volume):
        frames = [source]
    elif isinstance(source, sitk.Image):
        frames = frames_of(source, name)
    elif isinstance(source, str | Path):
        frames = read_volumes(Path(source), series)
    else:
        raise InputError(f"the scan must be a path or a SimpleITK image, not {type(source).__name__}")
    check_grid(frames[0], name)
    scans = [frame if isinstance(frame, Scan) else Scan(frame.voxels, frame.affine, name) for frame in frames]
    return [replace(scan, voxels=_finite_voxels(scan, name), name=name) for scan in scans]


def read_volumes(path: Path, series: str | None = None) -> list[Volume]:
    """A file's time points or layers, with their values as they stand."""
    with unzipped(path) as source, reading(source, "an image", RuntimeError, ValueError, *STREAM_FAULTS):
        return read_dicom(source, series) if holds_dicom(source) else _read_file(existing_file(source))


def holds_dicom(path: Path) -> bool:
    return path.is_dir() or (not suffix_among(path, VOLUME_SUFFIXES) and is_dicom(path))


def _read_file(path: Path) -> list[Volume]:
    if suffix_among(path, IMG_SUFFIXES) and other_of_pair(path).is_file():
        path = other_of_pair(path)
    if suffix_among(path, VOLUME_SUFFIXES) and kind_by_content(path, first_bytes(path)):
        raise ValueError("of another kind than its name says")
    if suffix_among(path, NIFTI_SUFFIXES) or (suffix_among(path, PAIR_SUFFIXES) and not is_analyze(path)):
        return read_nifti(path)
    if suffix_among(path, ITK_SUFFIXES + PAIR_SUFFIXES):
        return read_image(path)
    if suffix_among(path, MGH_SUFFIXES):
        return read_mgh(path)
    if suffix_among(path, (".vtk",)) and not is_surface(path):
        return read_vtk_image(path)
    if suffix_among(path, DETACHED_SUFFIXES):
        raise InputError(f"{path}: holds bare voxels; name the header that goes with it (.hdr, .mhd or .nhdr)")
    plain = [suffix for suffix in SCAN_SUFFIXES if not suffix.startswith((".seg.", ".seq."))]
    raise wrong_kind(path, "an image", plain)


def check_grid(volume: Volume, name: str) -> None:
    if volume.voxels.ndim != 3 or not volume.voxels.size or volume.voxels.dtype.kind not in "buif":
        raise InputError(f"{name}: is not a 3D image of plain numbers")
    if not np.isfinite(volume.affine).all() or volume.voxel_volume <= 0.1 * volume.spacing.prod():
        raise InputError(f"{name}: its header gives no usable voxel size and orientation")
    width = (volume.spacing * volume.voxels.shape).max()
    if width > POSSIBLE_WIDTH_MM[1] or (width < POSSIBLE_WIDTH_MM[0] and volume.spacing.min() < FINEST_VOXEL_MM):
        raise InputError(f"{name}: its voxel spacing makes it {width:.4g} mm across, an impossible size")


def write_scan(
    path: str | Path, volume: Volume, metadata: dict[str, str] | None = None, scan: Volume | None = None
) -> None:
    """In the format that the name asks for. Only NRRD keeps `metadata`.

    A NIfTI file on the grid of a NIfTI `scan` is placed by a copy of the scan's header.
    """
    suffix = writable_suffix(path, WRITABLE_SUFFIXES)
    if suffix in NIFTI_SUFFIXES:
        placement = scan.nifti_placement if isinstance(scan, Scan) and (scan.affine == volume.affine).all() else ()
        with atomic(path, RuntimeError, *STREAM_FAULTS) as temporary:
            write_nifti(temporary, volume, placement)
        return
    image = volume.to_image()
    if metadata and suffix.endswith(".nrrd"):
        for key, value in metadata.items():
            image.SetMetaData(key, value)

    def is_whole(file: Path) -> bool:
        data = stored_form(file)[1]
        return data is not None and data.size() == volume.voxels.nbytes

    with atomic(path, RuntimeError, *STREAM_FAULTS, verify=is_whole) as temporary:
        sitk.WriteImage(image, temporary, useCompression=True, compressionLevel=1)


def _finite_voxels(scan: Volume, name: str) -> np.ndarray:
    """A gap one voxel wide is bridged. Wider ones, such as a masked background, take the darkest value."""
    if scan.voxels.dtype.kind != "f" or np.isfinite([scan.voxels.min(), scan.voxels.max()]).all():
        return scan.voxels
    missing = ~np.isfinite(scan.voxels)
    if missing.all():
        raise InputError(f"{name}: none of its voxels holds a number")
    voxels = np.where(missing, scan.voxels.min(where=~missing, initial=np.inf), scan.voxels)
    for axis in np.argsort(scan.spacing):
        values, gaps = np.moveaxis(voxels, axis, 0), np.moveaxis(missing, axis, 0)
        narrow = gaps[1:-1] & ~gaps[:-2] & ~gaps[2:]
        values[1:-1][narrow] = values[:-2][narrow] / 2 + values[2:][narrow] / 2
        gaps[1:-1][narrow] = False
    return voxels
