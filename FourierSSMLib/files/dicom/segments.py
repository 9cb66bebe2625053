"""DICOM SEG: a frame for each segment and slice, often without the empty ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...geometry.volume import Volume
from ..inputs import check_voxel_count
from .headers import Header, parsing
from .pixels import stored_values
from .stack import Places, heights_of, places_of, same_grid

OFF_GRID_STEPS = 0.2
"""How far the rounding of its position may put a frame from its slice or pixel."""


@dataclass(frozen=True)
class DicomSegments:
    layers: list[Volume]
    """Of segment numbers. Segments that overlap lie in different layers."""
    names: dict[int, str]


def read_segments(header: Header) -> DicomSegments:
    frames, path = header.frames, header.path
    if not frames or not all(same_grid(frames[0], frame) for frame in frames):
        raise InputError(f"{path}: is a DICOM segmentation whose frames do not lie in one stack of slices")
    places = places_of(frames)
    affine = places[0][0].affine(_step(path, places))
    index = Volume(np.empty(0), affine).to_index(np.array([frame.origin for frame in frames]))
    if np.abs(index - index.round()).max() > OFF_GRID_STEPS:
        raise _uneven(path)
    # A frame may be cropped to its segment.
    corners = (index.round() - index.round().min(0)).astype(int)
    affine[:3, 3] += affine[:3, :3] @ index.round().min(0)
    shape = tuple((corners.max(0) + np.array([1, *header.shape])).tolist())
    check_voxel_count(path, shape)
    windows = [np.s_[k, j : j + header.shape[0], i : i + header.shape[1]] for k, j, i in corners]
    with parsing(path):
        names = {int(one.SegmentNumber): str(one.get("SegmentLabel") or "") for one in header.dataset.SegmentSequence}
        layers = _layers(header, shape, windows, np.min_scalar_type(max(names)))
    return DicomSegments([Volume(layer, affine) for layer in layers], names)


def _step(path: Path, places: Places) -> np.ndarray:
    """From one slice to the next. Two frames alone may be far apart, so then the header's word counts."""
    firsts = [place[0] for place in places]
    gaps, normal, stated = np.diff(heights_of(firsts)), firsts[0].normal, firsts[0].step_mm
    if not len(gaps):
        return stated * normal
    multiple = gaps[0] / stated
    spans_whole_steps = len(gaps) == 1 and abs(multiple - round(multiple)) < OFF_GRID_STEPS < multiple
    steps = np.round(gaps / (stated if spans_whole_steps else gaps.min()))
    # Empty slices are left out here and there; a run of equal wide gaps is a run of thicker slices.
    if ((steps[2:] > 1) & (steps[2:] == steps[1:-1]) & (steps[2:] == steps[:-2])).any():
        raise _uneven(path)
    slanted = (firsts[-1].origin - firsts[0].origin) / steps.sum()
    moves = np.diff([frame.origin for frame in firsts], axis=0) - np.outer(steps, slanted)
    return slanted if np.abs(moves).max() < OFF_GRID_STEPS * firsts[0].pixel_mm else gaps.sum() / steps.sum() * normal


def _uneven(path: Path) -> InputError:
    return InputError(f"{path}: is a DICOM segmentation on unevenly spaced slices; save it from Slicer as .seg.nrrd")


def _layers(header: Header, shape: tuple[int, ...], windows: list[tuple], dtype: np.dtype) -> list[np.ndarray]:
    stored, layers = stored_values(header), [np.zeros(shape, dtype)]
    if header.dataset.get("SegmentationType") == "LABELMAP":
        for window, plane in zip(windows, stored, strict=True):
            layers[0][window] = np.where(plane == header.dataset.get("PixelPaddingValue"), 0, plane)
        return layers
    half = float(header.dataset.get("MaximumFractionalValue") or 1) / 2
    numbers = np.array([int(frame.values["ReferencedSegmentNumber"]) for frame in header.frames])
    for number in np.unique(numbers).tolist():
        masks = [(windows[n], stored[n] > half) for n in np.flatnonzero(numbers == number)]
        free = next((layer for layer in layers if not any(layer[at][mask].any() for at, mask in masks)), None)
        if free is None:
            check_voxel_count(header.path, [len(layers) + 1, *shape])
            layers.append(free := np.zeros(shape, dtype))
        for window, mask in masks:
            free[window][mask] = number
    return layers
