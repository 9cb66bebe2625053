"""Labelled cases whose files have been read."""

from dataclasses import dataclass

from ..core.cases import Case, Landmarks, Structure
from ..geometry.reference import Reference
from ..geometry.volume import Volume


@dataclass(frozen=True)
class LabelledCase:
    case: Case
    reference: Reference
    landmarks: Landmarks | None
    scans: tuple[Volume, ...]
    """The case's images, cropped to the neighbourhood of its labels."""


@dataclass(frozen=True)
class TrainingSet:
    anatomy: str
    structures: tuple[Structure, ...]
    cases: tuple[LabelledCase, ...]
