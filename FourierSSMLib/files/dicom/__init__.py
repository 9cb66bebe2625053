"""DICOM, classic or enhanced, loose or zipped. Each frame is placed by its own header, so tilt and gaps stay true."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ...core.errors import InputError
from ...geometry.volume import Volume
from ..inputs import DICOM_SUFFIXES, first_bytes, suffix_among
from ..scan_record import Scan
from .assembly import assembled
from .headers import Header, has_preamble, read_header
from .segments import DicomSegments, read_segments
from .series import chosen_stack

MAX_FILES = 100_000
BARE_START = re.compile(rb"[\x02\x08]\0.*1\.2\.840\.10008\.", re.DOTALL)
"""A file without a preamble starts with one of the first groups of tags, in which it names its class."""


def is_dicom(path: Path) -> bool:
    return path.is_file() and bool(
        suffix_among(path, DICOM_SUFFIXES) or has_preamble(path) or BARE_START.match(first_bytes(path))
    )


def headers_in(folder: Path, pattern: str = "**/*") -> Iterator[Header]:
    """Of the DICOM files in a folder and below it. Other files are passed over."""
    for count, path in enumerate(folder.glob(pattern)):
        if count > MAX_FILES:
            raise InputError(f"{folder}: holds more than {MAX_FILES:,} files; name the folder of one scan")
        if not path.name.startswith(".") and is_dicom(path):
            yield read_header(path)


def study_in(path: Path) -> str | None:
    """The UID of the study of a DICOM image, or of the first in a folder or below it, if there is one."""
    headers = headers_in(path) if path.is_dir() else [read_header(path)]
    return next((header.text("StudyInstanceUID") for header in headers if header.is_image), None)


def read_dicom(path: Path, series: str | None) -> list[Volume]:
    """One volume per time point. `path` is a folder or its DICOMDIR, or any one file of the series."""
    if path.name.upper() == "DICOMDIR" and path.is_file():
        path = path.parent
    if path.is_dir():
        return _volumes(path, list(headers_in(path)), series)
    named = read_header(path)
    if named.objection:
        raise InputError(f"{path}: cannot be read as a scan; it is {named.objection}")
    # A file of many frames is often kept by itself, in a folder with much else below it.
    beside = headers_in(path.parent, "*" if named.count > 1 else "**/*")
    return _volumes(path, [named, *(header for header in beside if header.path != path)], series, named)


def read_dicom_labels(path: Path) -> DicomSegments | None:
    """A DICOM segmentation: the file itself, or the only one in a folder. None if there is none."""
    found = [one for one in (headers_in(path) if path.is_dir() else [read_header(path)]) if one.is_segmentation]
    if len(found) > 1:
        names = ", ".join(sorted(header.path.name for header in found))
        raise InputError(f"{path}: holds several DICOM segmentations; name one of them: {names}")
    return read_segments(found[0]) if found else None


def _volumes(path: Path, headers: list[Header], series: str | None, named: Header | None = None) -> list[Volume]:
    frames = [frame for header in headers if not header.objection for frame in header.frames]
    if not frames:
        others = "; ".join(sorted({header.objection for header in headers}))
        raise InputError(f"{path}: holds no DICOM images" + (f" that make a scan, only {others}" if others else ""))
    stack = chosen_stack(path, frames, series, named)
    volumes = assembled(path, stack)
    if not (stack.note or stack.views):
        return volumes
    views = []
    for view in stack.views:
        with suppress(InputError):  # the stack is what was asked for, and stands without them
            views.append(assembled(path, view))
    # Each cine covers one beat, in however many frames.
    moments = [[view[round(n * len(view) / len(volumes)) % len(view)] for view in views] for n in range(len(volumes))]
    return [
        Scan(one.voxels, one.affine, str(path), note=stack.note, views=tuple(own))
        for one, own in zip(volumes, moments, strict=True)
    ]
