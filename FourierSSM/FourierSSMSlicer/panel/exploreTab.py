"""The Explore tab: the modes, group differences, and completion."""

from pathlib import Path

import slicer

from FourierSSMLib.files.inputs import existing_file

from ..logic.exploring import DIFFERENCE_FILE, REPORT_FILE
from ..scene.links import linked, linkedTo
from . import views
from .checkMenu import CheckMenu
from .form import TABLES, Form, obstacle, orNone, require
from .modeSliders import ModeSliders
from .segmentTab import SIDES
from .session import Session
from .widgets import CAUTION, GOOD, note, row, say

SIZE = "size"
"""What `--adjust` takes besides a column."""


class ExploreTab:
    def __init__(self, session: Session) -> None:
        self.session, self.logic, self.settings = session, session.logic, session.settings
        form = self.form = Form(session)
        self.reason = form.add(form.reason(session.model))
        self.modes = ModeSliders(form.section("Modes of variation"))

        groups = form.section("Cohort")
        tip = "Labelled cases, or the cases.csv in a batch's folder."
        self.cohortEdit = groups.add(groups.path("cohort", tip, TABLES), "Case table")
        self.byBox = groups.add(groups.choice("by", "A column of groups or of numbers.", self._columns), "Compare by")
        tip = "Allow for these in the comparison. Size is the scale that fits the mean shape to a case."
        self.adjust = CheckMenu(groups, "adjust", tip, self._covariates)
        groups.add(self.adjust.button, "Adjust for", shownIf=self._covariates)
        self.analyseButton = groups.button("Analyse", "Measure, compare and report.", self._analyse, self._canAnalyse)
        self.reportButton = groups.button(
            "Open report", "In your browser.", lambda: views.openFile(self._output(REPORT_FILE)), self._hasReport
        )
        groups.add(row(self.analyseButton, self.reportButton, even=True))
        self.sizeBox = groups.check("withoutSize", "Without size", "Compare shape alone.", self._showDifference)
        self.significantBox = groups.check(
            "significantOnly", "Only where significant", "Corrected p below 0.05.", self._showDifference
        )
        groups.add(row(self.sizeBox, self.significantBox, even=True), shownIf=self._hasDifference)
        self.summary = groups.add(note())

        completion = form.section("Complete a partial shape")
        self.partialBox = completion.nodes(
            ["vtkMRMLModelNode", "vtkMRMLSegmentationNode"],
            "A surface or segmentation with a part missing.",
            lambda: self.settings.node("partial"),
            lambda node: self.settings.setNode("partial", node),
            "Choose a surface or segmentation",
        )
        completion.add(self.partialBox, "Partial shape")
        self.structureBox = completion.choice("partialStructure", "What a surface is part of.", self._structures)
        completion.add(self.structureBox, "Structure", shownIf=lambda: len(self._structures()) > 1)
        self.sideBox = completion.add(completion.choice("partialSide", "Left or right.", SIDES), "Side")
        tip = "Add the likeliest whole shape, coloured by uncertainty."
        self.completeButton = completion.add(completion.button("Complete", tip, self._complete, self._canComplete))
        self.completionStatus = completion.add(note())

    def refresh(self) -> None:
        self.form.refresh()
        self.modes.refresh()
        self.adjust.refresh()
        self._showCompletion()
        say(self.summary, orNone(lambda: self._output("summary.txt").read_text("utf-8").strip()) or "")

    def _showCompletion(self) -> None:
        """Of the newest shape that completes the chosen one."""
        shapes = linkedTo(self.settings.node("partial"), "completes", "vtkMRMLModelNode")
        if (found := self.logic.completion(shapes[-1] if shapes else None)) is None:
            say(self.completionStatus, "")
            return
        isOK = found.status == "ok"
        verdict = "OK: nothing doubtful was found." if isOK else f"Review: {found.reason}"
        details = ". ".join(f"{name}: {value}" for name, value in found.details.items())
        say(self.completionStatus, "\n".join([verdict, details, *found.notes]), GOOD if isOK else CAUTION)

    def _columns(self) -> dict[str, str]:
        names = orNone(lambda: self.logic.covariatesIn(self._cohort())) or []
        return {"": "Nothing"} | {name: name for name in names}

    def _by(self) -> str | None:
        return self.settings["by"] if self.settings["by"] and self.settings["by"] in self._columns() else None

    def _covariates(self) -> list[str]:
        """What a comparison can be adjusted for; nothing if there is none."""
        by = self._by()
        return [name for name in dict.fromkeys([*self._columns(), SIZE]) if name not in ("", by)] if by else []

    def _structures(self) -> dict[str, str]:
        structures = orNone(lambda: self.session.model().structures) or ()
        return {structure.name if number else "": structure.name for number, structure in enumerate(structures)}

    def _cohort(self) -> Path:
        require(self.settings["cohort"], "Choose a case table.")
        return existing_file(self.settings["cohort"])

    def _canAnalyse(self) -> None:
        for check in (self.session.model, self._cohort, self.session.requireIdle):
            check()

    def _analyse(self) -> None:
        table = self._cohort()
        folder = table.with_name(f"{table.stem}-analysis")
        analysis = self.logic.startAnalysis(
            self.session.modelName(), table, folder, self._by(), adjust=self.adjust.ticked()
        )
        self.session.run(analysis, self._analysed)

    def _analysed(self, folder: Path) -> None:
        self.settings["analysis"] = folder
        self.session.tell(f"The report and its tables are in {folder}")
        if self._hasDifference():
            self._showDifference()

    def _output(self, name: str) -> Path:
        require(self.settings["analysis"], "Analyse a cohort first.")
        return existing_file(Path(self.settings["analysis"], name))

    def _hasReport(self) -> None:
        self._output(REPORT_FILE)

    def _hasDifference(self) -> bool:
        return not obstacle(lambda: self._output(DIFFERENCE_FILE))

    def _showDifference(self) -> None:
        choices = {key: bool(self.settings[key]) for key in ("withoutSize", "significantOnly")}
        views.lookAt([self.logic.showDifference(self.settings["analysis"], **choices)], slices=False)

    def _canComplete(self) -> None:
        self.session.model()
        require(self.settings.node("partial"), "Choose a partial shape.")
        self.session.requireIdle()

    def _complete(self) -> None:
        partial, side = self.settings.node("partial"), self.settings["partialSide"] or None
        structure = self.structureBox.currentText
        self.session.run(
            self.logic.startCompletion(self.session.modelName(), partial, side, structure), self._completed
        )

    def _completed(self, node: slicer.vtkMRMLModelNode) -> None:
        partial = linked(node, "completes")
        if partial and partial.IsA("vtkMRMLModelNode"):
            partial.SetDisplayVisibility(False)  # Two surfaces in one place would flicker through each other.
        node.GetDisplayNode().SetVisibility2D(True)
        views.lookAt([node])
        self.session.tell(f"Showing '{node.GetName()}'. The warmer its colour, the more it is a guess.")
