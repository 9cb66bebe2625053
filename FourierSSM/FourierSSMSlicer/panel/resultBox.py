"""The Segment tab's result: its status and measures, corrections, and adding it to the training set."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import qt
import slicer

from FourierSSMLib.files.cases import file_stem
from FourierSSMLib.files.inputs import SURFACE_SUFFIXES
from FourierSSMLib.workflows.batch.rows import ACCEPTED

from ..logic.frames import framesOf
from ..logic.record import Record, isEdited
from ..logic.training import Built
from ..scene.display import rowsOf
from ..scene.links import linked
from . import views
from .cineSummary import CineSummary
from .correctButtons import CorrectButtons
from .form import WRITABLE_TABLES, Form, obstacle, orNone, require
from .reviewButtons import ReviewButtons
from .session import Session
from .widgets import CAUTION, GOOD, Grid, note, plainName, row, say


class ResultBox:
    def __init__(self, session: Session, scan: Callable[[], slicer.vtkMRMLScalarVolumeNode | None]) -> None:
        self.session, self.logic, self.settings, self._scan = session, session.logic, session.settings, scan
        form = self.form = Form(session)
        form.layout.setContentsMargins(0, 0, 0, 0)
        self.status, self.expected, self.review = form.add(note()), note(), ReviewButtons(form, self.node)
        self.expected.toolTip = (
            "What it would probably score against labels drawn like the training ones; 1 is perfect."
        )
        self.cine = CineSummary(form, self.node)
        form.add(self.cine.line)
        form.add(row(self.expected, self.review.doubtButton, self.review.acceptButton))
        clicks = self.clicks = CorrectButtons(form, self.node, self.show)
        self.correctButton, self.endButton, self.undoButton = clicks.correctButton, clicks.endButton, clicks.undoButton
        self.editButton = form.button(
            "Segment Editor", "Paint or erase by hand.", lambda: views.openEditor(self.node())
        )
        form.add(row(self.correctButton, self.endButton, self.undoButton, self.editButton, even=True))
        form.add(clicks.hint)
        self.contoursBox = form.check("contours", "Show contours", "The Fourier stack.", self._showContours)
        self.exportButton = form.button("Export STL", "Save the segments, with your edits, as surfaces.", self._export)
        form.add(row(self.contoursBox, self.cine.curveButton, self.exportButton))
        self.measures = Grid(7, lambda number: session.attempt(lambda: self._showMeasure(number)))
        self.measures.widget.toolTip = "Click a length or an angle to see where it was taken."
        form.add(self.measures.widget)
        self.tableEdit = form.path(
            "trainingTable", "The training set's case table; a new name makes one.", WRITABLE_TABLES, True
        )
        self.addButton = form.button(
            "Add to training set", "Save this result, with your edits, as a case.", self._addCase, self._canAdd
        )
        form.add(row(self.tableEdit, self.addButton), "Case table")

    def node(self) -> slicer.vtkMRMLSegmentationNode | None:
        return self.logic.resultFor(self._scan())

    def show(self, node: slicer.vtkMRMLSegmentationNode, previous: slicer.vtkMRMLSegmentationNode | None) -> None:
        """Take up a result that has just been made."""
        needsContours = self.settings["contours"] and not linked(node, "contours") and not framesOf(node)
        if needsContours and len(self.session.model().template.contours):
            self.logic.showContours(node)
        if previous and previous is not node and _hasEdits(previous):
            self.session.tell(f"Your edits are kept in '{previous.GetName()}'. The new result is '{node.GetName()}'.")

    def refresh(self) -> None:
        node = self.node()
        self.clicks.follow()
        self.cine.follow()
        self.form.widget.visible = node is not None and not obstacle(lambda: Record.of(node))
        if self.form.widget.isHidden():
            return
        self.form.refresh()
        record = Record.current(node)
        say(self.status, _verdict(record), GOOD if record.status == "ok" else CAUTION)
        say(self.expected, _estimate(record.expectedDice or {}, named=len(record.structures) > 1))
        self.clicks.refresh()
        self.cine.refresh()
        self.contoursBox.visible = not framesOf(node)
        self.measures.show([cells | {"measure": plainName(cells["measure"])} for cells in self._measures()])

    def close(self) -> None:
        self.clicks.close()
        self.cine.close()

    def _measures(self) -> list[dict[str, str]]:
        return orNone(lambda: rowsOf(self.logic.measures(self.node()))) or []

    def _export(self) -> None:
        node = self.node()
        suggested = Path(self.settings["exportFolder"], f"{file_stem(linked(node, 'scan').GetName())}.stl")
        chosen = qt.QFileDialog.getSaveFileName(self.form.widget, "Export STL", str(suggested), "Surfaces (*.stl)")
        if not chosen:
            return
        path = Path(chosen if chosen.lower().endswith(SURFACE_SUFFIXES) else f"{chosen}.stl")
        # The dialog has asked only about the name that was typed.
        taken = [file.name for file in self.logic.exportFiles(node, path) if file.exists() and file != Path(chosen)]
        if taken and not slicer.util.confirmYesNoDisplay(f"Replace {', '.join(taken)}?"):
            return
        with slicer.util.WaitCursor():
            files = self.logic.exportSurfaces(node, path, overwrite=True)
        self.settings["exportFolder"] = path.parent
        self.session.tell(f"Saved {', '.join(file.name for file in files)} in {path.parent}")

    def _showContours(self) -> None:
        self.logic.showContours(self.node(), self.contoursBox.checked)

    def _showMeasure(self, number: int) -> None:
        lines = self.logic.showMeasure(self.node(), self._measures()[number]["measure"])
        if lines:
            views.jumpSlices(np.mean(slicer.util.arrayFromMarkupsControlPoints(lines[0], world=True), 0))

    def _canAdd(self) -> None:
        require(self.settings["trainingTable"], "Choose the case table first.")

    def _addCase(self) -> None:
        node, table = self.node(), Path(self.settings["trainingTable"])
        if not table.suffix and not table.exists():
            self.settings["trainingTable"] = table = table.with_suffix(".csv")
        earlier = self.logic.trainingCase(node, table)
        if earlier and not slicer.util.confirmYesNoDisplay("This scan was added before. Replace its segmentation?"):
            return
        with slicer.util.WaitCursor():
            case = self.logic.addToTrainingSet(node, table, again=True)
        self.session.tell(f"Saved as case {case.id} of {table.name}.")
        if not self.session.job and slicer.util.confirmYesNoDisplay("The case was added. Rebuild the model now?"):
            self.session.run(self.logic.startRebuild(Record.of(node).model, table), self._useRebuilt)

    def _useRebuilt(self, built: Built) -> None:
        self.settings["model"] = built.model
        self.session.tell(f"Now using {built.model.name}; the earlier model is still there.\n{built.notes}".strip())


def _hasEdits(node: slicer.vtkMRMLSegmentationNode) -> bool:
    frames = framesOf(node)
    return any(map(isEdited, frames.items if frames else [node]))


def _verdict(record: Record) -> str:
    side = f" ({record.side} side)" if record.side else ""
    notes = "".join(f"\nNote: {text}" for text in record.notes if text != ACCEPTED)
    if record.isAccepted:
        return f"Accepted{side}{notes}"
    if record.status == "ok":
        return f"OK{side}{notes or ': nothing doubtful was found.'}"
    return f"Review{side}: {record.reason}{notes}"


def _estimate(expectedDice: dict[str, float], named: bool) -> str:
    each = [f"{name} {dice:.2f}" if named else f"{dice:.2f}" for name, dice in expectedDice.items()]
    return f"Expected Dice: {', '.join(each) or 'not known'}"
