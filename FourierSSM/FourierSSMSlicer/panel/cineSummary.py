"""What the Segment tab adds for a cine: a line about all its frames, and the volume curve."""

from collections.abc import Callable

import slicer
import vtk

from ..logic.frames import framesOf
from .form import Form, obstacle
from .watch import Watch
from .widgets import CAUTION, note, say


class CineSummary:
    def __init__(self, form: Form, node: Callable[[], slicer.vtkMRMLSegmentationNode | None]) -> None:
        self._logic, self._node = form.session.logic, node
        self.line = note()
        self.curveButton = form.button("Volume curve", "Plot the volumes over the frames.", self._plot)
        self._watch = Watch([vtk.vtkCommand.ModifiedEvent], form.session.refreshSoon)

    def follow(self) -> None:
        """Redraw whenever another frame is shown."""
        frames = framesOf(self._node())
        self._watch.follow(frames.browser if frames else None)

    def refresh(self) -> None:
        frames = framesOf(self._node())
        self.curveButton.visible = frames is not None
        if frames is None:
            say(self.line, "")
        elif problem := obstacle(lambda: self._describe(f"Frame {frames.frame} of {len(frames.items)}")):
            say(self.line, problem, CAUTION)

    def close(self) -> None:
        self._watch.follow(None)

    def _describe(self, shown: str) -> None:
        cycle, doubtful = self._logic.cycle(self._node()), self._logic.framesToReview(self._node())
        phases = [f"{phase} is frame {number + 1}" for phase, number in cycle.phases.items()]
        review = f"Frames to review: {', '.join(map(str, doubtful))}." if doubtful else "No frame needs review."
        remarks = [*cycle.measures.concerns, *(f"Note: {text}" for text in cycle.notes)]
        text = "\n".join([f"{'; '.join([shown, *phases])}. {review}", *remarks])
        say(self.line, text, CAUTION if doubtful or cycle.measures.concerns else "")

    def _plot(self) -> None:
        slicer.modules.plots.logic().ShowChartInLayout(self._logic.plotVolumes(self._node()))
