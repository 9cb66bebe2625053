"""Reading a cohort: each case's shape, measures and picture, and none of its voxels."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ...core.cases import Case
from ...core.errors import InputError
from ...core.parallel import in_threads
from ...core.progress import Progress
from ...files.provenance import Provenance, is_untouched
from ...model.labelled import read_training_set
from ...model.model import Model
from ...model.result import read_shape
from ...shapes.procrustes import aligned
from ...shapes.template import Shape
from ...shapes.training_set import LabelledCase
from ..batch.outputs import shape_file
from ..pictures import overlay

THUMBNAIL_PIXELS = 150
UNSEGMENTED = "has no segmentation"


@dataclass(frozen=True)
class Member:
    case: Case
    shape: Shape | None
    """Aligned to the model's mean; None if the case failed."""
    row: dict[str, Any]
    """`status`, `reason` and the measures."""
    thumbnail: bytes = b""
    """A JPEG."""


def read_members(model: Model, cases: Sequence[Case], progress: Progress) -> list[Member]:
    def read(case: Case) -> Member:
        try:
            return _member(model, case)
        except Exception as error:  # Whatever one odd case raises, the rest of the cohort is still worth having.
            reason = str(error) if isinstance(error, InputError) else f"{case.segmentation}: {error!r}"
            return Member(case, None, {"status": "failed", "reason": "; ".join(reason.splitlines())})

    return in_threads(read, cases, "Reading shapes", progress)


def _member(model: Model, case: Case) -> Member:
    if case.segmentation is None:
        raise InputError(UNSEGMENTED)
    record, saved = Provenance.of(case.segmentation), shape_file(case.segmentation)
    labelled, remark = _labelled(model, case)
    labels, untouched = labelled.reference.labels, bool(record.written) and is_untouched(case.segmentation)
    row: dict[str, Any] = {"status": "ok", "reason": ""}
    if untouched and saved.is_file() and (shape := read_shape(saved, model)) and record.row:
        row |= record.row
    else:
        shape = model.shape_of(labelled)
        row |= {column: record.row[column] for column in row if untouched and record.row}
        row |= model.anatomy.measure(model.template, shape, labels).row
    row["reason"] = "; ".join(filter(None, [row["reason"], remark]))
    if case.side is None and model.sided:
        case = replace(case, side=shape.pose.side)
    picture = io.BytesIO()
    if labelled.scans:
        thumbnail = overlay(labelled.scans[0], labels, model.structures, THUMBNAIL_PIXELS)
        thumbnail.save(picture, "JPEG", quality=80, subsampling=0)
    return Member(case, aligned(model.template, shape, model.pca.mean), row, picture.getvalue())


def _labelled(model: Model, case: Case) -> tuple[LabelledCase, str]:
    """The case with its first scan; or without, and why. Measuring needs only the segmentation."""

    def read(images: int) -> LabelledCase:
        alone = [replace(case, images=case.images[:images])]
        return read_training_set(alone, model.structures, model.anatomy.name).cases[0]

    try:
        return read(1), ""
    except InputError as error:
        if not case.images:
            raise
        return read(0), f"no overlay: {error}"
