"""A trained model: what users save, share and segment with."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.settings import SEARCHES
from ..files.landmarks import check_landmarks_in_scan, landmarks_name, read_landmarks
from ..files.scans import read_scan
from ..search.protocol import Search
from ..shapes.modes import check_modes, mode_count
from ..shapes.template import Shape
from ..shapes.training_set import LabelledCase
from .checking import check_model
from .result import Result
from .schema import MODEL_FILE
from .segmenting import Request
from .shaping import matched_shape
from .trained import TrainedModel

log = logging.getLogger("FourierSSMLib")


class Model(TrainedModel):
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
        check_modes(modes)
        if side not in (None, "left", "right"):
            raise InputError(f"side: {side!r} is neither left nor right.")
        chosen = None if search is None else self._search_named(search)
        scan, clicks = read_scan(image, series), None
        if landmarks is not None and self.landmarks:
            clicks = read_landmarks(landmarks, list(self.landmarks))
            check_landmarks_in_scan(clicks, scan.block_at(np.array(list(clicks.values()))), landmarks_name(landmarks))
        elif landmarks is not None:
            log.warning("This model was built without landmarks, so it finds the anatomy by itself.")
        if not isinstance(other_images, list | tuple):
            other_images = [other_images]
        others = tuple(read_scan(other) for other in other_images if chosen and chosen.reads_other_scans)
        space = self.space if modes is None else self.space.truncate(mode_count(self.space.variances, modes))
        side = side if self.sided else None
        result = Request(self, scan, others, clicks, side, chosen, space, final_pass).run()
        return result if corrections is None else result.corrected(corrections)

    def _search_named(self, name: str) -> Search:
        if name not in SEARCHES:
            raise InputError(f"search: {name!r} is not one of {', '.join(SEARCHES)}.")
        if name not in self.searches:
            raise InputError(f"search: this model has no {name} search; build it from at least two cases with scans.")
        return self.searches[name]

    def shape_of(self, labelled: LabelledCase) -> Shape:
        """An existing segmentation as points that correspond to this model's."""
        return matched_shape(self.template, self.pca.mean, self.settings, self.landmarks, labelled)

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """An unedited model at `path` is replaced; any other file only with `overwrite`."""
        if not overwrite:
            MODEL_FILE.refuse_replacing(path)
        MODEL_FILE.write(path, self)


def load(path: str | Path) -> Model:
    """Open a model file. It holds only numbers and text, so opening one runs no code."""
    model = Model(**vars(MODEL_FILE.read(path)))
    check_model(model, path)
    return model
