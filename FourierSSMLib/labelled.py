"""Labelled cases, read and checked for training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .cases import Case, Landmarks, Reference, Structure
from .files.cases import read_cases
from .files.landmarks import read_landmarks
from .files.scans import read_scan
from .files.segmentations import choose_structures, read_reference
from .geometry.volume import Volume
from .progress import Progress, counted, silent


@dataclass(frozen=True)
class LabelledCase:
    case: Case
    reference: Reference
    landmarks: Landmarks | None
    scans: tuple[Volume, ...]


@dataclass(frozen=True)
class TrainingSet:
    anatomy: str
    structures: tuple[Structure, ...]
    cases: tuple[LabelledCase, ...]


def read_training_set(
    cases: str | Path | Sequence[Case],
    structures: Mapping[str, int | str | Sequence[int | str]] | None = None,
    anatomy: str | None = None,
    progress: Progress = silent,
    images: bool = True,
) -> TrainingSet:
    rows = read_cases(cases)
    chosen = choose_structures([case.segmentation for case in rows], structures)
    labelled = []
    for case in counted(rows, "Reading cases", len(rows), progress):
        reference = read_reference(case.segmentation, chosen)
        scans = [read_scan(path) for path in case.images if images]
        scans = [scan.cropped(scan.window(reference.labels.corners, 120)) for scan in scans]
        labelled.append(LabelledCase(case, reference, case.landmarks and read_landmarks(case.landmarks), tuple(scans)))
    names = set(labelled[0].landmarks or ())
    guess = "distal-femur" if "medial" in names else "heart" if "apex" in names else "generic"
    return TrainingSet(anatomy or guess, chosen, tuple(labelled))
