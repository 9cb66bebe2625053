"""What all readers share: kinds of file, limits on size, and faults reported under the file's name."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from .kinds import kind_by_content, kind_by_name

NIFTI_SUFFIXES = (".nii.gz", ".nii")
SEGMENTS_SUFFIXES = (".seg.nrrd", ".seg.nhdr")
PAIR_SUFFIXES = (".hdr.gz", ".hdr")
"""Analyze, and NIfTI in two files."""
MGH_SUFFIXES = (".mgz", ".mgh")
ITK_SUFFIXES = (*SEGMENTS_SUFFIXES, ".seq.nrrd", ".nrrd", ".nhdr", ".mha", ".mhd")
VOLUME_SUFFIXES = (*ITK_SUFFIXES, *NIFTI_SUFFIXES, *PAIR_SUFFIXES, *MGH_SUFFIXES)
"""One such file is one scan or label map."""
IMG_SUFFIXES = (".img.gz", ".img")
DETACHED_SUFFIXES = (*IMG_SUFFIXES, ".raw.gz", ".raw", ".zraw")
"""The voxels that belong to a .hdr, .nhdr or .mhd."""
DICOM_SUFFIXES = (".dcm", ".ima")
"""One such file may be a slice, a whole scan or a segmentation."""
ZIP_SUFFIXES = (".zip",)
SCAN_SUFFIXES = (*VOLUME_SUFFIXES, *DICOM_SUFFIXES, *ZIP_SUFFIXES)
SURFACE_SUFFIXES = (".vtp", ".vtk", ".stl", ".ply", ".obj")
"""Those that we write, too."""
VRML_SUFFIXES = (".wrl", ".vrml")
READABLE_SURFACE_SUFFIXES = (*SURFACE_SUFFIXES, ".vtu", *VRML_SUFFIXES)
LANDMARK_SUFFIXES = (".mrk.json", ".json", ".fcsv")

RAS_TO_LPS = np.array([-1.0, -1.0, 1.0])
"""Multiplies a point; it is its own inverse."""

HEADER_BYTES = 1024
MAX_VOXELS = 2**31
MAX_SURFACE_BYTES = 2 * 10**9
MAX_TEXT_BYTES = 100 * 10**6
MAX_ARCHIVE_BYTES = 2 * 10**9


def suffix_among(path: Path, suffixes: tuple[str, ...]) -> str:
    """The first of `suffixes` that ends the file's name, in any letter case; else the empty string."""
    return next((suffix for suffix in suffixes if path.name.lower().endswith(suffix)), "")


def existing_file(path: str | Path, max_bytes: float = float("inf")) -> Path:
    path = Path(path)
    with reading(path, "a file"):
        if not path.is_file():
            raise InputError(f"{path}: {'is a folder, not a file' if path.is_dir() else 'no such file'}")
        if (size := path.stat().st_size) > max_bytes:
            raise InputError(f"{path}: is {size / 1e6:,.0f} MB; the limit is {max_bytes / 1e6:,.0f} MB")
        if not size:
            raise InputError(f"{path}: the file is empty")
    return path


def is_surface(path: Path) -> bool:
    """By its name, except that a legacy .vtk file may hold an image instead."""
    suffix = suffix_among(path, READABLE_SURFACE_SUFFIXES)
    return bool(suffix) and not (suffix == ".vtk" and b"STRUCTURED_POINTS" in first_bytes(path).upper())


def first_bytes(path: Path) -> bytes:
    """Enough to tell a file's kind. Nothing if it cannot be opened, which its reader will explain."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(HEADER_BYTES)
    return b""


def other_of_pair(path: Path) -> Path:
    """The .img of a .hdr, or the .hdr of an .img. Either may be gzipped."""
    suffix = suffix_among(path, PAIR_SUFFIXES + IMG_SUFFIXES)
    stem, others = path.name[: -len(suffix)], IMG_SUFFIXES if suffix in PAIR_SUFFIXES else PAIR_SUFFIXES
    names = [path.with_name(stem + spelling) for other in others[::-1] for spelling in (other, other.upper())]
    return next((name for name in names if name.is_file()), names[0])


def wrong_kind(path: Path, needed: str, suffixes: Sequence[str]) -> InputError:
    """For a file whose name is not that of what is `needed`."""
    kind = kind_by_name(path) or kind_by_content(Path(), first_bytes(path)) or ("a surface" if is_surface(path) else "")
    cause = f"is {kind}, which cannot be read" if kind else "cannot be read"
    return InputError(f"{path}: {cause} as {needed}; the kinds that can are {', '.join(suffixes)}")


def check_voxel_count(path: Path, size: Sequence[int]) -> None:
    if math.prod(size) > MAX_VOXELS:
        raise InputError(f"{path}: has {math.prod(size):,} voxels; the limit is {MAX_VOXELS:,}")


def read_text(path: Path) -> str:
    try:
        with reading(path, "text"):
            return existing_file(path, MAX_TEXT_BYTES).read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text (in a spreadsheet, save as 'CSV UTF-8')") from error


@contextmanager
def reading(path: Path, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Report the system's errors, and the `faults` that a parser raises for a bad file, as the user's file's."""
    caught: tuple[type[Exception], ...] = (OSError, *faults)
    try:
        yield
    except InputError:
        raise
    except caught as error:
        # Parsers raise OSError too, but without a number.
        if isinstance(error, OSError) and (error.errno or not faults):
            raise InputError(f"{path}: cannot be read ({error.strerror or error})") from error
        if (other := kind_by_content(path, first_bytes(path))) not in ("", kind):
            raise InputError(f"{path}: cannot be read as {kind}; whatever its name says, it is {other}") from error
        raise InputError(f"{path}: cannot be read as {kind}; it is damaged, cut short or of another kind") from error
