"""The module's panel. It knows no mathematics: every button calls the logic."""

from pathlib import Path

import qt
import slicer

from ..logic import FourierSSMLogic
from ..logic.demo import Demo
from . import views
from .batchTab import BatchTab
from .buildTab import BuildTab
from .editFollower import EditFollower
from .exploreTab import ExploreTab
from .form import MODELS, Form, orNone
from .segmentTab import SegmentTab
from .session import Session
from .watch import Watch
from .widgets import filler, note, row, say


class Panel:
    """The model, which every tab uses, above the tabs."""

    def __init__(self, logic: FourierSSMLogic) -> None:
        session = self.session = Session(logic, self._redraw)
        self.refresh = session.refresh
        self._edits = EditFollower(session)
        self.segment, self.build = SegmentTab(session), BuildTab(session, self._openDrafts)
        self.explore, self.batch = ExploreTab(session), BatchTab(session)
        self._tabs: list[SegmentTab | BuildTab | ExploreTab | BatchTab] = [
            self.segment,
            self.build,
            self.explore,
            self.batch,
        ]
        self.tabs = qt.QTabWidget()
        for title, tab in zip(("Segment", "Build", "Explore", "Batch"), self._tabs, strict=True):
            tab.form.add(filler())
            self.tabs.addTab(tab.form.widget, title)
        self.tabs.connect("currentChanged(int)", session.refresh)

        form = self.form = Form(session)
        form.layout.setContentsMargins(0, 0, 0, 0)
        self.modelEdit = form.path(
            "model", "A model that you have built or been given. Empty: the starter knee.", MODELS
        )
        self.tryButton = form.button(
            "Try it",
            "Build a model of synthetic knees and segment another. The first time takes up to a minute.",
            lambda: session.run(logic.startDemo(), self._showDemo),
            session.requireIdle,
        )
        form.add(row(self.modelEdit, self.tryButton), "Model")
        self.modelNote = form.add(note())
        for widget in (session.progressRow, session.message, self.tabs):
            form.add(widget)
        self.widget = form.widget

        scene, interaction = slicer.mrmlScene, views.interactionNode()
        changes = [scene.NodeAddedEvent, scene.NodeRemovedEvent, scene.EndBatchProcessEvent]
        self._watches = [
            Watch([scene.StartCloseEvent], self._sceneClosing),
            Watch(changes, session.refreshSoon),
            Watch([interaction.InteractionModeChangedEvent], session.refreshSoon),
        ]
        for watch, subject in zip(self._watches, (scene, scene, interaction), strict=True):
            watch.follow(subject)
        self.refresh()

    def close(self) -> None:
        for watch in self._watches:
            watch.follow(None)
        self._edits.follow(None)
        self.segment.close()
        self.session.close()

    def _redraw(self) -> None:
        self._edits.follow(self.segment.result.node())
        self.form.refresh()
        say(self.modelNote, orNone(self._describeModel) or "")
        self._tabs[self.tabs.currentIndex].refresh()

    def _describeModel(self) -> str:
        model = self.session.model()
        names = ", ".join(structure.name for structure in model.structures)
        if not self.session.settings["model"]:
            return f"The starter model, for a knee in CT or MRI: {names}. For anything else, choose or build a model."
        unlabelled = f" and {model.model_labelled_count} model-labelled scans" if model.model_labelled_count else ""
        cases = "1 case" if model.case_count == 1 else f"{model.case_count} cases"
        return f"{Path(self.session.modelName()).name}: {names}, from {cases}{unlabelled}."

    def _sceneClosing(self) -> None:
        self._edits.follow(None)
        self.segment.close()
        self.session.tell("")
        self.session.cancel()

    def _openDrafts(self, folder: Path) -> None:
        self.tabs.setCurrentIndex(self._tabs.index(self.batch))
        self.batch.showResults(folder)

    def _showDemo(self, demo: Demo) -> None:
        settings = self.session.settings
        settings["model"], settings["side"], settings["search"] = demo.model, "", ""
        for key, path in {"table": demo.training, "cohort": demo.training, "batchTable": demo.test}.items():
            settings[key] = settings[key] or path
        self.segment.chooseScan(demo.volumeNode)
        self.tabs.setCurrentIndex(0)
        self.segment.apply()
        self.session.tell("This knee is synthetic, and the model has never seen it. The other tabs are ready to try.")
