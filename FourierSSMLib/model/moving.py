"""Several frames of one anatomy, fitted as one that moves: a cine, or a subject's two phases."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from ..core.errors import InputError
from ..core.parallel import in_threads, one_blas_thread
from ..core.progress import Progress, silent
from ..files.landmarks import read_points
from ..search.beat import UPPER, apices, bases, narrowing
from ..search.learned.fitting import Fit
from ..search.long_axis import viewed_ends
from .result import Result
from .segmenting import Placement, Request

FEWEST_CINE_FRAMES = 8
"""With so many, neighbouring frames look alike, and a base is followed through the thickness of a slice."""
SURE_RECOGNITION = 0.5
"""With less in the first frame, the anatomy is also sought in the frame that differs most from it."""
CARRIED_SHARE = 0.16
"""Of the cycle: a correction fades out over so much to either side of its frame."""


@dataclass(frozen=True)
class End:
    """A structure ends on this slice. Slices and frames are counted from 1."""

    structure: str
    slice: int
    frame: int = 1


def run_together(requests: Sequence[Request], progress: Progress = silent) -> list[Result]:
    """Frames on one grid. Those without clicks of their own start where the anatomy was found in another."""
    with one_blas_thread():
        leader = _leader(requests)
    start = replace(leader.attempt.start, pose=leader.attempt.fit.pose)

    def placed(request: Request) -> Placement:
        if request is leader.request:
            return leader
        return request.placed() if request.is_clicked else replace(request, search=leader.search).placed(start=start)

    placements = in_threads(placed, requests)
    if len(requests) >= FEWEST_CINE_FRAMES:
        placements = _steadied(placements)
    return in_threads(Placement.finished, placements, "Frames", progress)


def _leader(requests: Sequence[Request]) -> Placement:
    first = next((request for request in requests if request.is_clicked), requests[0]).placed()
    if first.request.is_clicked or first.recognition >= SURE_RECOGNITION:
        return first
    grey = requests[0].given.voxels.astype(np.float32)
    other = max(requests[1:], key=lambda request: abs(request.given.voxels - grey).sum()).placed()
    return max(first, other, key=lambda placement: placement.recognition)


def _steadied(placements: Sequence[Placement]) -> list[Placement]:
    """Each coarse fit becomes the median of itself and its neighbours, so that one frame cannot go its own way."""
    fits = [placement.attempt.fit for placement in placements]
    points = ndimage.median_filter([fit.pose.to_world(fit.points) for fit in fits], 3, mode="wrap", axes=0)
    return [
        placement
        if placement.request.clicks
        else replace(placement, attempt=replace(placement.attempt, fit=Fit(fit.pose.to_frame(own), fit.pose)))
        for placement, fit, own in zip(placements, fits, points, strict=True)
    ]


def with_common_ends(results: Sequence[Result], requests: Sequence[Request], told: Sequence[End] = ()) -> list[Result]:
    """With the ends that all frames, their long-axis views and the user give together."""
    for end in told:
        _check_frame(end.frame, len(results))
    is_stack = all(result.ends for result in results)
    is_joint = is_stack and (len(results) > 1 or bool(requests[0].views))
    results = _with_common_bases(results, requests, told) if is_joint else list(results)
    for end in told:
        is_followed = is_stack and results[end.frame - 1].end_face(end.structure, end.slice)[1] == UPPER
        for frame in [end.frame - 1] if is_followed else _neighbours(end.frame - 1, len(results)):
            results[frame] = results[frame].ended(end.structure, end.slice)
    return results


def _with_common_bases(results: Sequence[Result], requests: Sequence[Request], told: Sequence[End]) -> list[Result]:
    template, pose, is_cine = results[0].model.template, results[0].stack_pose, len(results) >= FEWEST_CINE_FRAMES
    if any(result.stack_pose.axes[2] @ pose.axes[2] < 0 for result in results):
        return list(results)  # their clicks disagree about which end is the base
    # Each frame has its own pose, so its heights are put into the first one's terms.
    shifts = [float(pose.to_frame(result.stack_pose.origin)[2]) for result in results]
    evidence = [
        replace(result.ends, heights=result.ends.heights + shift)
        for result, shift in zip(results, shifts, strict=True)
        if result.ends
    ]
    faces = {}
    for end in told:
        structure, side, face = results[end.frame - 1].end_face(end.structure, end.slice)
        if side == UPPER:
            faces[end.frame - 1, structure] = face + shifts[end.frame - 1]
    widest, labels = max(evidence, key=lambda one: len(one.heights)), [result.indexed for result in results]
    viewed = in_threads(lambda n: viewed_ends(requests[n].views, labels[n], template, pose), range(len(labels)))
    narrowed = narrowing(labels, template, results[0].stack_axis)
    means, decided = bases(evidence, widest.faces, narrowed, viewed, faces, template.outermost_first[0])
    filled = widest.blunt & (np.arange(2) == UPPER)

    def ended(frame: int) -> Result:
        if requests[frame].clicks and not is_cine:
            return results[frame]
        ends = np.c_[apices(widest, viewed[frame]), (means if is_cine else decided)[frame]]
        return results[frame].with_ends(ends - shifts[frame], filled)

    return in_threads(ended, range(len(results)))


def with_corrections(results: Sequence[Result], corrections: Mapping[int, Any]) -> list[Result]:
    """Each frame's correction points, counted from 1, also go to its neighbours, moving with the surface."""
    carried: dict[int, list[np.ndarray]] = {}
    for number, source in corrections.items():
        _check_frame(number, len(results))
        own, clicks = results[number - 1], np.reshape([place for _, place in read_points(source)], (-1, 3))
        nearest = KDTree(own.fitted_points).query(clicks)[1]
        for frame, weight in _neighbours(number - 1, len(results)).items():
            before, after = own.fitted_points[nearest], results[frame].fitted_points[nearest]
            index = own.scan.to_index(after + weight * (clicks - before)).clip(0, np.subtract(own.scan.voxels.shape, 1))
            if (axis := own.scan.thick_axis) is not None:
                index[:, axis] = own.scan.to_index(clicks)[:, axis]
            carried.setdefault(frame, []).append(own.scan.to_world(index))
    return [
        result.corrected(corrections[frame + 1] if frame + 1 in corrections else np.vstack(carried[frame]))
        if frame in carried
        else result
        for frame, result in enumerate(results)
    ]


def _neighbours(frame: int, count: int) -> dict[int, float]:
    """The frames that a change to one reaches, itself included, each with its weight."""
    reach = max(2, round(CARRIED_SHARE * count)) if count >= FEWEST_CINE_FRAMES else 1
    return {(frame + away) % count: float(np.cos(np.pi / 2 * away / reach) ** 2) for away in range(1 - reach, reach)}


def _check_frame(number: int, count: int) -> None:
    if not 1 <= number <= count:
        raise InputError(f"There is no frame {number}: the scan has {count}.")
