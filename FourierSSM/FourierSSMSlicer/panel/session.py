"""What the tabs share: the logic, the settings, the message line, the one running job, and when to redraw."""

from collections.abc import Callable
from typing import Any

import qt
import slicer

from FourierSSMLib.core.errors import InputError
from FourierSSMLib.model.model import Model

from ..job import Job
from ..logic import FourierSSMLogic
from .settings import Settings
from .widgets import ALARM, note, row, say, soon

POLL_MILLISECONDS = 100
DEFAULT_MODEL = "starter:knee"


class Session:
    def __init__(self, logic: FourierSSMLogic, redraw: Callable[[], None]) -> None:
        self.logic, self.settings = logic, Settings(logic)
        self.redrawing = False
        self.job: Job[Any] | None = None
        self._redraw, self._redrawTimer = redraw, soon(self.refresh)
        self._then: Callable[[Any], None] = lambda _: None
        self._pollTimer = qt.QTimer()
        self._pollTimer.setInterval(POLL_MILLISECONDS)
        self._pollTimer.connect("timeout()", lambda: self.attempt(self._poll, asked=False))

        self.message, self.progressBar, self.cancelButton = note(), qt.QProgressBar(), qt.QPushButton("Cancel")
        self.cancelButton.connect("clicked()", lambda: self.attempt(self.cancel))
        self.progressRow = row(self.progressBar, self.cancelButton)
        self.progressRow.visible = False

    def modelName(self) -> str:
        return self.settings["model"] or DEFAULT_MODEL

    def model(self) -> Model:
        return self.logic.loadModel(self.modelName())

    def requireIdle(self) -> None:
        if self.job:
            raise InputError("Wait for the running job, or cancel it.")

    def attempt(self, action: Callable[[], object], asked: bool = True) -> None:
        """Bad input is a line in the panel; a fault of ours also goes to Slicer's log.

        What the user has just `asked` for clears the last message, and is followed by a redraw.
        """
        try:
            if asked and not self.job:
                say(self.message, "")
            action()
        except InputError as error:
            say(self.message, str(error), ALARM)
        except Exception as error:
            say(self.message, f"Failed: {error}", ALARM)
            raise
        finally:
            if asked:
                self.refreshSoon()

    def tell(self, text: str) -> None:
        say(self.message, text)

    def run(self, job: Job[Any], then: Callable[[Any], None]) -> None:
        """Show a job's progress, and hand its result to `then`."""
        self.job, self._then = job, then
        self._showProgress(job)
        self._pollTimer.start()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()
            self._finish()
            self.tell("Cancelled.")

    def refresh(self) -> None:
        if slicer.mrmlScene.IsBatchProcessing():
            return
        self.redrawing = True
        try:
            self._redraw()
        finally:
            self.redrawing = False

    def refreshSoon(self) -> None:
        """Redraw once, however many things changed, and outside the scene's own event."""
        self._redrawTimer.start()

    def close(self) -> None:
        self.cancel()
        self._redrawTimer.stop()

    def _poll(self) -> None:
        job = self.job
        if job is None:
            return
        try:
            if job.poll():
                self._showProgress(job)
                return
        finally:
            if not job.running:
                self._finish()
        self._then(job.result)

    def _showProgress(self, job: Job[Any]) -> None:
        self.progressRow.visible = True
        self.progressBar.maximum = job.status.total
        self.progressBar.value = job.status.done
        self.progressBar.format = f"{job.status.step}: %v of %m"

    def _finish(self) -> None:
        self.job = None
        self._pollTimer.stop()
        self.progressRow.visible = False
        self.refreshSoon()
