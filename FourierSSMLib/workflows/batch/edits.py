"""Measuring and drawing labels that the user has edited, so that the table and the page are true to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...anatomy.measures import Measures
from ...core.cases import Case
from ...files.imprints import are_same
from ...files.provenance import Standing, amend
from ...files.scans import Scan
from ...files.segmentations import read_reference
from ...files.tables import read_table
from ...model.model import Model
from ...shapes.training_set import LabelledCase
from ..review.sheet import Sheet
from .cine import cine_row, save_curve
from .outputs import CURVE_TABLE, frame_file, frames_folder, picture_file
from .rows import FRAME_COUNT_COLUMN, NOTE_COLUMN, Row, doubted, joined, measures_in, phases_in, unmeasured

EDITED = "edited by you"


def outdated(standing: Standing) -> list[str]:
    """The label maps that have changed since they were last measured and drawn, or that have no picture."""
    remeasured, folder = standing.record.remeasured, standing.output.parent
    changed = standing.unlike(remeasured) if remeasured else standing.edited
    return [name for name in standing.label_maps if name in changed or not picture_file(folder / name).exists()]


def shown_frame(standing: Standing) -> int:
    """The frame of a cine that stands for the scan, counted from 1."""
    return next(iter(phases_in(standing.record.row).values()), 1)


def copies_of(standing: Standing, frame: int) -> dict[Path, bool]:
    """A frame's label maps, each with whether it was edited. The frame that stands for the scan is there twice."""
    output = standing.output
    copies = [output] * (frame == shown_frame(standing)) + [frame_file(output, frame)]
    return {copy: copy.relative_to(output.parent).as_posix() in standing.edited for copy in copies}


def label_map_of(standing: Standing, frame: int) -> Path:
    """The copy that counts: the first that was edited, or else the first."""
    copies = copies_of(standing, frame)
    return max(copies, key=copies.__getitem__)


def with_edit_remarks(standing: Standing, row: Row) -> Row:
    """An edited cine's row, with what has become of the frame that stands for it."""
    shown, folder = shown_frame(standing), standing.output.parent
    phase, frame = next(iter(phases_in(row).items()), ("", shown))
    if frame != shown:
        moved = f"{phase} is now frame {frame}, but the label map and the measures of one moment remain frame {shown}'s"
        row = row | {NOTE_COLUMN: joined(row[NOTE_COLUMN], moved)}
    copies = copies_of(standing, shown)
    outer, inner = (standing.labels.get(copy.relative_to(folder).as_posix()) for copy in copies)
    if all(copies.values()) and not (outer and inner and are_same(outer, inner)):
        return doubted(row, f"frame {shown}'s two copies were edited differently, and the outer one is measured")
    return row


@dataclass(frozen=True)
class Remeasuring:
    model: Model
    standing: Standing
    frames: Callable[[], Sequence[Scan]]
    staged: Path
    """An empty folder on the result's disk."""

    def run(self) -> None:
        """Bring the result's record and pictures, and a cine's curve, up to date with its label maps."""
        output, record = self.standing.output, self.standing.record
        is_cine = record.row.get(FRAME_COUNT_COLUMN)
        row = self._cine() if is_cine else _remade(record.row, self._measured(output, 0, output))
        amend(self.staged, output, replace(record, remeasured=self.standing.labels, remeasured_row=row))

    def _cine(self) -> Row:
        output, shown = self.standing.output, shown_frame(self.standing)
        stale = {output.parent / name for name in outdated(self.standing)}
        rows: Sequence[Row] = read_table(frames_folder(output) / CURVE_TABLE)
        measures = [Measures(measures_in(row)) for row in rows]
        for number, row in enumerate(rows, 1):
            copies = copies_of(self.standing, number)
            if number == shown or stale.intersection(copies):
                source = label_map_of(self.standing, number)
                measures[number - 1] = self._measured(source, number - 1, *copies)
                if copies[source] or row.get(NOTE_COLUMN) == EDITED:
                    note = EDITED if copies[source] else ""
                    row |= _remade(row, measures[number - 1]) | {"frame": number, NOTE_COLUMN: note}
        cycle = save_curve(self.model.anatomy, rows, measures, self.staged / output.name)
        return with_edit_remarks(self.standing, cine_row(rows, cycle, measures[shown - 1], self.frames()[0].note))

    def _measured(self, label_map: Path, frame: int, *drawn_for: Path) -> Measures:
        """As `analyze` would measure it. The picture is staged for each of the label maps `drawn_for`."""
        model, folder = self.model, self.standing.output.parent
        case = Case("", segmentation=label_map, side=self.standing.record.row["side"])
        reference = read_reference(label_map, model.structures, side=case.side)
        shape = model.shape_of(LabelledCase(case, reference, None, ()))
        measures = model.anatomy.measure(model.template, shape, reference.labels)
        for each in drawn_for:
            scan = self.frames()[frame].block_at(reference.labels.corners)
            sheet = Sheet(scan, reference.labels, model.structures, measures, shape.pose)
            sheet.save(self.staged / picture_file(each).relative_to(folder))
        return measures


def _remade(row: Row, measures: Measures) -> Row:
    """What the search said of its own labels does not hold for these."""
    return doubted(unmeasured(row, "") | measures.row, *measures.concerns)
