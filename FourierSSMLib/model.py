"""A trained model: what users save, share and segment with."""

import logging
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
from .errors import InputError
from .files.archive import read_archive, write_archive
from .files.landmarks import check_landmarks_in_scan, landmarks_name, read_landmarks
from .files.scans import read_scan, scan_name
from .fit.nmi import MeanProfiles
from .fit.review import Calibration
from .fit.search import LearnedSearch
from .result import Result
from .segmenting import Request
from .settings import SEARCHES, Settings
from .shapes.modes import check_modes, mode_count
from .shapes.space import ShapeSpace
from .shapes.template import Shape, Template

if TYPE_CHECKING:
    from .labelled import LabelledCase

log = logging.getLogger("FourierSSMLib")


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
        further scans of the same moment; only nmi reads them.
        Without `final_pass` the result stays within the shape space.
        """
        self._check_options(side, search, modes)
        scan, clicks = read_scan(image, series), None
        if landmarks is not None and self.landmarks:
            clicks = read_landmarks(landmarks, list(self.landmarks))
            check_landmarks_in_scan(clicks, scan, landmarks_name(landmarks))
        elif landmarks is not None:
            log.warning("This model was built without landmarks, so it finds the anatomy by itself.")
        if not isinstance(other_images, list | tuple):
            other_images = [other_images]
        others = tuple(read_scan(other) for other in other_images if search == "nmi")
        space = self.space if modes is None else self.space.truncate(mode_count(self.space.variances, modes))
        side = side if self.sided else None
        result = Request(self, scan_name(image), scan, others, clicks, side, search, space, final_pass).run()
        return result if corrections is None else result.corrected(corrections)

    @property
    def searches(self) -> list[str]:
        available = {"learned": self.learned, "snake": True, "nmi": self.profiles}
        return [name for name in SEARCHES if available[name]]

    def _check_options(self, side: str | None, search: str | None, modes: int | float | str | None) -> None:
        check_modes(modes)
        if side not in (None, "left", "right"):
            raise InputError(f"side: {side!r} is neither left nor right.")
        if search not in (None, *SEARCHES):
            raise InputError(f"search: {search!r} is not one of {', '.join(SEARCHES)}.")
        if search not in (None, *self.searches):
            raise InputError(f"search: this model has no {search} search; build it from at least two cases with scans.")

    def shape_of(self, labelled: "LabelledCase") -> Shape:
        """An existing segmentation as points that correspond to this model's."""
        from .correspondence import match

        return match(self.template, self.plain.mean, self.settings, self.landmarks, labelled)

    def describe(self) -> dict[str, str]:
        contours = self.template.contours
        stack = f"{len(contours)} contours of {self.template.descriptors} descriptors, " if contours.size else ""
        simulated = "; learned from simulated CT" if self.learned and self.learned.simulated else ""
        return {
            "Anatomy": self.anatomy.name,
            "Structures": ", ".join(f"{one.name} ({one.value})" for one in self.structures),
            "Training cases": f"{self.case_count}, of which {self.image_count} had a scan",
            "Correspondence": f"{self.settings.correspondence}: {stack}{len(self.template.owner)} points",
            "Modes": f"{self.space.rank} (enlargement: {self.settings.enlarge}); {self.plain.rank} in the plain model",
            "Searches": ", ".join(self.searches) + simulated,
            **({f"Landmark {name}": hint for name, hint in self.hints.items()} or {"Landmarks": "none"}),
        }

    def save(self, path: str | Path) -> None:
        write_archive(path, self)


def load(path: str | Path) -> Model:
    """Open a model file. It holds only numbers and text, so opening one runs no code."""
    return read_archive(path, Model)
