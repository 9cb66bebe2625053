"""The two steps of checking a result, on the Segment and Batch tabs: look where it is least sure, and accept it."""

from collections.abc import Callable

import slicer

from ..logic.record import Record
from . import views
from .form import Form, require


class ReviewButtons:
    def __init__(self, form: Form, node: Callable[[], slicer.vtkMRMLSegmentationNode | None]) -> None:
        self._session, self._node = form.session, node
        tip = "Go to where the fit is least sure. Press again for the next structure."
        self.doubtButton = form.button("Show doubt", tip, self._showDoubt, self._hasResult)
        tip = "Record that you have checked this. A batch's case is saved first, and a cine is accepted whole."
        self.acceptButton = form.button("Accept", tip, self._accept, self._canAccept)

    def _hasResult(self) -> None:
        require(self._node(), "Open a case first.")

    def _showDoubt(self) -> None:
        with slicer.util.WaitCursor():
            mark = self._session.logic.showDoubt(self._node())
        views.centreSlices(slicer.util.arrayFromMarkupsControlPoints(mark, world=True)[0])

    def _canAccept(self) -> None:
        self._hasResult()
        require(not Record.current(self._node()).isAccepted, "You have accepted it.")

    def _accept(self) -> None:
        views.stopPlacing()
        with slicer.util.WaitCursor():
            self._session.logic.acceptResult(self._node())
