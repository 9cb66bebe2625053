"""Rows of controls that keep themselves in step with the settings."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import ctk
import qt
import slicer

from FourierSSMLib.core.errors import InputError

from .session import Session
from .widgets import note, say

T = TypeVar("T")

TABLES = "Case tables (*.csv *.xlsx)"
WRITABLE_TABLES = "Case tables (*.csv)"
MODELS = "Shape models (*.fssm)"
Options = dict[str, str]
"""Each setting's caption. The first is the default, and its setting is empty."""


class Form:
    """Methods make a control and return it; `add` puts it in the form."""

    def __init__(self, session: Session, widget: qt.QWidget | None = None) -> None:
        self.session = session
        self.widget = qt.QWidget() if widget is None else widget
        self.layout = qt.QFormLayout(self.widget)
        self.layout.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        self._updates: list[Callable[[], None]] = []

    def refresh(self) -> None:
        for update in self._updates:
            update()

    def add(self, widget: qt.QWidget, label: str = "", shownIf: Callable[[], object] | None = None) -> Any:
        caption = qt.QLabel(label) if label else None
        if caption is None:
            self.layout.addRow(widget)
        else:
            self.layout.addRow(caption, widget)

        def update() -> None:
            for part in [widget] if caption is None else [widget, caption]:
                part.visible = bool(shownIf and shownIf())

        if shownIf:
            self._updates.append(update)
        return widget

    def section(self, title: str, collapsed: bool = False) -> Form:
        box = ctk.ctkCollapsibleButton()
        box.text = title
        self.layout.addRow(box)
        section = Form(self.session, box)
        box.collapsed = collapsed
        self._updates.append(section.refresh)
        return section

    def button(
        self, text: str, tip: str, action: Callable[[], object], needs: Callable[[], object] | None = None
    ) -> qt.QPushButton:
        """Disabled for as long as `needs` raises an InputError, whose message is then the tool tip."""
        button = qt.QPushButton(text)
        button.connect("clicked()", lambda: self.session.attempt(action))

        def update() -> None:
            reason = obstacle(needs) if needs else ""
            button.enabled, button.toolTip = not reason, reason or tip

        self._updates.append(update)
        return button

    def reason(self, needs: Callable[[], object]) -> qt.QLabel:
        """A line that says why a button is disabled."""
        label = note()
        self._updates.append(lambda: say(label, obstacle(needs)))
        return label

    def path(self, key: str, tip: str, files: str = "", writable: bool = False) -> ctk.ctkPathLineEdit:
        """A file that matches `files`, or a folder if that is empty."""
        edit, kinds = ctk.ctkPathLineEdit(), ctk.ctkPathLineEdit
        edit.filters = (kinds.Files if files else kinds.Dirs) | (kinds.Writable if writable else kinds.Readable)
        edit.nameFilters = [files] if files else []
        edit.options = kinds.DontConfirmOverwrite  # A table is added to, and a model is replaced only after asking.
        edit.showHistoryButton = False
        edit.sizeAdjustPolicy = kinds.AdjustToMinimumContentsLength
        edit.toolTip = tip
        # Its own signals are silent while the text does not match `files`, as with .CSV or a name with no suffix.
        # Hiding the history button replaces the line edit, so this must come after it.
        self._keep(
            key, edit.findChild(qt.QLineEdit), "textChanged(QString)", lambda: edit.currentPath, edit.setCurrentPath
        )
        return edit

    def choice(self, key: str, tip: str, options: Options | Callable[[], Options]) -> qt.QComboBox:
        box = qt.QComboBox()
        offered: Options = {}
        box.toolTip = tip

        def update() -> None:
            nonlocal offered
            if (current := options() if callable(options) else options) != offered:
                offered = current
                box.clear()
                box.addItems(list(offered.values()))
            value = self.session.settings[key]
            box.setCurrentIndex(list(offered).index(value) if value in offered else 0)

        def store() -> None:
            self.session.settings[key] = list(offered)[box.currentIndex]

        self.whenChanged(box, "currentIndexChanged(int)", store)
        self._updates.append(update)
        return box

    def check(self, key: str, text: str, tip: str, action: Callable[[], object] | None = None) -> qt.QCheckBox:
        box = qt.QCheckBox(text)
        box.toolTip = tip
        self._keep(key, box, "toggled(bool)", lambda: "yes" * box.checked, lambda on: box.setChecked(bool(on)))
        if action:
            self.whenChanged(box, "toggled(bool)", action)
        return box

    def nodes(
        self, types: Sequence[str], tip: str, current: Callable[[], Any], choose: Callable[[Any], None], none: str
    ) -> slicer.qMRMLNodeComboBox:
        box = slicer.qMRMLNodeComboBox()
        box.nodeTypes = list(types)
        box.showChildNodeTypes = box.addEnabled = box.removeEnabled = False
        box.noneEnabled, box.noneDisplay, box.toolTip = True, none, tip
        box.setMRMLScene(slicer.mrmlScene)
        # Not currentNodeChanged: the box moves to a neighbour by itself when its node goes or a scene is imported.
        self.whenChanged(box, "nodeActivated(vtkMRMLNode*)", lambda: choose(box.currentNode()))
        self._updates.append(lambda: box.setCurrentNode(current()))
        return box

    def whenChanged(self, widget: qt.QWidget, signal: str, action: Callable[[], object]) -> None:
        """Act on the user's changes, but not on our own redrawing or on a scene that is opening or closing."""

        def changed() -> None:
            if not self.session.redrawing and not slicer.mrmlScene.IsBatchProcessing():
                self.session.attempt(action)

        widget.connect(signal, changed)

    def _keep(
        self, key: str, widget: qt.QWidget, signal: str, read: Callable[[], str], show: Callable[[str], None]
    ) -> None:
        settings, shown = self.session.settings, ""

        def store() -> None:
            nonlocal shown
            settings[key] = shown = read()

        def update() -> None:
            nonlocal shown
            if settings[key] != shown:  # Otherwise leave alone what the user may be typing.
                shown = settings[key]
                show(shown)

        self.whenChanged(widget, signal, store)
        self._updates.append(update)


def obstacle(needs: Callable[[], object]) -> str:
    """The reason why something cannot run yet, or the empty string."""
    try:
        needs()
    except InputError as error:
        return str(error)
    return ""


def orNone(get: Callable[[], T]) -> T | None:
    """For what is shown only once its inputs are sound."""
    try:
        return get()
    except InputError:
        return None


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise InputError(otherwise)
