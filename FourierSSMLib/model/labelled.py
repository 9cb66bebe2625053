"""Labelled cases, read and checked for training."""

import logging
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from threading import Semaphore
from typing import Any, TypeVar

import numpy as np

from ..anatomy import ANATOMIES, DEFAULT_ANATOMY, anatomy_named
from ..core.cases import Case, Landmarks, Structure
from ..core.errors import InputError
from ..core.parallel import in_threads
from ..core.progress import Progress, silent
from ..files.cases import CaseSource, inspect_cases
from ..files.drafts import is_unchecked_draft
from ..files.landmarks import check_landmarks_in_scan, read_landmarks, read_points
from ..files.scans import read_scan
from ..files.segmentations import filling, read_reference
from ..files.structures import Wanted, choose_structures
from ..geometry.reference import Reference
from ..geometry.volume import Volume
from ..shapes.training_set import LabelledCase, TrainingSet

SCAN_MARGIN_MM = 120.0
MOST_SCANS_OPEN = 2
"""However many cores there are: a whole-body CT takes over a gigabyte until it is cropped."""
IMPOSSIBLE_SIZE_RATIO = 1.8
"""In width, against the median case. That is six times the volume: beyond any difference between adults."""
IMPOSSIBLE_DEVIATIONS, TELLING_CASES = 12, 5
"""Where sizes vary much, it is also so many median deviations, if there are enough cases to tell."""

T = TypeVar("T")

# For the whole process, since callers may each read a few cases in threads of their own.
ROOM_FOR_SCANS = Semaphore(MOST_SCANS_OPEN)


def read_training_set(
    cases: CaseSource,
    structures: Wanted | Sequence[Structure] | None = None,
    anatomy: str | None = None,
    progress: Progress = silent,
    images: bool = True,
) -> TrainingSet:
    """Read every row, and raise one error with a line for each problem in any of them.

    `structures` says which to choose, or is a model's own.
    Without `anatomy`, it is the one whose landmarks the cases name, else generic. Without `images`, no scan is opened.
    """
    listed, problems = inspect_cases(cases)
    listed = list(map(_without_unchecked_draft, listed))
    unlabelled = tuple(case for case in listed if case.images and not case.segmentation)
    rows = [case for case in listed if case.segmentation or not case.images]
    if not rows:
        raise InputError("No case has a segmentation. Label one scan; the others are then learned from as they are.")
    anatomy = anatomy or anatomy_of(rows)
    names = list(anatomy_named(anatomy).hints) or _usual_landmarks(rows)
    segmentations = [case.segmentation for case in rows if case.segmentation]
    if structures is None or isinstance(structures, Mapping):
        structures = _attempt(problems, choose_structures, segmentations, structures) or ()
    chosen = tuple(structures)
    if not all(isinstance(structure, Structure) for structure in chosen):
        raise InputError("structures must map names to label values or segment names, as in {'femur': 2}")

    def read(case: Case) -> tuple[LabelledCase | None, list[str]]:
        faults: list[str] = []
        with ROOM_FOR_SCANS if images and case.images else nullcontext():
            return _read_case(case, chosen, names, images, faults), faults

    outcomes = in_threads(read, rows, "Reading cases", progress)
    training = TrainingSet(anatomy, chosen, tuple(case for case, _ in outcomes if case), unlabelled)
    problems += [fault for _, faults in outcomes for fault in faults] + _too_incomplete(training)
    problems += _impossible_sizes(training.only(training.complete).cases)
    if problems:
        raise InputError("\n".join(dict.fromkeys(problems)))
    return training


def _without_unchecked_draft(case: Case) -> Case:
    if not (case.images and case.segmentation and is_unchecked_draft(Path(case.segmentation))):
        return case
    logging.getLogger("FourierSSMLib").warning(
        "The draft of %s is neither corrected nor accepted, so its scan counts as unlabelled.", case.id
    )
    return replace(case, segmentation=None)


def _attempt(problems: list[str], step: Callable[..., T], *arguments: Any) -> T | None:
    try:
        return step(*arguments)
    except InputError as error:
        problems.append(str(error))
        return None


def anatomy_of(cases: Sequence[Case]) -> str:
    for path in (case.landmarks for case in cases if case.landmarks):
        with suppress(InputError):
            labels = {label.strip().lower() for label, _ in read_points(path)}
            if named := [name for name in ANATOMIES if set() < anatomy_named(name).hints.keys() <= labels]:
                return named[0]
    return DEFAULT_ANATOMY


