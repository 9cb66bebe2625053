"""From a stack of frames to evenly spaced volumes."""

import logging
from itertools import pairwise
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...geometry.volume import Volume
from ..inputs import check_voxel_count
from ..scan_record import Scan
from .headers import Frame
from .pixels import planes_of
from .series import Stack
from .stack import WIDEST_GAP_SLICES, gaps_in_slices, heights_of, same_grid, split_where

PLANNED_GAP_SLICES, PLANNED_GAP_MM = 12, 60.0
"""A gap wider than either was left on purpose, as between hip and knee. A narrower one means lost files."""
FEWEST_BLOCK_SLICES = 3
"""Fewer are strays, such as the picture that timed a bolus."""

log = logging.getLogger("FourierSSMLib")


def assembled(path: Path, stack: Stack) -> list[Volume]:
    """One volume per time point."""
    if stack.incomplete or len({len(place) for place in stack.places}) > 1:
        raise InputError(f"{path}: some slice positions have more images than others; the series is incomplete")
    check_voxel_count(path, [*stack.frames[0].header.shape, len(stack.frames)])
    if stack.retaken:
        log.warning("%s: some slices were taken more than once; using the last of each", path)
    times = [list(slices) for slices in zip(*stack.places, strict=True)]
    blocks = _blocks(path, times[0], is_cine=len(times) > 1)
    planes = dict(zip(stack.frames, planes_of(stack.frames), strict=True))
    if len(blocks) == 1 and len(blocks[0]) == len(times[0]):
        return [_volume(path, slices, planes) for slices in times]
    volumes = sorted((_volume(path, block, planes) for block in blocks), key=lambda v: -len(v.voxels) * v.spacing[0])
    return [Scan(volumes[0].voxels, volumes[0].affine, str(path), tuple(volumes[1:]))]


def _blocks(path: Path, slices: list[Frame], is_cine: bool) -> list[list[Frame]]:
    """The stretches of a stack that were scanned."""
    gaps, widths = np.diff(heights_of(slices)), gaps_in_slices(slices)
    wide = widths > WIDEST_GAP_SLICES
    new_grid = np.array([not same_grid(*pair) for pair in pairwise(slices)], bool)
    planned = new_grid | (wide & ((widths > PLANNED_GAP_SLICES) | (gaps > PLANNED_GAP_MM)))
    if not (wide | planned).any():
        return [slices]
    blocks = [block for block in split_where(slices, planned) if len(block) >= FEWEST_BLOCK_SLICES]
    if (lost := (wide | planned) & (~planned | is_cine | (not blocks))).any():
        after = slices[lost.argmax()].header.path.name
        raise InputError(f"{path}: {gaps[lost.argmax()]:.3g} mm of slices are missing after {after}")
    log.warning("%s: has a gap of %.3g mm; only the block that shows the anatomy is used", path, gaps[planned].max())
    return blocks


def _volume(path: Path, slices: list[Frame], planes: dict[Frame, np.ndarray]) -> Volume:
    """From slices in order. Missing ones are interpolated from their neighbours."""
    first, given = slices[0], [planes.pop(frame) for frame in slices]
    if len(slices) == 1:
        return Volume(given[0][None], first.affine(first.step_mm * first.normal))
    heights = heights_of(slices) - first.origin @ first.normal
    gaps = np.diff(heights)
    steps = _step_count(gaps)
    step, places = (slices[-1].origin - first.origin) / steps, heights / heights[-1] * steps
    drift = np.array([frame.origin for frame in slices]) - first.origin - places[:, None] * step
    if np.linalg.norm(drift, axis=1).max() > first.pixel_mm:
        raise InputError(f"{path}: its DICOM slices are shifted against each other and form no single stack")
    if steps >= len(slices):
        check_voxel_count(path, [steps + 1, *given[0].shape])
        log.warning("%s: interpolated %d missing slices", path, steps + 1 - len(slices))
    voxels = np.empty((steps + 1, *given[0].shape), np.result_type(*{plane.dtype for plane in given}))
    # Rounding leaves an evenly spaced slice exactly as it is.
    for index, place in enumerate(np.interp(np.arange(steps + 1), places, np.arange(len(slices))).round(1)):
        below, share = int(place), place % 1
        voxels[index] = (1 - share) * given[below] + share * given[below + 1] if share else given[below]
    return Volume(voxels, first.affine(step))


def _step_count(gaps: np.ndarray) -> int:
    """The steps are as fine as the closest slices, within reason."""
    return int(np.round(gaps / max(gaps.min(), np.median(gaps) / WIDEST_GAP_SLICES)).sum())
