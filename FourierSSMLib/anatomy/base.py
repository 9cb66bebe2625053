"""What an anatomy must say about itself, and what it may leave as it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, ClassVar

import numpy as np

from ..core.cases import Landmarks, Structure
from ..correspondence.plan import SlicingPlan
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..geometry.volume import Volume
from ..shapes.template import Shape, Template
from ..shapes.training_set import LabelledCase
from .measures import Cycle, Measures
from .size import size_measures
from .views import Camera, MeasureChart, X, Y, Z


class Anatomy(ABC):
    name: ClassVar[str]
    hints: ClassVar[Mapping[str, str]] = {}
    """Its landmarks in their documented order, each with where to click. Empty if the user names them."""
    sided: ClassVar[bool] = False
    """Whether there is always a left and a right one, so that a side must be found when none is given."""
    plan: ClassVar[type[SlicingPlan]] = SlicingPlan
    cameras: ClassVar[tuple[Camera, ...]] = (
        Camera("from -y", -Y, Z),
        Camera("from +x", X, Z),
        Camera("from +y", Y, Z),
        Camera("from -x", -X, Z),
        Camera("from -z", -Z, -Y),
    )
    """The most telling first."""
    charts: ClassVar[tuple[MeasureChart, ...]] = ()
    subject_columns: ClassVar[tuple[str, ...]] = ()
    """The measures that belong to a subject's whole cycle, not to one row."""
    abbreviations: ClassVar[tuple[str, ...]] = ()
    """The words of its columns that a title writes in capitals."""

    @abstractmethod
    def frames(
        self,
        references: Sequence[Reference],
        structures: Sequence[Structure],
        landmarks: Sequence[Landmarks | None],
        sides: Sequence[str | None],
    ) -> list[tuple[Pose, Landmarks]]:
        """Each labelled case's canonical frame, and its landmarks in LPS: the user's, or else found from the labels."""

    @abstractmethod
    def place(self, landmarks: Landmarks, usual: Landmarks, scan: Volume, mirrored: bool) -> Pose:
        """The frame in a new scan, from clicks. `usual` holds the training set's mean landmarks in the frame."""

    def frame_of(self, labelled: LabelledCase, template: Template, mean: np.ndarray, usual: Landmarks) -> Pose:
        """The frame of one more labelled case, given a model's `mean` (p, 3) and landmarks."""
        [(pose, _)] = self.frames([labelled.reference], template.structures, [labelled.landmarks], [labelled.case.side])
        return pose

    def looks_mirrored(self, landmarks: Landmarks, scan: Volume) -> bool:
        """Whether the scan's orientation says that these clicks are on a left-sided structure."""
        return False

    def misreadings(self, landmarks: Landmarks) -> list[tuple[Landmarks, str]]:
        """What a user who made a common slip would have meant, each with what to tell them."""
        return []

    def measure(self, template: Template, shape: Shape, labels: Volume) -> Measures:
        """Every structure's size, then the anatomy's own measures. In `labels`, n is the nth structure."""
        sizes = Measures()
        for structure in range(len(template.structures)):
            sizes |= size_measures(template, shape, labels, structure, self.is_cut(template, structure))
        return sizes

    def is_cut(self, template: Template, structure: int) -> bool:
        """Whether a structure ends where the scan does, so that its size says as much about the scan as about it."""
        return bool(template.cut_cap[template.members(structure)].any())

    def cycle(self, frames: Sequence[Measures]) -> Cycle:
        """What the measures of a 4D scan's frames say together."""
        return Cycle()

    def add_subject_measures(self, rows: Sequence[MutableMapping[str, Any]]) -> None:  # noqa: B027
        """Give each row of a table its `subject_columns`, from the rows of its subject's other phases."""