def _usual_landmarks(cases: Sequence[Case]) -> list[str]:
    """The names in the commonest kind of landmarks file, in the order of the first such file."""
    found = [
        list(points) for case in cases if case.landmarks and (points := _attempt([], read_landmarks, case.landmarks))
    ]
    kinds = Counter(map(frozenset, found))
    return max(found, key=lambda names: (kinds[frozenset(names)], -len(names)), default=[])


def _read_case(
    case: Case, structures: Sequence[Structure], names: Sequence[str], images: bool, problems: list[str]
) -> LabelledCase | None:
    """Each of a case's files is checked even if another has failed."""
    series = [case.covariates.get("series")] + [None] * len(case.images)
    scans = [_attempt(problems, read_scan, *pair) for pair in zip(case.images if images else (), series, strict=False)]
    scan = scans[0] if scans else None
    landmarks = _attempt(problems, read_landmarks, case.landmarks, names) if case.landmarks else None
    if landmarks and scan:
        _attempt(
            problems,
            check_landmarks_in_scan,
            landmarks,
            scan.block_at(np.array([*landmarks.values()])),
            str(case.landmarks),
        )
    # Without structures, it has been said already what is wrong with the segmentations.
    reference = _attempt(problems, _whole_reference, case, structures, scan) if structures else None
    if reference is None or problems:
        return None
    labels = reference.labels
    if landmarks and _strays(landmarks, labels):
        problems.append(f"{case.landmarks}: the landmarks lie nowhere near the labels of {case.segmentation}")
    blocks = [scan.block_at(filling(labels)) for scan in scans if scan]
    near = tuple(neighbourhood(block, labels) for block in blocks)
    for path, part in zip(case.images, near, strict=False):
        if not part.voxels.size:
            problems.append(f"{path}: lies nowhere near the labels of {case.segmentation}")
    return LabelledCase(case, reference, landmarks, near)


def neighbourhood(scan: Volume, labels: Volume) -> Volume:
    """All of a scan that training needs, as a copy, which lets go of the rest."""
    part = scan.cropped(scan.window(labels.corners, SCAN_MARGIN_MM))
    return part.with_voxels(part.voxels.copy())


def _whole_reference(case: Case, structures: Sequence[Structure], scan: Volume | None) -> Reference:
    if case.segmentation is None:
        raise InputError(f"case {case.id!r}: has no segmentation")
    reference = read_reference(case.segmentation, structures, scan, case.side)
    if not reference.labels.voxels.any():
        names = ", ".join(structure.name for structure in structures)
        raise InputError(f"{case.segmentation}: has no {names}; --structure chooses what is modelled")
    return reference


def _too_incomplete(training: TrainingSet) -> list[str]:
    """Cases may lack a structure, as long as another shows how they all lie together."""
    if training.complete:
        return []
    return [
        f"{case.segmentation}: has no {names}, and no case has every structure; --structure chooses what is modelled"
        for case, names in training.lacks()
    ]


def _strays(landmarks: Landmarks, labels: Volume) -> bool:
    """A landmark may mark a neighbour, but the nearest of them lies within the labels' own length."""
    points = filling(labels)
    gaps = np.linalg.norm(np.array(list(landmarks.values())) - points.mean(0), axis=1)
    return bool(gaps.min() > np.linalg.norm(np.ptp(points, axis=0)))


def _impossible_sizes(cases: Sequence[LabelledCase]) -> list[str]:
    """Length says little, as bones are cut anywhere, so this compares the two shorter principal axes."""
    if len(cases) < 3:
        return []
    widths = np.array([_widths(case.reference.labels) for case in cases])
    ratios = widths / np.median(widths, 0)
    spread = np.median(abs(np.log(ratios)), 0) if len(cases) >= TELLING_CASES else 0
    excess = abs(np.log(ratios)) - np.maximum(np.log(IMPOSSIBLE_SIZE_RATIO), IMPOSSIBLE_DEVIATIONS * spread)
    worst = ratios[np.arange(len(cases)), excess.argmax(1)]
    return [
        f"{case.case.segmentation}: is {ratio:.2g} times as wide as the other cases, an impossible size; "
        "check its voxel spacing, units and labels"
        for case, ratio, over in zip(cases, worst, excess.max(1), strict=True)
        if over > 0
    ]


def _widths(labels: Volume) -> np.ndarray:
    within_voxel = labels.affine[:3, :3] @ labels.affine[:3, :3].T / 12
    return np.sqrt(np.linalg.eigvalsh(np.cov(filling(labels).T, bias=True) + within_voxel)[:2])
