"""Zipped scans, as hospitals' archives export them."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ..core.errors import InputError
from .dicom import MAX_FILES, is_dicom
from .inputs import MAX_VOXELS, VOLUME_SUFFIXES, ZIP_SUFFIXES, existing_file, reading, suffix_among
from .output import standing_for

MAX_UNPACKED_BYTES = 4 * MAX_VOXELS
ENCRYPTED_FLAG = 1


@contextmanager
def unzipped(path: Path) -> Iterator[Path]:
    """The path itself, unless it is a zip: then a temporary folder of its files, or its one image file.

    Errors name files as if the zip were that folder.
    """
    if path.is_dir() or not suffix_among(path, ZIP_SUFFIXES):
        yield path
        return
    with TemporaryDirectory() as temporary:
        # Warnings show this name too.
        folder = Path(temporary, path.name)
        with standing_for(folder, path):
            _unpack(existing_file(path), folder)
            images = [file for file in folder.rglob("[!.]*") if suffix_among(file, VOLUME_SUFFIXES)]
            yield images[0] if len(images) == 1 and not any(map(is_dicom, folder.rglob("*"))) else folder


def _unpack(path: Path, folder: Path) -> None:
    with reading(path, "a zip archive", zipfile.BadZipFile, EOFError, zlib.error), zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) > MAX_FILES or sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path}: unpacks to over {MAX_FILES:,} files or {MAX_UNPACKED_BYTES / 1e9:.1f} GB")
        if any(member.flag_bits & ENCRYPTED_FLAG for member in members):
            raise InputError(f"{path}: is a zip archive with a password; unpack it first")
        folder.mkdir()
        try:
            archive.extractall(folder)
        except NotImplementedError as error:
            raise InputError(f"{path}: is a zip archive of an unusual compression; unpack it first") from error
