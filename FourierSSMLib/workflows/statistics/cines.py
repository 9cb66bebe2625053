"""A cine whose labels the user has edited, measured as its frames are now."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ...anatomy.measures import Measures
from ...anatomy.specimen import Specimen
from ...core.cases import Case
from ...core.errors import InputError
from ...files.provenance import Standing
from ...files.tables import read_table
from ...geometry.standard import StandardLabels
from ..batch.cine import cine_row
from ..batch.edits import EDITED, copies_of, label_map_of, shown_frame, with_edit_remarks
from ..batch.outputs import CURVE_TABLE, frames_folder
from ..batch.rows import FRAME_COUNT_COLUMN, NOTE_COLUMN, Row, joined
from .atlas import Atlas, labels_alone


@dataclass(frozen=True)
class EditedCine:
    frames: list[Row]
    measures: list[Measures]
    row: Row
    """As a batch would give it."""
    doubt: str
    """If `segment` asked for a review, the causes for it that the edits leave."""

    @classmethod
    def of(cls, atlas: Atlas, case: Case, standing: Standing) -> "EditedCine":
        made, frames, measures = standing.record.row, [], []
        reasons = _reasons(standing)
        for number in range(1, int(made[FRAME_COUNT_COLUMN]) + 1):
            label_map = label_map_of(standing, number)
            is_edited = copies_of(standing, number)[label_map]
            try:
                measures.append(_measured(atlas, replace(case, segmentation=label_map)))
                reason = joined(*measures[-1].concerns) if is_edited else reasons.get(number, made["reason"])
            except InputError:
                measures.append(Measures())
                reason = "its labels are missing, empty or damaged"
            verdict = {"frame": number, "status": "review" if reason else "ok", "reason": reason, "side": case.side}
            frames.append(verdict | {NOTE_COLUMN: EDITED if is_edited else ""} | measures[-1].row)
        cycle = atlas.anatomy.cycle(measures)
        row = with_edit_remarks(standing, cine_row(frames, cycle, measures[shown_frame(standing) - 1]))
        is_flagged = made["status"] == "review" and not standing.is_accepted
        return cls(frames, measures, row, row["reason"] if is_flagged else "")


def _reasons(standing: Standing) -> dict[int, str]:
    """Why `segment` doubted each frame. Empty if its table is lost."""
    with suppress(InputError, KeyError, ValueError):
        return {int(row["frame"]): row["reason"] for row in read_table(frames_folder(standing.output) / CURVE_TABLE)}
    return {}


def _measured(atlas: Atlas, case: Case) -> Measures:
    """The model's points are slow to find, and only found if a measure needs them."""
    labelled = labels_alone(case, atlas.sought)
    labels = StandardLabels.of(labelled.reference.labels)
    return atlas.anatomy.examine(
        Specimen(atlas.template, labels, case.side == "left", lambda: atlas.shape_of(labelled))
    )
