"""Reading a cohort: each case's shape, measures and picture, and none of its voxels."""

import io
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from threading import Semaphore

from ...anatomy.measures import NOTE_COLUMN, REASON_COLUMN
from ...core.cases import Case
from ...core.errors import InputError
from ...core.parallel import in_threads
from ...core.progress import Progress
from ...files.provenance import Provenance, Standing, standing_doubt
from ...files.scans import read_scan
from ...files.tables import read_table
from ...geometry.volume import Volume
from ...model.labelled import MOST_SCANS_OPEN
from ...shapes.template import Shape
from ..batch.edits import label_map_of, shown_frame
from ..batch.outputs import output_for
from ..batch.rows import FRAME_COUNT_COLUMN, PHASE_FRAME, Row, joined, measures_in, remarks_in, standing_row
from ..batch.tables import RESULTS_TABLE
from ..pictures import overlay
from ..privacy import without_paths
from .atlas import Atlas, labels_alone
from .cines import EditedCine
from .plausibility import plausible_shape

THUMBNAIL_PIXELS = 150
UNSEGMENTED = "has no segmentation"
_UNREADABLE = (InputError, OSError, KeyError, ValueError)

log = logging.getLogger("FourierSSMLib")


@dataclass(frozen=True)
class Member:
    case: Case
    shape: Shape | None
    """Aligned to the atlas's mean; None if the case could not be read."""
    row: Row
    """`status`, `reason` and the measures. It names no path."""
    flagged: bool = False
    """Whether `segment` asked for a review that has not been given."""
    error: str = ""
    """Why it failed, with the files' full names."""
    thumbnail: bytes = b""
    """A JPEG."""
    edited_cine: EditedCine | None = None


def recorded_doubt(case: Case) -> str | None:
    """Why `segment` flagged a case, unless it was edited or accepted since. None if it has no record."""
    with suppress(*_UNREADABLE):
        has_record = case.segmentation and Provenance.of(path := Path(case.segmentation)).row
        return standing_doubt(path) if has_record else None
    return ""


def _doubt_about(member: Member, flagged_in: Callable[[Path], dict[Path, Row]]) -> str:
    doubt = member.edited_cine.doubt if member.edited_cine else recorded_doubt(member.case)
    if doubt is None and member.case.segmentation:
        # Copying a folder often leaves its hidden records behind. Equal volumes then say that nothing was edited.
        path = Path(member.case.segmentation)
        with suppress(*_UNREADABLE):
            old = flagged_in(path.parent)[path]
            volumes = {name: then for name, then in measures_in(old).items() if name.endswith("_volume_ml")}
            if volumes.items() <= member.row.items():
                return old["reason"] or "flagged by segment"
    return doubt or ""


def _flagged_in(folder: Path) -> dict[Path, Row]:
    """By label map, the rows that a batch's table has for review."""
    with suppress(*_UNREADABLE):
        rows = read_table(folder / RESULTS_TABLE)
        return {output_for(folder, row["id"]): row for row in rows if row["status"] == "review"}
    return {}


def read_members(atlas: Atlas, cases: Sequence[Case], progress: Progress) -> list[Member]:
    room, flagged_in = Semaphore(MOST_SCANS_OPEN), cache(_flagged_in)

    def read(case: Case) -> Member:
        try:
            member = _member(atlas, case, room)
        except Exception as error:  # Whatever one odd case raises, the rest of the cohort is still worth having.
            cause = str(error) if isinstance(error, InputError) else f"{case.segmentation}: {error!r}"
            cause = "; ".join(cause.splitlines())
            member = Member(case, None, {"status": "failed", "reason": cause}, error=cause)
        if doubt := _doubt_about(member, flagged_in):
            reasons = joined(*dict.fromkeys(remarks_in(doubt) + remarks_in(member.row["reason"])))
            member = replace(member, row=member.row | {"status": "review", "reason": reasons}, flagged=True)
        return replace(member, row=member.row | {"reason": without_paths(member.row["reason"], case)})

    return in_threads(read, cases, "Reading shapes", progress)


def _member(atlas: Atlas, case: Case, room: Semaphore) -> Member:
    if case.segmentation is None:
        raise InputError(UNSEGMENTED)
    standing = Standing(Path(case.segmentation))
    if case.side is None and atlas.sided:
        case = replace(case, side=standing.record.row.get("side"))
    is_cine, source, cine = FRAME_COUNT_COLUMN in standing.record.row, case, None
    if is_cine and standing.edited:
        source = replace(case, segmentation=label_map_of(standing, shown_frame(standing)))
    # A label map is as large as its scan until it is cropped.
    with room:
        labelled = labels_alone(source, atlas.sought)
        if is_cine and standing.edited:
            cine = EditedCine.of(atlas, case, standing)
    labels = labelled.reference.labels
    shape = plausible_shape(atlas, labelled)
    measures = atlas.anatomy.measure(atlas.template, shape, labels)
    concerns = remarks_in(cine.row["reason"]) if cine else measures.concerns
    reasons = [] if standing.is_accepted else list(concerns)
    row: Row = {"status": "review" if reasons else "ok", "reason": ""} | measures.row
    if cine:
        row |= _of_cycle(atlas, cine.row, row) | {NOTE_COLUMN: cine.row[NOTE_COLUMN]}
    elif is_cine:
        row |= _of_cycle(atlas, standing_row(standing), row)
    if case.side is None and atlas.sided:
        case = replace(case, side=shape.pose.side)
    thumbnail = b""
    try:
        with room:
            thumbnail = _thumbnail(atlas, case, labels)
    except InputError as error:
        # A reader's message may quote DICOM tags, so it goes to the terminal and not into the report.
        log.warning("%s: no overlay: %s", case.id, error)
        reasons.append("no overlay: its scan cannot be read")
    return Member(case, shape, row | {"reason": joined(*reasons)}, thumbnail=thumbnail, edited_cine=cine)


def _of_cycle(atlas: Atlas, recorded: Row, row: Row) -> Row:
    """What only a cine's other frames could tell, and why any of that is empty."""
    columns = atlas.anatomy.subject_columns
    gaps = [gap for gap in remarks_in(recorded.get(REASON_COLUMN)) if not gap.startswith(tuple(row))]
    kept = [column for column in recorded if column in (*columns, FRAME_COUNT_COLUMN) or column.endswith(PHASE_FRAME)]
    return {column: recorded[column] for column in kept} | {REASON_COLUMN: joined(row[REASON_COLUMN], *gaps)}


def _thumbnail(atlas: Atlas, case: Case, labels: Volume) -> bytes:
    picture = io.BytesIO()
    if case.images:
        scan = read_scan(case.images[0], case.covariates.get("series") or None).block_at(labels.corners)
        thumbnail = overlay(scan, labels, atlas.template.structures, THUMBNAIL_PIXELS)
        thumbnail.save(picture, "JPEG", quality=80, subsampling=0)
    return picture.getvalue()
