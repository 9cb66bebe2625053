"""Folders of files with matching names, in place of a case table."""

import json
import logging
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ..core.cases import Case
from ..core.errors import InputError
from .dicom import is_dicom, series_of, study_in
from .inputs import (
    DETACHED_SUFFIXES,
    DICOM_SUFFIXES,
    ITK_SUFFIXES,
    LANDMARK_SUFFIXES,
    NIFTI_SUFFIXES,
    READABLE_SURFACE_SUFFIXES,
    SCAN_SUFFIXES,
    SEGMENTS_SUFFIXES,
    VOLUME_SUFFIXES,
    ZIP_SUFFIXES,
    is_surface,
    read_text,
    suffix_among,
)
from .output import SCRATCH_PREFIX
from .tables import TABLE_SUFFIXES

IMAGE_FOLDERS = ("images", "imagestr", "scans", "imagests")
LABEL_FOLDERS = ("labels", "labelstr", "segmentations", "masks", "surfaces", "labelsts")
NNUNET_FOLDERS = ("imagestr", "imagests")
CHANNEL = re.compile(r"(.+)_(00\d\d)")
LABEL_SUFFIXES = SCAN_SUFFIXES + READABLE_SURFACE_SUFFIXES
PREFERRED_SUFFIXES = ITK_SUFFIXES + NIFTI_SUFFIXES + READABLE_SURFACE_SUFFIXES
"""Such a file beside one of another kind and the same name is usually a conversion of it."""
NO_SCAN_SUFFIXES = (*TABLE_SUFFIXES, *LANDMARK_SUFFIXES, *SEGMENTS_SUFFIXES, ".shape.npz", ".particles")
NO_SCAN_NAME = re.compile(
    r".*\.(fssm|lock|md|pdf|docx?|pptx?|html?|xml|ya?ml|log|ini|db|py|r|sh|bval|bvec|png|jpe?g|svg)"
    r"|readme|licen[cs]e|dicomdir|\._.*|\.[^.]*",
    re.I,
)
"""What is surely no scan. Everything else could be one, for scanners' makers have hundreds of suffixes."""

log = logging.getLogger(__name__)


def bare_name(path: Path) -> str:
    """A file's name without the suffixes that give its format."""
    return path.name[: -len(suffix_among(path, LABEL_SUFFIXES + DETACHED_SUFFIXES + LANDMARK_SUFFIXES)) or None]


def cases_in(folder: Path) -> list[Case]:
    """From images/, labels/ and landmarks/, or from files that lie side by side. Empty for one DICOM study."""
    subfolders = {path.name.lower(): path for path in _entries(folder) if path.is_dir()}
    images, labels, landmarks = (
        next((subfolders[name] for name in names if name in subfolders), None)
        for names in (IMAGE_FOLDERS, LABEL_FOLDERS, ("landmarks",))
    )
    if not (images or labels) and folder.name.lower() in LABEL_FOLDERS:
        return [Case(name, segmentation=path, subject=name) for name, path in _by_name(_labels(folder)).items()]
    entries = [path for path in _entries(images or folder) if path != labels]
    if labels:
        segmentations = _by_name(_labels(labels))
    else:
        segmentations = _by_name(_files(folder, SEGMENTS_SUFFIXES) or list(filter(is_surface, _entries(folder))))
    scans = _channels(_by_name(_scans(entries, bool(images or labels))), segmentations, images or folder)
    points = _by_name(_files(landmarks or folder, (".mrk.json", ".fcsv")))
    # Beside scans, a stray segmentation or surface is not a case of its own.
    names = sorted(scans.keys() | segmentations.keys() if labels or not scans else scans)
    return [Case(name, scans.get(name, ()), segmentations.get(name), points.get(name), subject=name) for name in names]


def name_unused_scans(folder: Path, used: Iterable[Path]) -> None:
    """Warn of each file in or below a folder that could be a scan, but is none of the cases' files."""
    root, files = _plain(folder), set(map(_plain, used))
    if files and (unused := list(_unused(root, files, {parent for file in files for parent in file.parents}))):
        names = ", ".join(path.relative_to(root).as_posix() + "/" * path.is_dir() for path in unused)
        log.warning("%s: these are in no case, and are left out; to use them, list them in a table: %s", folder, names)


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [path for path in _entries(folder) if suffix_among(path, suffixes)]


def _labels(folder: Path) -> list[Path]:
    return [
        path for path in _files(folder, LABEL_SUFFIXES) if not suffix_among(path, ZIP_SUFFIXES) or _zips_dicom(path)
    ]


def _scans(entries: list[Path], one_per_entry: bool) -> list[Path]:
    """A DICOM series whose files lie loose among the entries is given by its first."""
    files = list(filter(_is_whole_scan, entries))
    dicom = [path for path in entries if path.is_dir()] + [series[0] for series in _loose_series(entries)]
    studies = {path: _identity(study_in, path) for path in dicom}
    studies = {path: study for path, study in studies.items() if study is not None or path.is_file()}
    # The folders and files of one study are the series of a single scan.
    return files + list(studies) if files or one_per_entry or len(set(studies.values())) > 1 else []


