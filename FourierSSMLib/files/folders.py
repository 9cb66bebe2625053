"""Folders of files with matching names, in place of a case table."""

import json
import logging
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from ..core.cases import Case
from ..core.errors import InputError
from .candidates import is_whole_scan, loose_dicom_scans, zips_one_image
from .dicom import is_dicom, study_in
from .inputs import (
    DETACHED_SUFFIXES,
    ITK_SUFFIXES,
    LANDMARK_SUFFIXES,
    NIFTI_SUFFIXES,
    READABLE_SURFACE_SUFFIXES,
    SCAN_SUFFIXES,
    SEGMENTS_SUFFIXES,
    ZIP_SUFFIXES,
    is_surface,
    read_text,
    suffix_among,
)

IMAGE_FOLDERS = ("images", "imagestr", "scans", "imagests")
LABEL_FOLDERS = ("labels", "labelstr", "segmentations", "masks", "surfaces", "labelsts")
NNUNET_FOLDERS = ("imagestr", "imagests")
CHANNEL = re.compile(r"(.+)_(00\d\d)")
LABEL_SUFFIXES = SCAN_SUFFIXES + READABLE_SURFACE_SUFFIXES
PREFERRED_SUFFIXES = ITK_SUFFIXES + NIFTI_SUFFIXES + READABLE_SURFACE_SUFFIXES
"""Such a file beside one of another kind and the same name is usually a conversion of it."""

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


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [path for path in _entries(folder) if suffix_among(path, suffixes)]


def _labels(folder: Path) -> list[Path]:
    """Any of which may be a DICOM segmentation: bare, zipped or in a folder of its own."""

    def is_label(path: Path) -> bool:
        if path.is_dir():
            return any(map(is_dicom, _entries(path)))
        return zips_one_image(path) if suffix_among(path, ZIP_SUFFIXES) else bool(suffix_among(path, LABEL_SUFFIXES))

    return list(filter(is_label, _entries(folder)))


def _scans(entries: list[Path], one_per_entry: bool) -> list[Path]:
    """A DICOM scan whose files lie loose among the entries is given by the first."""
    files = list(filter(is_whole_scan, entries))
    dicom = [path for path in entries if path.is_dir()] + [first for first, *_ in loose_dicom_scans(entries)]
    studies = {path: study for path in dicom if (study := _study(path)) is not None}
    # The folders and files of one study are the series of a single scan.
    return files + list(studies) if files or one_per_entry or len(set(studies.values())) > 1 else []


def _study(dicom: Path) -> str | None:
    try:
        return study_in(dicom)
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
