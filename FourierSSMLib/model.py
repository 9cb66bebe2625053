"""A trained model: what users save, share and segment with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .anatomy import anatomy_named
from .anatomy.base import Anatomy
from .appearance.places import Places
from .cases import Landmarks, Structure
from .files.archive import read_archive, write_archive
from .fit.nmi import MeanProfiles
from .fit.review import Calibration
from .fit.search import LearnedSearch
from .result import Result
from .segmenting import segment
from .settings import Settings
from .shapes.space import ShapeSpace
from .shapes.template import Shape, Template

if TYPE_CHECKING:
    from .labelled import LabelledCase


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    settings: Settings
    template: Template
    plain: ShapeSpace
    """Standard PCA of the training shapes: the measure of what is normal."""
    space: ShapeSpace
    """The enlarged space that fits use."""
    landmarks: Landmarks
    """The training cases' mean landmarks in the frame, in their documented order."""
    coverage: np.ndarray
    """(p,) the share of the training cases that showed each point."""
    case_count: int
    image_count: int
    sided: bool
    """Whether there is a left and a right one."""
    learned: LearnedSearch | None
    calibration: Calibration | None
    profiles: MeanProfiles | None

    def __repr__(self) -> str:
        return f"<Model: {', '.join(one.name for one in self.structures)}; {self.case_count} cases>"

    @property
    def structures(self) -> tuple[Structure, ...]:
        return self.template.structures

    @property
    def anatomy(self) -> Anatomy:
        return anatomy_named(str(self.settings.anatomy))

    @property
    def hints(self) -> dict[str, str]:
        """The landmarks in their documented order, each with where to click."""
        return {name: self.anatomy.hints.get(name, f"Where {name} is in the training cases") for name in self.landmarks}

    @cached_property
    def places(self) -> Places:
        return Places(self.template, self.space.mean)

    def segment(
        self,
        image: Any,
        landmarks: Any = None,
        *,
        side: str | None = None,
        search: str | None = None,
        corrections: Any = None,
        other_images: Sequence[Any] = (),
        series: str | None = None,
        modes: int | float | str | None = None,
        final_pass: bool = True,
    ) -> Result:
        """Segment one scan: a file, a DICOM folder or a SimpleITK image.

        `landmarks` and `corrections` are markups files, mappings from names to LPS positions, or (n, 3) arrays.
        With no landmarks the model finds the anatomy itself. `search` is learned, snake or nmi; `other_images` are
        further scans of the same moment, for nmi. Without `final_pass` the result stays within the shape space.
        """
        result = segment(self, image, landmarks, side, search, other_images, series, modes, final_pass)
        return result if corrections is None else result.corrected(corrections)

    def shape_of(self, labelled: "LabelledCase") -> Shape:
        """An existing segmentation as points that correspond to this model's."""
        from .correspondence import match

        return match(self.template, self.plain.mean, self.settings, self.landmarks, labelled)

    def describe(self) -> dict[str, str]:
        contours = self.template.contours
        stack = f"{len(contours)} contours of {self.template.descriptors} descriptors, " if contours.size else ""
        simulated = " (trained on simulated CT)" if self.learned and self.learned.simulated else ""
        searches = [f"learned{simulated}"] * bool(self.learned) + ["snake"] + ["nmi"] * bool(self.profiles)
        return {
            "Anatomy": self.anatomy.name,
            "Structures": ", ".join(f"{one.name} ({one.value})" for one in self.structures),
            "Training cases": f"{self.case_count}, of which {self.image_count} had a scan",
            "Correspondence": f"{self.settings.correspondence}: {stack}{len(self.template.owner)} points",
            "Modes": f"{self.space.rank} (enlargement: {self.settings.enlarge}); {self.plain.rank} in the plain model",
            "Searches": ", ".join(searches),
            **({f"Landmark {name}": hint for name, hint in self.hints.items()} or {"Landmarks": "none"}),
        }

    def save(self, path: str | Path) -> None:
        write_archive(path, self)


def load(path: str | Path) -> Model:
    """Open a model file. It holds only numbers and text, so opening one runs no code."""
    return read_archive(path, Model)
