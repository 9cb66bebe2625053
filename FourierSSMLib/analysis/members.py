"""Reading a cohort: each case's shape, measures and picture, and none of its voxels."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..batch.outputs import shape_file
from ..batch.records import Record, is_untouched
from ..cases import Case
from ..correspondence.procrustes import aligned
from ..errors import InputError
from ..files.scans import read_scan
from ..files.segmentations import read_reference
from ..geometry.volume import Volume
from ..labelled import read_training_set
from ..model import Model
from ..parallel import in_threads
from ..pictures import overlay
from ..progress import Progress
from ..result import read_shape
from ..shapes.template import Shape
from .measures import measure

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
    anatomy, record = model.anatomy, Record.of(case.segmentation)
    # Our results hold each structure's value, whichever labels or segments it was learned from.
    ours = bool(record.written)
    structures = [replace(each, sources=(each.value,)) if ours else each for each in model.structures]
    untouched = ours and is_untouched(case.segmentation)
    row = record.row if untouched else {}
    saved = shape_file(case.segmentation)
    shape = read_shape(saved, model) if untouched and saved.is_file() else None
    if shape is None:
        wanted = {structure.name: structure.sources for structure in structures}
        labelled = read_training_set([replace(case, images=())], wanted, anatomy.name, images=False).cases[0]
        shape, labels = model.shape_of(labelled), labelled.reference.labels
    else:
        labels = read_reference(case.segmentation, structures).labels
    row = row or {"status": "ok", "reason": ""} | measure(anatomy.name, model.template, shape, labels).row
    if case.side is None and model.sided:
        case = replace(case, side="left" if shape.pose.mirrored else "right")
    member = Member(case, aligned(shape, model.plain.mean, anatomy.shifted_slices), dict(row))
    try:
        return replace(member, thumbnail=_thumbnail(model, case, labels)) if case.images else member
    except InputError as error:
        return replace(member, row=row | {"reason": "; ".join(filter(None, [row["reason"], f"no picture: {error}"]))})


def _thumbnail(model: Model, case: Case, labels: Volume) -> bytes:
    scan, picture = read_scan(case.images[0]), io.BytesIO()
    overlay(scan, labels, model.structures, THUMBNAIL_PIXELS).save(picture, "JPEG", quality=80, subsampling=0)
    return picture.getvalue()
