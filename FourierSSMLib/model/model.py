"""A trained model: what users save, share and segment with."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..core.settings import SEARCHES
from ..files.landmarks import check_landmarks_in_scan, landmarks_name, read_landmarks, read_points
from ..files.scan_record import Scan
from ..files.scans import read_frames, read_scan
from ..search.pointing import Pointer
from ..search.protocol import Search
from ..shapes.modes import check_modes, mode_count
from ..shapes.template import Shape
from ..shapes.training_set import LabelledCase
from .checking import check_model
from .moving import End, run_together, with_common_ends, with_corrections
from .result import Result
from .schema import MODEL_FILE
from .segmenting import Request
from .shaping import matched_shape
from .starters import model_path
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
        With no landmarks the model finds the anatomy itself. In their place, one point within a structure, named
        after it, says where to look. `search` is learned, snake or nmi. `other_images` are further scans of the same
        moment: nmi reads them, and a heart's default search takes its base and apex from long-axis views.
        Without `final_pass` the result stays within the shape space.
        """
        request = self._request(read_scan(image, series), landmarks, other_images, side, search, modes, final_pass)
        [result] = with_common_ends([request.run()], [request])
        return result if corrections is None else result.corrected(corrections)

    def segment_cine(
        self,
        cine: Any,
        landmarks: Any = None,
        *,
        side: str | None = None,
        search: str | None = None,
        corrections: Mapping[int, Any] | None = None,
        ends: Sequence[End] = (),
        other_images: Sequence[Any] = (),
        series: str | None = None,
        modes: int | float | str | None = None,
        final_pass: bool = True,
        progress: Progress = silent,
    ) -> list[Result]:
        """Segment the frames of a 4D scan, or a list of scans on one grid, as one moving anatomy.

        `landmarks` are on the first frame, or a list with each frame's. `corrections` are by frame, counted from 1;
        they and `ends` are carried to neighbouring frames. `other_images` are cines too. The rest is as in `segment`.
        """
        frames = [read_scan(one, series) for one in cine] if isinstance(cine, list) else read_frames(cine, series)
        views = [read_frames(other) for other in _listed(other_images)]
        for view in views:
            if len(view) != len(frames):
                raise InputError(f"{view[0].name}: has {len(view)} frames, but {frames[0].name} has {len(frames)}")
        if not all(frame.shares_grid_with(frames[0]) for frame in frames):
            raise InputError(f"{frames[0].name}: the frames do not all lie on its grid")
        by_frame = isinstance(landmarks, list) and all(
            one is None or isinstance(one, str | Path | Mapping) for one in landmarks
        )
        clicks = landmarks if by_frame else [landmarks] + [None] * (len(frames) - 1)
        requests = [
            self._request(frame, own, others, side, search, modes, final_pass)
            for frame, own, *others in zip(frames, clicks, *views, strict=True)
        ]
        results = run_together(requests, progress) if len(requests) > 1 else [requests[0].run()]
        return with_corrections(with_common_ends(results, requests, ends), corrections or {})

    def _request(
        self,
        scan: Scan,
        landmarks: Any,
        other_images: Any,
        side: str | None,
        search: str | None,
        modes: int | float | str | None,
        final_pass: bool,
    ) -> Request:
        check_modes(modes)
        if side not in (None, "left", "right"):
            raise InputError(f"side: {side!r} is neither left nor right.")
        chosen, clicks = None if search is None else self._search_named(search), None
        pointers = () if landmarks is None else self._pointers(landmarks, scan)
        if landmarks is not None and self.landmarks and not pointers:
            clicks = read_landmarks(landmarks, list(self.landmarks))
            check_landmarks_in_scan(clicks, scan.block_at(np.array(list(clicks.values()))), landmarks_name(landmarks))
        elif landmarks is not None and not pointers:
            log.warning("This model has no landmarks, and the points are not named after its structures: not used.")
        others = tuple(read_scan(other) for other in _listed(other_images) if self.reads_other_scans(search))
        space = self.space if modes is None else self.space.truncate(mode_count(self.space.variances, modes))
        return Request(self, scan, others, clicks, side if self.sided else None, chosen, space, final_pass, pointers)

    def reads_other_scans(self, search: str | None) -> bool:
        return self._search_named(search or "learned").reads_other_scans or self.pairs_phases(search)

    def pairs_phases(self, search: str | None) -> bool:
        """Whether this search decides a stack's ends, and so gains from other frames and views."""
        return search in (None, "learned") and self.learned.end_classifier is not None

    def _pointers(self, source: Any, scan: Scan) -> tuple[Pointer, ...]:
        """Points that are named after structures, or a lone one for a model without landmarks."""
        points, names = read_points(source), [structure.name.lower() for structure in self.structures]
        labels = [label.strip().lower().replace(" ", "_") for label, _ in points]
        named = set(labels) <= set(names) - set(self.landmarks)
        if not named and (self.landmarks or len(points) > 1):
            return ()
        if points:
            block = scan.block_at(np.array([place for _, place in points]))
            check_landmarks_in_scan(dict(points), block, landmarks_name(source))
        return tuple(
            Pointer(place, names.index(label) if named else None)
            for label, (_, place) in zip(labels, points, strict=True)
        )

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


def _listed(images: Any) -> Sequence[Any]:
    return images if isinstance(images, list | tuple) else [images]


def load(path: str | Path) -> Model:
    """Open a model file, or one of `STARTERS` by name. It holds only numbers and text, so opening it runs no code."""
    model = Model(**vars(MODEL_FILE.read(model_path(path))))
    check_model(model, path)
    return model