def _is_whole_scan(path: Path) -> bool:
    if suffix_among(path, ZIP_SUFFIXES):
        return _zips_dicom(path)
    if suffix_among(path, READABLE_SURFACE_SUFFIXES):
        return not is_surface(path)
    return bool(suffix_among(path, VOLUME_SUFFIXES)) and not suffix_among(path, SEGMENTS_SUFFIXES)


def _zips_dicom(path: Path) -> bool:
    """By its members' names, since DICOM files may have no suffix, or a UID's last number for one."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [Path(member.filename) for member in archive.infolist() if not member.is_dir()]
    except (OSError, zipfile.BadZipFile):
        return path.is_file()  # Still a case: reading it will say what is wrong.
    return any(
        suffix_among(member, DICOM_SUFFIXES) or not re.search(r"[a-z]", member.suffix, re.I)
        for member in members
        if not NO_SCAN_NAME.fullmatch(member.name)
    )


def _loose_series(entries: Iterable[Path]) -> list[list[Path]]:
    series = defaultdict(list)
    for path in entries:
        if _could_be_scan(path) and not suffix_among(path, VOLUME_SUFFIXES) and is_dicom(path):
            series[_identity(series_of, path)].append(path)
    return [files for identity, files in series.items() if identity is not None]


def _identity(read: Callable[[Path], str | None], dicom: Path) -> str | None:
    try:
        return read(dicom)
    except InputError:
        # Still a case: reading it will say what is wrong.
        return str(dicom)


def _by_name(paths: list[Path]) -> dict[str, Path]:
    def is_preferred(path: Path) -> bool:
        return bool(suffix_among(path, PREFERRED_SUFFIXES)) or path.is_dir()

    found: dict[str, Path] = {}
    for path in sorted(paths, key=is_preferred, reverse=True):
        if (other := found.setdefault(bare_name(path), path)) != path and is_preferred(other) == is_preferred(path):
            raise InputError(f"{path}: has the same name as {other.name}; keep one, or list the cases in a table")
    return found


def _channels(scans: dict[str, Path], segmentations: Collection[str], folder: Path) -> dict[str, tuple[Path, ...]]:
    """nnU-Net names the scans of one case <id>_0000, <id>_0001 and so on. But people number their cases so, too."""
    groups: dict[str, dict[int, str]] = defaultdict(dict)
    for name in sorted(scans):
        if (match := CHANNEL.fullmatch(name)) and name not in segmentations and match[1] not in scans:
            groups[match[1]][int(match[2])] = name
    count = _channel_count(folder, groups)
    is_regular = len(groups) * count == len(scans) and all(list(one) == list(range(count)) for one in groups.values())
    cases = {name: [name] for name in scans}
    for case, group in groups.items():
        if is_regular or (case in segmentations and 0 in group):
            cases[case] = [cases.pop(name)[0] for name in group.values()]
    if further := [scans[name].name for names in cases.values() for name in names[1:]]:
        log.info("%s: these are taken for nnU-Net's further channels, not for cases: %s", folder, ", ".join(further))
    return {case: tuple(scans[name] for name in names) for case, names in cases.items()}


def _channel_count(folder: Path, groups: dict[str, dict[int, str]]) -> int:
    """More than one only where dataset.json, or else the folder's name, says that this is nnU-Net's layout."""
    for place in (folder, folder.parent):
        with suppress(InputError, AttributeError, TypeError, ValueError):
            description = json.loads(read_text(place / "dataset.json"))
            return len(description.get("channel_names") or description.get("modality"))
    return max(map(len, groups.values())) if len(groups) > 1 and folder.name.lower() in NNUNET_FOLDERS else 1


def _unused(folder: Path, used: set[Path], with_used: set[Path]) -> Iterator[Path]:
    """A subfolder of which nothing is used is given as a whole."""
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith(SCRATCH_PREFIX))
    own = used.intersection(entries)
    headers = {bare_name(path) for path in own}
    series = _loose_series(entries) if any(map(is_dicom, own)) else []
    accounted = own.union(*(files for files in series if not own.isdisjoint(files)))
    for path in entries:
        if not path.is_dir():
            is_detached = suffix_among(path, DETACHED_SUFFIXES) and bare_name(path) in headers
            if path not in accounted and not is_detached and _could_be_scan(path):
                yield path
        elif path in own:
            yield from (file for file in _below(path) if _is_whole_scan(file) and file not in used)
        elif path in with_used:
            yield from _unused(path, used, with_used)
        elif not path.name.startswith(".") and any(map(_could_be_scan, _below(path))):
            yield path


def _below(folder: Path) -> Iterator[Path]:
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))


def _could_be_scan(file: Path) -> bool:
    return not (NO_SCAN_NAME.fullmatch(file.name) or suffix_among(file, NO_SCAN_SUFFIXES) or is_surface(file))


def _plain(path: Path) -> Path:
    """Without any `..`, but with its links: scans are often links into a store."""
    return Path(os.path.normpath(path.absolute()))
