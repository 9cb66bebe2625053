"""Keeping the result in hand true to the user's edits, also while the Segment Editor is the module on show."""

import qt
import slicer

from ..logic.record import Record
from .form import obstacle
from .session import Session
from .watch import Watch
from .widgets import soon

PAUSE_MILLISECONDS = 800
"""Measuring holds Slicer up for a moment, so it waits for a pause between strokes."""


class EditFollower:
    def __init__(self, session: Session) -> None:
        self._session, self._timer = session, soon(self._paused)
        self._timer.setInterval(PAUSE_MILLISECONDS)
        kinds = slicer.vtkSegmentation
        events = [kinds.SourceRepresentationModified, kinds.SegmentModified, kinds.SegmentAdded, kinds.SegmentRemoved]
        self._watch = Watch(events, self._edited)
        self._followed: slicer.vtkMRMLSegmentationNode | None = None

    def follow(self, node: slicer.vtkMRMLSegmentationNode | None) -> None:
        """Catch up with this result's edits now, and after each further one."""
        self._timer.stop()
        self._watch.follow(node)
        if node and node is not self._followed and not obstacle(lambda: Record.of(node)):
            self._session.attempt(lambda: self._session.logic.followEdits(node), asked=False)
        self._followed = node

    def _edited(self) -> None:
        self._followed = None
        self._timer.start()

    def _paused(self) -> None:
        if qt.QApplication.mouseButtons() & qt.Qt.LeftButton:  # The next stroke has begun.
            self._timer.start()
        else:
            self._session.refresh()
