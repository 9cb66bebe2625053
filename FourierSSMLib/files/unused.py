"""The scans of a folder that are in none of its cases: leaving one out must never pass in silence."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from .candidates import could_be_scan, is_whole_scan, loose_dicom_scans
from .dicom import is_dicom
from .folders import bare_name
from .inputs import DETACHED_SUFFIXES, suffix_among
from .output import SCRATCH_PREFIX

log = logging.getLogger(__name__)


def name_unused_scans(folder: Path, used: Iterable[Path]) -> None:
    """Warn of each file in or below a folder that could be a scan, but is none of the cases' files."""
    root, files = _plain(folder), set(map(_plain, used))
    if files and (unused := list(_unused(root, files, {parent for file in files for parent in file.parents}))):
        names = ", ".join(path.relative_to(root).as_posix() + "/" * path.is_dir() for path in unused)
        log.warning("%s: these are in no case, and are left out; to use them, list them in a table: %s", folder, names)


def _unused(folder: Path, used: set[Path], with_used: set[Path]) -> Iterator[Path]:
    """A subfolder of which nothing is used is given as a whole."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith(SCRATCH_PREFIX))
    own = used.intersection(entries)
    headers = {bare_name(path) for path in own}
    series = loose_dicom_scans(entries) if any(map(is_dicom, own)) else []
    accounted = own.union(*(files for files in series if not own.isdisjoint(files)))
    for path in entries:
        if not path.is_dir():
            is_detached = suffix_among(path, DETACHED_SUFFIXES) and bare_name(path) in headers
            if path not in accounted and not is_detached and could_be_scan(path):
                yield path
        elif path in own:
            yield from (file for file in _below(path) if is_whole_scan(file) and file not in used)
        elif path in with_used:
            yield from _unused(path, used, with_used)
        elif not path.name.startswith(".") and any(map(could_be_scan, _below(path))):
            yield path


def _below(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _plain(path: Path) -> Path:
    """Without any `..`, but with its links: scans are often links into a store."""
    return Path(os.path.normpath(path.absolute()))
