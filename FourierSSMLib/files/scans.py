"""Scans in any of the usual formats."""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..geometry.volume import Volume
from .dicom import is_dicom, read_dicom
from .inputs import NIFTI_SUFFIXES, VOLUME_SUFFIXES, check_voxel_count, existing_file, reading, suffix_among
from .nifti import read_nifti, write_sheared_nifti
from .output import atomic, writable_suffix

ScanSource: TypeAlias = str | Path | sitk.Image | Volume

WRITABLE_SUFFIXES = (".seg.nrrd", ".nrrd", ".nii.gz", ".nii", ".mha")
POSSIBLE_WIDTH_MM = (1.0, 5000.0)


@dataclass(frozen=True)
class Scan(Volume):
    """A volume that has been read and checked. Reading it again changes and costs nothing."""

    name: str
    """What messages call it: its file, if it came from one."""
    other_blocks: tuple[Volume, ...] = ()
    """Where a series leaves out wide stretches, as between hip, knee and ankle: all but the longest block."""

    @property
    def blocks(self) -> list["Scan"]:
        """Each stretch that was scanned, as a scan of its own. Nearly always there is one."""
        return [Scan(block.voxels, block.affine, self.name) for block in (self, *self.other_blocks)]

    def block_at(self, points: np.ndarray) -> "Scan":
        """The block that holds most of `points` (n, 3), or else lies nearest to them."""

        def remoteness(block: Scan) -> tuple[float, float]:
            nearest = block.to_world(np.clip(block.to_index(points), 0, np.array(block.voxels.shape) - 1))
            return -block.contains(points).sum(), np.linalg.norm(nearest - points, axis=1).mean()

        return min(self.blocks, key=remoteness)


def read_scan(source: ScanSource, series: str | None = None) -> Scan:
    """A 3D scan in its own number type, with finite values. `series` chooses within a DICOM folder."""
    frames = read_frames(source, series)
    if len(frames) > 1:
        raise InputError(f"{frames[0].name}: is a 4D series of {len(frames)} frames, but one 3D scan is needed")
    return frames[0]


def read_frames(source: ScanSource, series: str | None = None) -> list[Scan]:
    """The time points of a cine, or the one frame of a 3D scan."""
    if isinstance(source, Scan):
        return [source]
    name = str(source) if isinstance(source, str | Path) else "the scan"
    if isinstance(source, Volume):
        frames = [source]
    elif isinstance(source, sitk.Image):
        frames = _frames(source, name)
    elif isinstance(source, str | Path):
        frames = read_volumes(Path(source), series)
    else:
        raise InputError(f"the scan must be a path or a SimpleITK image, not {type(source).__name__}")
    check_grid(frames[0], name)
    return [Scan(_finite(frame, name).voxels, frame.affine, name) for frame in frames]


def read_volumes(path: Path, series: str | None = None) -> list[Volume]:
    """A file's time points or layers, with their values as they stand."""
    with reading(path, "an image", RuntimeError):
        if path.is_dir() or (not suffix_among(path, VOLUME_SUFFIXES) and is_dicom(path)):
            return read_dicom(path, series)
        if suffix_among(existing_file(path), NIFTI_SUFFIXES):
            return read_nifti(path)
        return _frames(read_header(path).Execute(), str(path))


def read_header(path: Path) -> sitk.ImageFileReader:
    reader = sitk.ImageFileReader()
    reader.SetFileName(str(existing_file(path)))
    with reading(path, "an image", RuntimeError):
        reader.ReadImageInformation()
    check_voxel_count(path, [*reader.GetSize(), reader.GetNumberOfComponents()])
    return reader


def check_grid(volume: Volume, name: str) -> None:
    if volume.voxels.ndim != 3 or not volume.voxels.size or volume.voxels.dtype.kind not in "buif":
        raise InputError(f"{name}: is not a 3D image of plain numbers")
    if not np.isfinite(volume.affine).all() or volume.voxel_volume <= 0.1 * volume.spacing.prod():
        raise InputError(f"{name}: its header gives no usable voxel size and orientation")
    width = (volume.spacing * volume.voxels.shape).max()
    if not POSSIBLE_WIDTH_MM[0] <= width <= POSSIBLE_WIDTH_MM[1]:
        raise InputError(f"{name}: its voxel spacing makes it {width:.4g} mm across, an impossible size")


def write_scan(path: str | Path, scan: Volume, metadata: dict[str, str] | None = None) -> None:
    """In the format that the name asks for. Only NRRD keeps `metadata`."""
    suffix = writable_suffix(path, WRITABLE_SUFFIXES)
    axes = scan.affine[:3, :3] / scan.spacing
    with atomic(path, RuntimeError) as temporary:
        if suffix in NIFTI_SUFFIXES and not np.allclose(axes.T @ axes, np.eye(3), atol=1e-5):
            write_sheared_nifti(temporary, scan)
            return
        image = scan.to_image()
        if metadata and suffix.endswith(".nrrd"):
            for key, value in metadata.items():
                image.SetMetaData(key, value)
        sitk.WriteImage(image, temporary, useCompression=True, compressionLevel=1)


def _frames(image: sitk.Image, name: str) -> list[Volume]:
    """Time runs along a fourth axis, or along the components as in Slicer's sequences."""
    components = image.GetNumberOfComponentsPerPixel()
    if image.GetDimension() == 4 and components == 1:
        return [Volume.from_image(image[:, :, :, time]) for time in range(image.GetSize()[3])]
    if image.GetDimension() != 3:
        raise InputError(f"{name}: is a {image.GetDimension()}D image, but a 3D scan is needed")
    is_rgb = components in (3, 4) and image.GetPixelID() == sitk.sitkVectorUInt8
    if is_rgb and not image.HasMetaDataKey("Segment0_Name"):
        raise InputError(f"{name}: is in colour, but a scan needs plain numbers")
    volume = Volume.from_image(image)
    if components == 1:
        return [volume]
    return [volume.with_voxels(np.ascontiguousarray(frame)) for frame in np.moveaxis(volume.voxels, -1, 0)]


def _finite(scan: Volume, name: str) -> Volume:
    """A gap one voxel wide is bridged. Wider ones, such as a masked background, take the darkest value."""
    if scan.voxels.dtype.kind != "f" or np.isfinite([scan.voxels.min(), scan.voxels.max()]).all():
        return scan
    missing = ~np.isfinite(scan.voxels)
    if missing.all():
        raise InputError(f"{name}: none of its voxels holds a number")
    voxels = np.where(missing, scan.voxels.min(where=~missing, initial=np.inf), scan.voxels)
    for axis in np.argsort(scan.spacing):
        values, gaps = np.moveaxis(voxels, axis, 0), np.moveaxis(missing, axis, 0)
        narrow = gaps[1:-1] & ~gaps[:-2] & ~gaps[2:]
        values[1:-1][narrow] = values[:-2][narrow] / 2 + values[2:][narrow] / 2
        gaps[1:-1][narrow] = False
    return scan.with_voxels(voxels)
