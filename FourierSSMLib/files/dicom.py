"""Folders of DICOM slices. Each slice is placed by its own header, so tilt and gaps are kept true."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from ..core.errors import InputError
from ..geometry.volume import Volume
from .inputs import check_voxel_count, reading
from .tables import parse_number

TAGS = {
    "instance": "0008|0018",
    "description": "0008|103e",
    "echo": "0018|0086",
    "trigger time": "0018|1060",
    "study": "0020|000d",
    "series": "0020|000e",
    "number": "0020|0011",
    "instance number": "0020|0013",
    "position": "0020|0032",
}
META_BYTES = 256
SCAN_CLASS = re.compile(rb"1\.2\.840\.10008\.5\.1\.4\.1\.1\.(2|4|128)(\.1)?[^.\d]")
"""CT, MR and PET storage: a file that starts by naming one of these ought to hold an image."""
MAX_FILES = 100_000
SAME_PLACE_MM = 0.02
WIDEST_GAP_SLICES = 4.5


@dataclass(frozen=True)
class Slice:
    path: Path
    tags: dict[str, str]
    size: tuple[int, ...]
    """Columns, rows, and frames in this one file."""
    origin: np.ndarray
    axes: np.ndarray
    """(3, 3): the columns are the LPS steps to the next column, row and slice."""

    @property
    def height(self) -> float:
        return float(self.origin @ self.axes[:, 2] / np.linalg.norm(self.axes[:, 2]))


def is_dicom(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM" or path.suffix.lower() in (".dcm", ".ima")


def slices_in(folder: Path) -> Iterator[Slice]:
    """The images in a folder and below it. Reports, directories and other files are passed over."""
    for count, path in enumerate(folder.rglob("*")):
        if count > MAX_FILES:
            raise InputError(f"{folder}: holds more than {MAX_FILES:,} files; name the folder of one scan")
        if not path.name.startswith(".") and is_dicom(path) and (found := _read_header(path)):
            yield found


def study_in(folder: Path) -> str | None:
    """The UID of the study of the first DICOM image in a folder or below it, if there is one."""
    return next((part.tags["study"] for part in slices_in(folder)), None)


def series_of(path: Path) -> str | None:
    """What the files of one scan have in common. None if this one holds no image."""
    found = _read_header(path)
    return found.tags["series"] if found else None


def read_dicom(path: Path, series: str | None) -> list[Volume]:
    """One volume per time point. `path` is a folder, or any one file of the series."""
    if path.is_dir():
        stacks = _stacks(list(slices_in(path)))
    else:
        first = _read_header(path)
        if first is None:
            raise InputError(f"{path}: is not a DICOM image")
        stacks = _stacks([first] if first.size[2] > 1 else list(slices_in(path.parent)), member=first)
    stack = _choose(path, stacks, series)
    check_voxel_count(path, [*stack[0].size, len(stack)])
    if stack[0].size[2] > 1:
        return [Volume(_pixels(part), _affine(part, part.axes[:, 2])) for part in sorted(stack, key=_moment)]
    if not all(part.tags["position"] for part in stack):
        raise InputError(f"{path}: its DICOM slices do not say where they lie")
    places = _places(stack)
    if len({len(place) for place in places}) > 1:
        raise InputError(f"{path}: some slice positions have more images than others; the series is incomplete")
    return [_assemble(path, list(frame)) for frame in zip(*places, strict=True)]


def _read_header(path: Path) -> Slice | None:
    reader = sitk.ImageFileReader()
    reader.SetImageIO("GDCMImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        with path.open("rb") as file:
            start = file.read(META_BYTES)
        if len(start) < META_BYTES or SCAN_CLASS.search(start):
            raise InputError(f"{path}: cannot be read as a DICOM image; it is damaged or cut short") from error
        return None
    tags = {
        name: reader.GetMetaData(tag).strip(" \0") if reader.HasMetaDataKey(tag) else "" for name, tag in TAGS.items()
    }
    axes = np.reshape(reader.GetDirection(), (3, 3)) * reader.GetSpacing()
    return Slice(path, tags, reader.GetSize(), np.array(reader.GetOrigin()), axes)


def _stacks(slices: list[Slice], member: Slice | None = None) -> list[list[Slice]]:
    """Slices that belong in one volume or cine; with `member`, only those that go with it."""
    by_series = defaultdict(list)
    for part in {(part.tags["instance"] or part.path, part.height): part for part in slices}.values():
        by_series[part.tags["series"]].append(part)
    stacks: dict[tuple[object, ...], list[list[Slice]]] = defaultdict(list)
    for uid, parts in by_series.items():
        # Some scanners store each slice of a cine as a series of its own.
        name = parts[0].tags["description"] if len(parts) > 1 and len(_places(parts)) == 1 else uid
        for part in parts:
            alike = stacks[part.tags["study"], name, part.tags["echo"], part.size]
            stack = next((s for s in alike if np.allclose(s[0].axes[:, :2], part.axes[:, :2], atol=2e-3)), [])
            if not stack:
                alike.append(stack)
            stack.append(part)
    found = [stack for alike in stacks.values() for stack in alike]
    if member:
        return [stack for stack in found if any(part.tags == member.tags for part in stack)]
    return found


def _choose(path: Path, stacks: list[list[Slice]], series: str | None) -> list[Slice]:
    if not stacks:
        raise InputError(f"{path}: holds no DICOM images")
    wanted = str(series or "").strip().casefold()
    matches = [stack for stack in stacks if not wanted or wanted in map(str.casefold, _names(stack, stacks))]
    # A lone picture, such as a localiser or a dose report, is no rival to a volume.
    matches = [stack for stack in matches if len(stack) > 1 or stack[0].size[2] > 1] or matches
    if len(matches) == 1:
        return matches[0]
    listed = "; ".join(
        sorted(f"{_names(s, stacks)[0]} '{s[0].tags['description']}' ({len(s)} images)" for s in matches or stacks)
    )
    cause = "holds several DICOM series" if matches else f"has no DICOM series '{series}'"
    raise InputError(f"{path}: {cause}; choose with --series, or name one of its files: {listed}")


def _names(stack: list[Slice], stacks: list[list[Slice]]) -> list[str]:
    """What a user may call a stack. The first name is its alone."""
    tags = stack[0].tags
    number = tags["number"] or "0"
    namesakes = sorted(min(part.path for part in s) for s in stacks if s[0].tags["number"] == tags["number"])
    own = f"{number}.{namesakes.index(min(part.path for part in stack)) + 1}" if len(namesakes) > 1 else number
    return [own, number, tags["description"], tags["series"]]


def _moment(part: Slice) -> tuple[float, ...]:
    return tuple(parse_number(part.tags[name]) or 0 for name in ("trigger time", "instance number"))


def _places(stack: list[Slice]) -> list[list[Slice]]:
    """The images at each position along the stack, in order of time."""
    ordered = sorted(stack, key=lambda part: part.height)
    ends = [0, *(np.flatnonzero(np.diff([part.height for part in ordered]) > SAME_PLACE_MM) + 1), len(ordered)]
    return [sorted(ordered[start:end], key=_moment) for start, end in pairwise(ends)]


def _assemble(path: Path, slices: list[Slice]) -> Volume:
    """An evenly spaced volume from slices in order; missing ones are interpolated from their neighbours."""
    first = slices[0]
    if len(slices) == 1:
        return Volume(_pixels(first), _affine(first, first.axes[:, 2]))
    heights = np.array([part.height - first.height for part in slices])
    gaps, usual = np.diff(heights), np.median(np.diff(heights))
    if gaps.max() > WIDEST_GAP_SLICES * usual:
        raise InputError(f"{path}: {gaps.max():.3g} mm of slices are missing after {slices[gaps.argmax()].path.name}")
    steps = int(np.round(gaps / max(gaps.min(), usual / WIDEST_GAP_SLICES)).sum())
    step, places = (slices[-1].origin - first.origin) / steps, heights / heights[-1] * steps
    drift = np.array([part.origin for part in slices]) - first.origin - places[:, None] * step
    if np.linalg.norm(drift, axis=1).max() > np.linalg.norm(first.axes[:, 0]):
        raise InputError(f"{path}: its DICOM slices are shifted against each other and form no single stack")
    if steps >= len(slices):
        logging.getLogger("FourierSSMLib").warning("%s: interpolated %d missing slices", path, steps + 1 - len(slices))
    planes = [_pixels(part)[0] for part in slices]
    voxels = np.empty((steps + 1, *planes[0].shape), np.result_type(*{plane.dtype for plane in planes}))
    # Rounding leaves an evenly spaced slice exactly as it is.
    for index, place in enumerate(np.interp(np.arange(steps + 1), places, np.arange(len(slices))).round(1)):
        below, share = int(place), place % 1
        voxels[index] = (1 - share) * planes[below] + share * planes[below + 1] if share else planes[below]
    return Volume(voxels, _affine(first, step))


def _affine(first: Slice, step: np.ndarray) -> np.ndarray:
    return np.r_[np.c_[step, first.axes[:, 1], first.axes[:, 0], first.origin], [[0, 0, 0, 1]]]


def _pixels(part: Slice) -> np.ndarray:
    """ITK widens rescaled values to 32 or 64 bits, which a long CT cannot afford."""
    with reading(part.path, "a DICOM image", RuntimeError):
        pixels = sitk.GetArrayFromImage(sitk.ReadImage(part.path, imageIO="GDCMImageIO"))
    if pixels.ndim > 3:
        raise InputError(f"{part.path}: is a colour picture, not a scan")
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32, copy=False)
    return pixels.astype(np.int16) if pixels.itemsize > 2 and np.abs(pixels).max() < 2**15 else pixels
