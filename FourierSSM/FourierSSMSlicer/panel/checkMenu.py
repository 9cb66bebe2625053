"""A one-line control in which any of some names are ticked."""

import json
from collections.abc import Callable

import qt

from .form import Form
from .widgets import literal


class CheckMenu:
    """The ticks are kept in the setting `key`. One whose name is no longer offered does not count."""

    def __init__(self, form: Form, key: str, tip: str, offered: Callable[[], list[str]]) -> None:
        self._form, self._key, self._offered = form, key, offered
        self.button = qt.QPushButton()
        self.button.toolTip = tip
        self.button.minimumWidth = 1  # Many names must not widen Slicer's module panel.
        self._menu = qt.QMenu(self.button)
        self.button.setMenu(self._menu)
        self._actions: dict[str, qt.QAction] = {}

    def ticked(self) -> list[str]:
        kept = json.loads(self._form.session.settings[self._key] or "[]")
        return [name for name in self._offered() if name in kept]

    def refresh(self) -> None:
        if (names := self._offered()) != list(self._actions):
            self._menu.clear()
            self._actions = {name: self._menu.addAction(literal(name)) for name in names}
            for action in self._actions.values():
                action.checkable = True
                self._form.whenChanged(action, "toggled(bool)", self._store)
        ticked = self.ticked()
        for name, action in self._actions.items():
            action.checked = name in ticked
        self.button.text = literal(", ".join(ticked)) or "Nothing"

    def _store(self) -> None:
        ticked = [name for name, action in self._actions.items() if action.checked]
        self._form.session.settings[self._key] = json.dumps(ticked)
