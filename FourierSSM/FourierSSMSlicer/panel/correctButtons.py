"""Correcting a result by clicks: on its boundary, or on the slice where a structure ends."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import qt
import slicer

from ..logic.frames import framesOf
from ..logic.record import Record
from ..scene.frame import placedIndices
from ..scene.links import linked
from . import views
from .form import Form, require
from .watch import Watch
from .widgets import literal, note, say, soon

Node: TypeAlias = slicer.vtkMRMLSegmentationNode


class CorrectButtons:
    def __init__(self, form: Form, node: Callable[[], Node | None], show: Callable[[Node, Node], None]) -> None:
        """`show` is given each refitted result and the one before it."""
        self._session, self._logic, self._node, self._show = form.session, form.session.logic, node, show
        self.correctButton = form.button(
            "Correct", "Click where the boundary should be; the surface refits at once.", self._toggleCorrecting
        )
        self.correctButton.checkable = True
        self.endButton = qt.QPushButton("End")
        self.endButton.toolTip = "Choose a structure, then click on the last slice that it should reach."
        self._menu = qt.QMenu(self.endButton)
        self.endButton.setMenu(self._menu)
        self.undoButton = form.button("Undo point", "Take back the last correction or end.", self._undo, self._canUndo)
        self.hint = note()
        self._offered: list[str] = []
        self._ending, self._countBefore = "", 0
        self._isRefitDue = False

        # Dragging refits when the point is let go. The timer takes the refit out of the mouse's event.
        self._refitTimer = soon(lambda: self._session.attempt(self._refit, asked=False))
        points = slicer.vtkMRMLMarkupsNode
        events = [points.PointPositionDefinedEvent, points.PointPositionUndefinedEvent, points.PointRemovedEvent]
        self._watch = Watch([*events, points.PointEndInteractionEvent], lambda: self._refitTimer.start())

    def follow(self) -> None:
        self._watch.follow(self._points())
        if self._isRefitDue and not self._session.job:
            self._isRefitDue = False
            self._refitTimer.start()

    def refresh(self) -> None:
        isPlacing = views.isPlacing(self._points())
        if not isPlacing and not self._refitTimer.active:
            self._ending = ""
        self.correctButton.checked = isPlacing and not self._ending
        say(self.hint, self._ending and f"Click on the last slice that {self._ending} should reach.")
        if (names := Record.of(self._node()).structures) != self._offered:
            self._offered = names
            self._menu.clear()
            for name in names:
                self._offer(name)

    def close(self) -> None:
        self._watch.follow(None)
        self._refitTimer.stop()
        self._isRefitDue = False

    def _offer(self, structure: str) -> None:
        action = self._menu.addAction(literal(structure))
        action.connect("triggered()", lambda: self._session.attempt(partial(self._startPlacing, structure)))

    def _points(self) -> slicer.vtkMRMLMarkupsNode | None:
        return linked(self._node(), "corrections")

    def _toggleCorrecting(self) -> None:
        if views.isPlacing(self._points()) and not self._ending:
            views.stopPlacing()
        else:
            self._startPlacing()

    def _startPlacing(self, ending: str = "") -> None:
        if frames := framesOf(self._node()):
            frames.browser.SetPlaybackActive(False)
        views.startPlacing(self._logic.corrections(self._node()))
        self._ending, self._countBefore = ending, len(placedIndices(self._points()))
        self.follow()

    def _refit(self) -> None:
        if (previous := self._node()) is None:
            return
        self._session.refreshSoon()
        if self._ending and len(placed := placedIndices(self._points())) > self._countBefore:
            self._logic.markEnd(previous, self._ending, placed[-1])
            self._ending = ""
            views.stopPlacing()
        if not framesOf(previous):
            self._show(self._logic.correct(previous), previous)
            return
        self._logic.assignFrames(previous)  # Now, because the user may move on while this waits for its turn.
        self._isRefitDue = self._session.job is not None
        if not self._isRefitDue:
            self._session.run(self._logic.startCineCorrection(previous), lambda node: self._show(node, previous))

    def _canUndo(self) -> None:
        require(placedIndices(self._points()), "There is no correction point.")

    def _undo(self) -> None:
        if points := self._points():
            points.RemoveNthControlPoint(placedIndices(points)[-1])
            self._countBefore = len(placedIndices(points))
