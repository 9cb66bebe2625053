"""Folders of files with matching names, in place of a case table."""

import re
from collections import defaultdict
from pathlib import Path

from ..core.cases import Case
from ..core.errors import InputError
from .dicom import slices_in
from .inputs import LANDMARK_SUFFIXES, SEGMENTS_SUFFIXES, SURFACE_SUFFIXES, VOLUME_SUFFIXES, suffix_among

IMAGE_FOLDERS = ("images", "imagestr", "scans", "imagests")
LABEL_FOLDERS = ("labels", "labelstr", "segmentations", "masks", "surfaces", "labelsts")
CHANNEL = re.compile(r"(.+)_(00\d\d)")


def bare_name(path: Path) -> str:
    """A file's name without the suffixes that give its format."""
    return path.name[: -len(suffix_among(path, VOLUME_SUFFIXES + SURFACE_SUFFIXES + LANDMARK_SUFFIXES)) or None]


def cases_in(folder: Path) -> list[Case]:
    """From images/, labels/ and landmarks/, or from files that lie side by side. Empty for one DICOM study."""
    subfolders = {path.name.lower(): path for path in _entries(folder) if path.is_dir()}
    images, labels, landmarks = (
        next((subfolders[name] for name in names if name in subfolders), None)
        for names in (IMAGE_FOLDERS, LABEL_FOLDERS, ("landmarks",))
    )
    if not (images or labels) and folder.name.lower() in LABEL_FOLDERS:
        shapes = _by_name(_files(folder, VOLUME_SUFFIXES + SURFACE_SUFFIXES))
        return [Case(name, segmentation=path, subject=name) for name, path in shapes.items()]
    if labels:
        segmentations = _by_name(_files(labels, VOLUME_SUFFIXES + SURFACE_SUFFIXES))
    else:
        segmentations = _by_name(_files(folder, SEGMENTS_SUFFIXES) or _files(folder, SURFACE_SUFFIXES))
    scans = _channels(_by_name(_scans(images or folder, bool(images or labels))), segmentations)
    points = _by_name(_files(landmarks or folder, (".mrk.json", ".fcsv")))
    # Beside scans, a stray segmentation or surface is not a case of its own.
    names = sorted(scans.keys() | segmentations.keys() if labels or not scans else scans)
    return [Case(name, scans.get(name, ()), segmentations.get(name), points.get(name), subject=name) for name in names]


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith("."))


def _files(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    return [path for path in _entries(folder) if suffix_among(path, suffixes)]


def _scans(folder: Path, one_per_entry: bool) -> list[Path]:
    files = [path for path in _files(folder, VOLUME_SUFFIXES) if not suffix_among(path, SEGMENTS_SUFFIXES)]
    studies = {path: study for path in _entries(folder) if path.is_dir() and (study := _study(path)) is not None}
    # Folders of one study are the series of a single scan.
    return files + list(studies) if files or one_per_entry or len(set(studies.values())) > 1 else []


def _study(folder: Path) -> str | None:
    try:
        return next((part.tags["study"] for part in slices_in(folder)), None)
    except InputError:
        # Still a case: reading it will say what is wrong.
        return str(folder)


def _by_name(paths: list[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if (other := found.setdefault(bare_name(path), path)) != path:
            raise InputError(f"{path}: has the same name as {other.name}; keep one, or list the cases in a table")
    return found


def _channels(scans: dict[str, Path], segmentations: dict[str, Path]) -> dict[str, tuple[Path, ...]]:
    """nnU-Net names the scans of one case <id>_0000, <id>_0001 and so on."""
    grouped: dict[str, dict[str, Path]] = defaultdict(dict)
    for name, path in scans.items():
        if (match := CHANNEL.fullmatch(name)) and name not in segmentations:
            grouped[match[1]][match[2]] = path
    # scan_0000, scan_0001, ... with no other prefix are numbered cases.
    numbered = len(grouped) == 1 and len(scans) > 1 and not grouped.keys() & segmentations.keys()
    if numbered or sum(len(group) for group in grouped.values() if "0000" in group) < len(scans):
        return {name: (path,) for name, path in scans.items()}
    return {name: tuple(group.values()) for name, group in grouped.items()}
