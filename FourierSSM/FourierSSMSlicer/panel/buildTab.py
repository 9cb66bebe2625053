"""The Build tab: choose cases and structures, build, and cross-validate."""

import json
from collections.abc import Callable
from pathlib import Path

import slicer

from FourierSSMLib.anatomy import ANATOMIES
from FourierSSMLib.files.tables import read_table

from ..logic.record import Record, isEdited
from ..logic.training import Built, Cases
from ..scene.frame import scansInScene
from ..scene.links import PREFIX, linked
from ..scene.segments import scanBehind, segmentNames
from . import views
from .caseSource import CaseSource
from .checkList import CheckList, Row
from .form import MODELS, Form, obstacle, require
from .session import Session
from .widgets import Grid, note, row, say

ANATOMY_TITLES = {"": "Automatic"} | {name: kind.title for name, kind in ANATOMIES.items()}
LEFT_OUT = PREFIX + "leftOut"


class BuildTab:
    def __init__(self, session: Session, openDrafts: Callable[[Path], None]) -> None:
        self._openDrafts = openDrafts
        self.session, self.logic, self.settings = session, session.logic, session.settings
        form = self.form = Form(session)
        self.source = CaseSource(form, "table", "folder", "Images and labels with matching names.", scene=True)
        self.sceneCases = CheckList(form, ["Segmentation", "Scan"], self._tickSceneCases, editable=False)
        form.add(self.sceneCases.widget, shownIf=lambda: self.source.kind() == "scene")
        self.structures = CheckList(form, ["Structure", "Labels"], self._keepStructures, editable=True)
        self.structures.widget.toolTip = "Double-click to rename a structure, or to merge labels as in 1+7."
        form.add(self.structures.widget, shownIf=self._structureRows)
        self.anatomyBox = form.add(
            form.choice("anatomy", "Sets the landmarks and measures.", ANATOMY_TITLES), "Anatomy"
        )
        self.outputEdit = form.add(form.path("newModel", "Where to save the model.", MODELS, True), "Save as")
        self.buildButton = form.button(
            "Build",
            "One labelled case is enough; unlabelled scans are learned from too. Takes a few minutes.",
            self._build,
            self._canRun,
        )
        self.evaluateButton = form.button(
            "Cross-validate",
            "How well do these cases train a model? Builds several, so takes several times as long.",
            self._evaluate,
            self._canRun,
        )
        tip = (
            "Find the three unlabelled scans whose labels would help the chosen model most, and open drafts to correct."
        )
        self.suggestButton = form.button("Label this next", tip, self._suggest, self._canSuggest)
        form.add(row(self.buildButton, self.suggestButton, self.evaluateButton, even=True))
        self.reason = form.add(form.reason(self._canRun))
        tip = "Also try smaller training sets. Takes longer."
        self.curveBox = form.add(form.check("learningCurve", "Also ask whether more cases would help", tip))
        self.scores = Grid(6)
        form.add(self.scores.widget)
        self.verdict = form.add(note())
        self.openButton = form.button("Open tables and plots", "", lambda: views.openFile(self._evaluation()))
        form.add(self.openButton, shownIf=lambda: not obstacle(self._evaluation))
        self._problem = ""

    def refresh(self) -> None:
        self.sceneCases.show([(not node.GetAttribute(LEFT_OUT), _describe(node)) for node in _sceneCases()])
        self._findStructures()
        self.structures.show(self._structureRows())
        self.form.refresh()
        evaluated = not obstacle(self._evaluation)
        self.scores.show(read_table(self._evaluation() / "summary.csv") if evaluated else [])
        say(self.verdict, (self._evaluation() / "verdict.txt").read_text("utf-8").strip() if evaluated else "")

    def _cases(self) -> Cases:
        if self.source.kind() != "scene":
            return self.source.path()
        nodes = [node for node in _sceneCases() if not node.GetAttribute(LEFT_OUT)]
        require(any(map(_isLabelled, nodes)), "Load scans, label at least one, and tick those to learn from.")
        return [node if _isLabelled(node) else linked(node, "scan") or node for node in nodes]

    def _tickSceneCases(self) -> None:
        for node, (ticked, _) in zip(_sceneCases(), self.sceneCases.rows(), strict=True):
            node.SetAttribute(LEFT_OUT, "" if ticked else "yes")

    def _findStructures(self) -> None:
        """List what the cases hold whenever other cases are chosen, and otherwise keep the user's choice."""
        if obstacle(self._cases):
            return
        cases = self._cases()
        source = str(cases if isinstance(cases, Path) else sorted(segmentNames(cases[0]).values()))
        if source == self.settings["structuresOf"]:
            return
        found: dict[str, tuple[int | str, ...]] = {}
        self._problem = obstacle(lambda: found.update(self.logic.structuresIn(cases)))
        rows = [(True, [name, "+".join(map(str, labels))]) for name, labels in found.items()]
        self.settings["structures"], self.settings["structuresOf"] = json.dumps(rows), source if found else ""

    def _structureRows(self) -> list[Row]:
        return [] if obstacle(self._cases) else json.loads(self.settings["structures"] or "[]")

    def _keepStructures(self) -> None:
        self.settings["structures"] = json.dumps(self.structures.rows())

    def _wanted(self) -> dict[str, list[str]]:
        chosen = [cells for ticked, cells in self._structureRows() if ticked]
        wanted = {name.strip(): [part.strip() for part in labels.split("+")] for name, labels in chosen}
        require(chosen, self._problem or "Tick at least one structure.")
        require(len(wanted) == len(chosen) and all(wanted), "Give each structure a name of its own.")
        return wanted

    def _output(self) -> Path:
        require(self.settings["newModel"], "Choose where to save the model.")
        return Path(self.settings["newModel"].removesuffix(".fssm") + ".fssm")

    def _canRun(self) -> None:
        for check in (self._cases, self._wanted, self._output, self.session.requireIdle):
            check()

    def _build(self) -> None:
        output, anatomy = self._output(), self.settings["anatomy"] or None
        if not output.exists() or slicer.util.confirmYesNoDisplay(f"Replace {output.name}?"):
            options = {"anatomy": anatomy, "overwrite": output.exists()}
            self.session.run(self.logic.startBuild(self._cases(), output, self._wanted(), **options), self._use)

    def _use(self, built: Built) -> None:
        self.settings["model"] = built.model
        self.settings["trainingTable"] = built.cases if built.cases.is_file() else ""
        self.session.tell(f"Built {built.model.name}. It is now the chosen model.\n{built.notes}".strip())

    def _listedCases(self) -> Path:
        """The scene's cases are on disk once they have been built from."""
        if self.source.kind() != "scene":
            return self.source.path()
        require(self.settings["trainingTable"], "Build a model first.")
        return Path(self.settings["trainingTable"])

    def _canSuggest(self) -> None:
        for check in (self.session.model, self._listedCases, self.session.requireIdle):
            check()

    def _suggest(self) -> None:
        self.session.run(self.logic.startSuggestion(self.session.modelName(), self._listedCases()), self._suggested)

    def _suggested(self, table: Path) -> None:
        self.source.chooseTable(table)
        self.settings["structuresOf"] = str(table) if self.settings["structuresOf"] else ""  # The ticks stay.
        self._openDrafts(table.parent)
        self.session.tell("Correct and save each draft, or accept it. Then press Build again.")

    def _evaluate(self) -> None:
        folder = self._output().with_name(f"{self._output().stem}-evaluation")
        options = {"anatomy": self.settings["anatomy"] or None, "no_learning_curve": not self.settings["learningCurve"]}
        self.session.run(self.logic.startEvaluation(self._cases(), folder, self._wanted(), **options), self._evaluated)

    def _evaluated(self, folder: Path) -> None:
        self.settings["evaluation"] = folder

    def _evaluation(self) -> Path:
        folder = Path(self.settings["evaluation"])
        complete = all((folder / name).is_file() for name in ("summary.csv", "verdict.txt"))
        require(self.settings["evaluation"] and complete, "Cross-validate first.")
        return folder


def _sceneCases() -> list[slicer.vtkMRMLNode]:
    """The labelled ones first. Of several results for one scan, only the newest is a case."""
    nodes = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    segmentations = list({linked(node, "scan") or node: node for node in nodes}.values())
    segmented = {linked(node, "scan") or scanBehind(node) for node in segmentations}
    unlabelled = [node for node in scansInScene() if node not in segmented]
    return sorted([*segmentations, *unlabelled], key=lambda node: not _isLabelled(node))


def _isLabelled(node: slicer.vtkMRMLNode) -> bool:
    """A result that nobody has edited, corrected or accepted is only the model's own opinion."""
    if not node.IsA("vtkMRMLSegmentationNode"):
        return False
    if obstacle(lambda: Record.of(node)):
        return True
    record = Record.current(node)
    return bool(record.isAccepted or record.corrections or record.ends or record.traced or isEdited(node))


def _describe(node: slicer.vtkMRMLNode) -> list[str]:
    if not node.IsA("vtkMRMLSegmentationNode"):
        return ["None: unlabelled", node.GetName()]
    scan, unchecked = scanBehind(node), "" if _isLabelled(node) else " (unchecked, so unlabelled)"
    return [node.GetName() + unchecked, scan.GetName() if scan else "None: shape only"]
