"""Sliders that move the mean shape along its first modes."""

import json

import ctk
import qt
import slicer

from . import views
from .form import Form, orNone
from .widgets import row

MOST_MODES = 5
REACH = 3.0
"""Standard deviations either way."""


class ModeSliders:
    def __init__(self, form: Form) -> None:
        self.session, self.logic, self.settings = form.session, form.session.logic, form.session.settings
        self.sliders = [ctk.ctkSliderWidget() for _ in range(MOST_MODES)]
        self.labels = [qt.QLabel() for _ in self.sliders]
        for label, slider in zip(self.labels, self.sliders, strict=True):
            slider.minimum, slider.maximum, slider.decimals, slider.singleStep = -REACH, REACH, 1, 0.1
            slider.suffix = " SD"
            form.layout.addRow(label, slider)
            form.whenChanged(slider, "valueChanged(double)", self._move)
        self.meanButton = form.button("Mean shape", "Set every mode to zero.", self._showMean, self.session.model)
        self.plotButton = form.button("Variance plot", "How much each mode explains.", self._plot, self.session.model)
        form.add(row(self.meanButton, self.plotButton, even=True))
        self._nodes: list[slicer.vtkMRMLModelNode] = []

    def refresh(self) -> None:
        shares, weights = self._shares(), json.loads(self.settings["weights"] or "[]")
        for mode, (label, slider) in enumerate(zip(self.labels, self.sliders, strict=True)):
            label.visible = slider.visible = mode < len(shares)
            label.text = f"Mode {mode + 1} ({shares[mode]:.0f} %)" if mode < len(shares) else ""
            slider.value = weights[mode] if mode < len(weights) else 0.0

    def _shares(self) -> list[float]:
        return orNone(lambda: self.logic.varianceShares(self.session.model()).tolist()) or []

    def _move(self) -> None:
        # The camera is aimed only when the shape comes into view, and then is the user's.
        inView = self._nodes and all(node.GetScene() and node.GetDisplayVisibility() for node in self._nodes)
        self._show([slider.value for slider in self.sliders][: len(self._shares())], aim=not inView)

    def _showMean(self) -> None:
        self._show([], aim=True)

    def _show(self, weights: list[float], aim: bool) -> None:
        self.settings["weights"] = json.dumps(weights)
        self._nodes = self.logic.showShape(self.session.model(), weights)
        if aim:
            views.lookAt(self._nodes, slices=False)

    def _plot(self) -> None:
        slicer.modules.plots.logic().ShowChartInLayout(self.logic.plotVariance(self.session.model()))
