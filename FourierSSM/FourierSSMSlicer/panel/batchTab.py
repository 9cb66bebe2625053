"""The Batch tab: segment a cohort, then step through it with the doubtful cases first."""

from collections import Counter
from pathlib import Path

import slicer

from FourierSSMLib.files.tables import parse_number
from FourierSSMLib.workflows.batch.rows import ACCEPTED, EXPECTED_DICE, NOTE_COLUMN, remarks_in

from ..logic.record import isSaved
from ..scene.links import linked
from . import views
from .caseSource import CaseSource
from .form import Form, orNone, require
from .reviewButtons import ReviewButtons
from .segmentTab import SIDES
from .session import Session
from .widgets import Grid, note, row, say


class BatchTab:
    def __init__(self, session: Session) -> None:
        self.session, self.logic, self.settings = session, session.logic, session.settings
        form = self.form = Form(session)
        self.source = CaseSource(form, "batchTable", "batchFolder", "A folder of scans.")
        self.sideBox = form.add(form.choice("batchSide", "For the cases that give none.", SIDES), "Side")
        tip = "Choose an earlier batch's folder to go on with it, or to look through it."
        self.outputEdit = form.add(form.path("results", tip, writable=True), "Results in")
        self.runButton = form.add(form.button("Run", "Segment every case.", self._run, self._canRun))
        self.reason = form.add(form.reason(self._canRun))
        self.tally = form.add(note())
        self.results = Grid(7, lambda number: session.attempt(lambda: self._open(number)))
        form.add(self.results.widget)
        self.previousButton = form.button("Previous", "", lambda: self._open(self._step(-1)), lambda: self._step(-1))
        self.nextButton = form.button("Next", "", lambda: self._open(self._step(1)), lambda: self._step(1))
        form.add(row(self.previousButton, self.nextButton, even=True), shownIf=self._rows)
        tip = "Write your edits and corrections over this case's result, and measure them for its row."
        self.saveButton = form.button("Save changes", tip, self._save, self._canSave)
        self.review = ReviewButtons(form, self._node)
        form.add(row(self.review.doubtButton, self.saveButton, self.review.acceptButton, even=True), shownIf=self._rows)
        self.caseNote = form.add(note())
        self._ranks: dict[tuple[str, str], int] = {}

    def refresh(self) -> None:
        self.form.refresh()
        rows, current = self._rows(), self._current()
        counts = Counter(cells["status"] for cells in rows)
        tally = f"{counts['review']} to review, {counts['failed']} failed, {counts['ok']} OK. Click a case to open it."
        say(self.tally, tally if rows else "")
        if (node := self._node()) and not isSaved(node):
            rows[current] = {"id": rows[current]["id"], "status": "unsaved", "reason": "you have changed it"}
        self.results.show([_summary(cells) for cells in rows])
        if current < 0:
            say(self.caseNote, "")
            return
        self.results.widget.selectRow(current)
        case = f"{rows[current]['id']} ({current + 1} of {len(rows)}): {rows[current]['reason'] or 'OK'}"
        notes = "".join(f"\nNote: {text}" for text in remarks_in(rows[current].get(NOTE_COLUMN)))
        say(self.caseNote, f"{case}{notes}\nTo correct it, go to the Segment tab.")

    def showResults(self, folder: Path) -> None:
        """List a folder's cases, and open the first."""
        self.settings["results"] = folder
        self._open(0)

    def _canRun(self) -> None:
        self.session.model()
        self.source.path()
        require(self.settings["results"], "Choose a folder for the results.")
        self.session.requireIdle()

    def _run(self) -> None:
        model, folder, side = self.session.modelName(), self.settings["results"], self.settings["batchSide"] or None
        self.session.run(self.logic.startBatch(model, self.source.path(), folder, side=side), self._finished)

    def _finished(self, rows: list[dict[str, str]]) -> None:
        self.settings["batchCase"] = ""
        self._ranks.clear()
        self.session.tell(f"The batch of {len(rows)} has finished.")

    def _rows(self) -> list[dict[str, str]]:
        """In the order first shown. Were an accepted case to move down the list, Next would skip the doubtful ones."""
        folder = self.settings["results"]
        rows = orNone(lambda: self.logic.batchResults(folder)) if folder else None
        return sorted(rows or [], key=lambda cells: self._ranks.setdefault((folder, cells["id"]), len(self._ranks)))

    def _node(self) -> slicer.vtkMRMLSegmentationNode | None:
        """The open case's newest result."""
        return self.logic.resultFor(self.settings.node("batchScan")) if self._current() >= 0 else None

    def _current(self) -> int:
        """The open case's row, or -1."""
        return next((n for n, cells in enumerate(self._rows()) if cells["id"] == self.settings["batchCase"]), -1)

    def _step(self, by: int) -> int:
        require(0 <= self._current() + by < len(self._rows()), "There are no more cases that way.")
        return self._current() + by

    def _open(self, number: int) -> None:
        self.session.model()
        self.settings["batchCase"] = caseID = self._rows()[number]["id"]
        earlier = self.settings.node("batchScan")
        self.settings.setNode("batchScan", None)
        if earlier and not self.logic.closeCase(earlier):
            self.session.tell(f"Your unsaved changes to {earlier.GetName()} are kept in the scene.")
        with slicer.util.WaitCursor():
            node = self.logic.openCase(self.session.modelName(), self.settings["results"], caseID)
        for key in ("scan", "batchScan"):
            self.settings.setNode(key, linked(node, "scan"))
        views.showScan(linked(node, "scan"))
        views.lookAt(self.logic.surfaces(node))

    def _canSave(self) -> None:
        scan = self.settings.node("batchScan")
        require(scan and self.logic.hasUnsavedWork(scan), "Nothing has been changed.")

    def _save(self) -> None:
        node = self.logic.resultFor(self.settings.node("batchScan"))
        with slicer.util.WaitCursor():
            path = self.logic.saveCase(node)
        self.session.tell(f"Saved {path.name}. {self.logic.staleRow(node)}".strip())


def _summary(cells: dict[str, str]) -> dict[str, str]:
    """A row of results.csv as the list shows it, with the expected Dice of its worst structure."""
    estimates = [parse_number(text) for column, text in cells.items() if column.endswith(EXPECTED_DICE) and text]
    lowest = min((dice for dice in estimates if dice is not None), default=None)
    isAccepted = remarks_in(cells.get(NOTE_COLUMN))[:1] == [ACCEPTED] and cells["status"] == "ok"
    return {
        "case": cells["id"],
        "status": "accepted" if isAccepted else cells["status"],
        "expected_Dice": "" if lowest is None else f"{lowest:.2f}",
        "reason": cells["reason"],
    }
