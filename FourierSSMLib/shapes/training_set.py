"""Labelled cases whose files have been read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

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

    def lacking(self, structures: int) -> list[int]:
        """Which of so many structures its labels do not hold."""
        return [number for number in range(structures) if not (self.reference.labels.voxels == number + 1).any()]


@dataclass(frozen=True)
class TrainingSet:
    anatomy: str
    structures: tuple[Structure, ...]
    cases: tuple[LabelledCase, ...]
    unlabelled: tuple[Case, ...] = ()
    """Rows with a scan and no segmentation. Their files have not been opened."""

    @cached_property
    def complete(self) -> list[int]:
        """The numbers of the cases that have every structure."""
        return [number for number, case in enumerate(self.cases) if not case.lacking(len(self.structures))]

    @property
    def subjects(self) -> list[str]:
        return [labelled.case.subject or labelled.case.id for labelled in self.cases]

    def lacks(self) -> Iterator[tuple[Case, str]]:
        """Each of the other cases, with the names of what it lacks."""
        for labelled in self.cases:
            if lacking := labelled.lacking(len(self.structures)):
                yield labelled.case, ", ".join(self.structures[one].name for one in lacking)

    def only(self, numbers: Sequence[int]) -> "TrainingSet":
        return replace(self, cases=tuple(self.cases[number] for number in numbers))

    def blind_to(self, numbers: Sequence[int]) -> "TrainingSet":
        """Without any unlabelled scan of these cases' subjects, nor their own scans listed again."""
        hidden = [self.cases[number].case for number in numbers]
        subjects = {case.subject or case.id for case in hidden}
        files = {image.resolve() for case in hidden for image in case.images}
        unlabelled = (
            case
            for case in self.unlabelled
            if (case.subject or case.id) not in subjects and files.isdisjoint(image.resolve() for image in case.images)
        )
        return replace(self, unlabelled=tuple(unlabelled))
