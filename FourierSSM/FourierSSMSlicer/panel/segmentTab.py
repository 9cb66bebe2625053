"""The Segment tab's inputs: a scan, landmarks if wanted, and Apply."""

import slicer

from ..job import Job
from ..logic.clicks import arePointers, hintsOf
from ..scene.frame import NodeSpace, isPlaced, scanOf, scansInScene
from ..scene.links import link, linked
from . import views
from .form import Form, obstacle, require
from .resultBox import ResultBox
from .session import Session
from .watch import Watch
from .widgets import note, row, say

SIDES = {"": "Automatic", "left": "Left", "right": "Right"}
SEARCHES = {"": "Automatic", "learned": "Learned boundary", "snake": "Snake", "nmi": "Mutual information"}


class SegmentTab:
    def __init__(self, session: Session) -> None:
        self.session, self.logic, self.settings = session, session.logic, session.settings
        self._fitting: Job[slicer.vtkMRMLSegmentationNode] | None = None
        form = self.form = Form(session)
        self.scanBox = form.nodes(
            ["vtkMRMLScalarVolumeNode"], "The scan to segment.", self.scan, self.chooseScan, "Choose a scan"
        )
        self.landmarksBox = form.nodes(
            ["vtkMRMLMarkupsFiducialNode"],
            "Without landmarks, the model finds the structure by itself.",
            self.landmarks,
            self._chooseLandmarks,
            "None: find it automatically",
        )
        self.placeButton = form.button(
            "Place",
            "Click the model's landmarks in the views or, if it has none, where to look.",
            self._place,
            self._canPlace,
        )
        self.placeButton.checkable = True
        form.add(self.scanBox, "Scan")
        form.add(row(self.landmarksBox, self.placeButton), "Landmarks")
        self.hint = form.add(note())
        options = form.section("Options", collapsed=True)
        self.sideBox = options.add(options.choice("side", "Choose if the scan shows both sides.", SIDES), "Side")
        self.searchBox = options.add(options.choice("search", "How the boundary is found.", SEARCHES), "Search")
        self.oneFrameBox = options.check(
            "oneFrame", "Only the frame on show", "Otherwise a sequence is segmented whole."
        )
        options.add(self.oneFrameBox, shownIf=lambda: self.logic.isCine(self.scan()))
        self.applyButton = form.add(form.button("Apply", "Segment the scan.", self.apply, self._canApply))
        self.applyButton.minimumHeight = 32
        self.reason = form.add(form.reason(self._canApply))
        self.result = ResultBox(session, self.scan)
        form.add(self.result.form.widget)

        points = slicer.vtkMRMLMarkupsNode
        events = [points.PointPositionDefinedEvent, points.PointPositionUndefinedEvent, points.PointRemovedEvent]
        self._landmarksWatch = Watch(events, session.refreshSoon)
        self._scanWatch = Watch([slicer.vtkMRMLTransformableNode.TransformModifiedEvent], session.refreshSoon)

    def scan(self) -> slicer.vtkMRMLScalarVolumeNode | None:
        return self.settings.node("scan")

    def landmarks(self) -> slicer.vtkMRMLMarkupsNode | None:
        """Each scan has its own, so that one patient's clicks are never used on the next."""
        return linked(self.scan(), "landmarks")

    def chooseScan(self, volumeNode: slicer.vtkMRMLScalarVolumeNode | None) -> None:
        self.settings.setNode("scan", volumeNode)
        if volumeNode:
            views.showScan(volumeNode)

    def apply(self) -> None:
        views.stopPlacing()
        previous = self.logic.resultFor(self.scan())
        inputs = self.session.modelName(), self.scan(), self.landmarks()
        side, search = self.settings["side"] or None, self.settings["search"] or None

        def show(node: slicer.vtkMRMLSegmentationNode) -> None:
            self.result.show(node, previous)
            if linked(node, "scan") is self.scan():
                views.lookAt(self.logic.surfaces(node) or [node])
            else:  # The user has moved on to another scan meanwhile.
                node.SetDisplayVisibility(False)

        start = self.logic.startCine if self._isWholeCine() else self.logic.startSegmentation
        self._fitting = start(*inputs, side=side, search=search, replacing=previous)
        if self.session.job is None:
            self.session.run(self._fitting, show)
            return
        with slicer.util.WaitCursor():  # One scan need not wait for a build or a batch, which has the progress bar.
            show(self._fitting.wait())

    def refresh(self) -> None:
        if self.scan() is None:
            self.settings.setNode("scan", next(reversed(scansInScene()), None))
        self.form.refresh()
        self.result.refresh()
        self._landmarksWatch.follow(self.landmarks())
        self._scanWatch.follow(self.scan())
        self.placeButton.checked = views.isPlacing(self.landmarks())
        say(self.hint, self._hint() if self.placeButton.checked else "")

    def close(self) -> None:
        self._landmarksWatch.follow(None)
        self._scanWatch.follow(None)
        self.result.close()

    def _isWholeCine(self) -> bool:
        return self.logic.isCine(self.scan()) and not self.settings["oneFrame"]

    def _chooseLandmarks(self, markupsNode: slicer.vtkMRMLMarkupsNode | None) -> None:
        if self.scan():
            link(self.scan(), "landmarks", markupsNode)

    def _unplaced(self) -> list[str]:
        node = self.landmarks()
        if node is None:
            return []
        return [
            node.GetNthControlPointLabel(n) for n in range(node.GetNumberOfControlPoints()) if not isPlaced(node, n)
        ]

    def _hint(self) -> str:
        if obstacle(self.session.model) or not self._unplaced():
            return ""
        hints, name = hintsOf(self.session.model()), self._unplaced()[0]
        if name not in hints:
            return ""
        if not self.session.model().hints:
            return f"Click once to say where to look: {hints[name].lower()}."
        return (
            f"Click {name} ({list(hints).index(name) + 1} of {len(hints)}): {hints[name][:1].lower()}{hints[name][1:]}"
        )

    def _place(self) -> None:
        """Stop, go on with an unfinished list, or start afresh."""
        if views.isPlacing(self.landmarks()):
            views.stopPlacing()
            return
        earlier, unplaced = self.landmarks(), self._unplaced()
        if not unplaced or not set(unplaced) <= set(hintsOf(self.session.model())):
            self.logic.addLandmarks(self.session.modelName(), self.scan())
            if earlier:
                earlier.SetDisplayVisibility(False)
        views.startPlacing(self.landmarks())

    def _canPlace(self) -> None:
        self.session.model()
        scanOf(self.scan())

    def _canApply(self) -> None:
        names = self.session.model().hints
        scanOf(self.scan())
        if self._isWholeCine() or (self._fitting and self._fitting.running):
            self.session.requireIdle()
        placed = NodeSpace.of(self.scan()).pointsOf(self.landmarks())
        missing = ", ".join(self._unplaced() or list(names)[len(placed) :])
        isEnough = len(placed) >= len(names) or arePointers(self.session.model(), placed)
        require(not placed or isEnough, f"Still to place: {missing}. Or set Landmarks to None.")
