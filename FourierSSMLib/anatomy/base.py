"""What an anatomy must say about itself, and what it may leave as it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..core.cases import Landmarks, Structure
from ..core.errors import InputError
from ..correspondence.ends import ends_short
from ..correspondence.plan import SlicingPlan
from ..geometry.cuts import flat_faces, on_faces
from ..geometry.pose import Pose
from ..geometry.reference import Reference
from ..geometry.standard import StandardLabels
from ..geometry.volume import Volume
from ..shapes.template import Shape, Template
from .body_surface import add_indexed
from .measures import Cycle, Measures
from .size import size_columns, size_measures, surface_of, wide_at_edge
from .specimen import Specimen
from .surroundings import Surroundings, any_surroundings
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
    indexed_columns: ClassVar[tuple[str, ...]] = ()
    """The measures that are also given per body surface area, if the table has height and weight."""
    abbreviations: ClassVar[tuple[str, ...]] = ()
    """The words of its columns that a title writes in capitals."""
    plausible: ClassVar[Mapping[str, tuple[float, float]]] = {}
    """By column, the range that holds even severe disease. A value beyond it is called out."""
    lying_turn: ClassVar[tuple[float, float, float]] = (0, 0, 0)
    """The rotation vector, in radians, from a patient's axes to those of the frame as it usually lies in a scanner."""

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

    def frame_of(self, reference: Reference, template: Template, mean: np.ndarray, side: str | None) -> Pose:
        """The frame of one more case from its labels alone, given a model's `mean` (p, 3)."""
        [(pose, _)] = self.frames([reference], template.structures, [None], [side])
        return pose

    def cut_faces(self, labels: StandardLabels, template: Template, placed: np.ndarray) -> np.ndarray:
        """(3, 2): where labels end though the anatomy goes on. `placed` is the model's mean (p, 3), laid over them."""
        return ends_short(labels, template, placed)

    def surroundings(self, template: Template, points: np.ndarray, random: np.random.Generator) -> Surroundings:
        """What might lie round a shape's points (p, 3), for a simulated scan."""
        return any_surroundings(template, points, random)

    def looks_mirrored(self, landmarks: Landmarks, scan: Volume) -> bool:
        """Whether the scan's orientation says that these clicks are on a left-sided structure."""
        return False

    def misreadings(self, landmarks: Landmarks) -> list[tuple[Landmarks, str]]:
        """What a user who made a common slip would have meant, each with what to tell them."""
        return []

    def measure(self, template: Template, shape: Shape, labels: Volume) -> Measures:
        """The measures of tidy `labels`, in which n is the nth structure. `shape` is the model's points on them."""
        return self.examine(Specimen(template, StandardLabels.of(labels), shape.pose.mirrored, lambda: shape))

    def examine(self, specimen: Specimen) -> Measures:
        """The measures with their points in the scan, and with a doubt about each that is implausible."""
        measures, placement = self.measures_of(specimen), specimen.labels.placement
        points = {column: placement.to_world(own) for column, own in measures.points.items()}
        return replace(measures, points=points).checked(self.plausible)

    def measures_of(self, specimen: Specimen) -> Measures:
        """Every structure's size. An anatomy adds its own measures."""
        sizes = Measures()
        for structure in range(len(specimen.template.structures)):
            sizes |= self.size_of(specimen, structure)
        return sizes

    def size_of(self, specimen: Specimen, structure: int) -> Measures:
        """A long bone gets the size of what was segmented. Anything else gets none if much of it is missing."""
        name, mask = specimen.template.structures[structure].name, specimen.labels.mask(structure)
        if not mask.voxels.any():
            return Measures.missing(size_columns(specimen.template, structure), f"no {name} is segmented")
        cut = self.is_cut(specimen.template, structure)
        if not cut and self.is_truncated(specimen, structure):
            return Measures.missing(
                size_columns(specimen.template, structure), f"the scan does not cover the whole {name}"
            )
        surface = surface_of(mask)
        if cut:
            surface = surface.part(~on_faces(mask, surface.points, flat_faces(mask)))
        return size_measures(specimen, structure, surface)

    def is_truncated(self, specimen: Specimen, structure: int) -> bool:
        """Whether the scan ends where a structure is wide, and the model says that it goes on from there."""
        if not wide_at_edge(specimen, structure).any():
            return False
        try:
            return not specimen.matched().seen[specimen.template.members(structure)].all()
        except InputError:
            return True

    def is_cut(self, template: Template, structure: int) -> bool:
        """Whether a structure ends where the scan does, so that its size says as much about the scan as about it."""
        return bool(template.cut_cap[template.members(structure)].any())

    def cycle(self, frames: Sequence[Measures]) -> Cycle:
        """What the measures of a 4D scan's frames say together."""
        return Cycle()

    def add_subject_measures(self, rows: Sequence[MutableMapping[str, Any]]) -> None:  # noqa: B027
        """Give each row of a table its `subject_columns`, from the rows of its subject's other phases."""

    def add_derived(self, rows: Sequence[MutableMapping[str, Any]]) -> None:
        """Give each row, of one moment or of a cine, what follows from its own cells. It may be called again."""
        add_indexed(rows, self.indexed_columns)
