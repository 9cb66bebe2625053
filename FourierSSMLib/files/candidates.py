"""Which of a folder's files are scans, and which others could be."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..core.errors import InputError
from .dicom import is_dicom
from .dicom.headers import Header, read_header
from .dicom.series import chosen_stack
from .inputs import (
    DICOM_SUFFIXES,
    LANDMARK_SUFFIXES,
    READABLE_SURFACE_SUFFIXES,
    SEGMENTS_SUFFIXES,
    VOLUME_SUFFIXES,
    ZIP_SUFFIXES,
    is_surface,
    suffix_among,
)
from .tables import TABLE_SUFFIXES

NO_SCAN_SUFFIXES = (*TABLE_SUFFIXES, *LANDMARK_SUFFIXES, *SEGMENTS_SUFFIXES, ".shape.npz", ".particles")
NO_SCAN_NAME = re.compile(
    r".*\.(fssm|lock|md|pdf|docx?|pptx?|html?|xml|ya?ml|log|ini|db|py|r|sh|bval|bvec|png|jpe?g|svg)"
    r"|readme|licen[cs]e|dicomdir|\._.*|\.[^.]*",
    re.I,
)


def could_be_scan(file: Path) -> bool:
    """Unless it is surely something else, for scanners' makers have hundreds of suffixes."""
    return not (NO_SCAN_NAME.fullmatch(file.name) or suffix_among(file, NO_SCAN_SUFFIXES) or is_surface(file))


def is_whole_scan(path: Path) -> bool:
    """Whether this one file is a scan of a kind that we read."""
    if suffix_among(path, ZIP_SUFFIXES):
        return zips_one_image(path)
    if suffix_among(path, READABLE_SURFACE_SUFFIXES):
        return not is_surface(path)
    return bool(suffix_among(path, VOLUME_SUFFIXES)) and not suffix_among(path, SEGMENTS_SUFFIXES)


def zips_one_image(path: Path) -> bool:
    """DICOM, or one image file. By the members' names: a DICOM file may have no suffix, or a number for one."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [Path(member.filename) for member in archive.infolist() if not member.is_dir()]
    except (OSError, zipfile.BadZipFile):
        return path.is_file()  # Still a case: reading it will say what is wrong.
    members = [member for member in members if not NO_SCAN_NAME.fullmatch(member.name)]
    has_dicom = any(suffix_among(one, DICOM_SUFFIXES) or not re.search(r"[a-z]", one.suffix, re.I) for one in members)
    return has_dicom or sum(bool(suffix_among(member, VOLUME_SUFFIXES)) for member in members) == 1


def loose_dicom_scans(entries: Iterable[Path]) -> Iterator[list[Path]]:
    """The files of each DICOM scan among these. Naming the first reads just that scan, or says what is wrong."""
    studies: dict[str, list[Header]] = defaultdict(list)
    for path in entries:
        if could_be_scan(path) and not is_whole_scan(path) and is_dicom(path):
            try:
                if not (header := read_header(path)).objection:
                    studies[header.text("StudyInstanceUID")].append(header)
            except InputError:
                yield [path]
    for headers in studies.values():
        yield from _scans_of_study(headers)


def _scans_of_study(headers: list[Header]) -> Iterator[list[Path]]:
    frames, taken = [frame for header in headers for frame in header.frames], set[Path]()
    for header in (header for header in headers if header.path not in taken):
        try:
            stack = chosen_stack(header.path, frames, None, header)
        except InputError:
            yield [header.path]
            continue
        files = {frame.header.path for frame in stack.frames + stack.superseded}
        taken |= files
        # A lone picture, such as a localiser, is no scan.
        if len(stack.frames) > 1:
            yield [header.path, *sorted(files - {header.path})]
