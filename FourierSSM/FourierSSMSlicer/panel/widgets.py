"""Plain Qt pieces that several tabs use."""

from collections.abc import Callable, Sequence

import qt

ALARM, CAUTION, GOOD = "#d9412f", "#c77700", "#2e9147"
"""Legible on Slicer's light and dark themes."""


def note() -> qt.QLabel:
    """A line that wraps, shows users' text as it is, and takes no room while it is empty."""
    label = qt.QLabel()
    label.wordWrap = True
    label.setTextFormat(qt.Qt.PlainText)
    label.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
    # A long path must not widen Slicer's module panel.
    label.minimumWidth = 1
    label.visible = False
    return label


def say(label: qt.QLabel, text: str, colour: str = "") -> None:
    label.text = text
    label.styleSheet = f"color: {colour}" if colour else ""
    label.visible = bool(text)


def literal(text: str) -> str:
    """Qt takes a single & for a keyboard shortcut."""
    return text.replace("&", "&&")


def row(first: qt.QWidget, *others: qt.QWidget, even: bool = False) -> qt.QWidget:
    """Side by side. The first takes the spare width, unless `even`."""
    widget = qt.QWidget()
    layout = qt.QHBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.addWidget(first, 1)
    for other in others:
        layout.addWidget(other, int(even))
    return widget


def filler() -> qt.QWidget:
    """Takes the spare height of a tab, which is as tall as the tallest, so that its rows stay together."""
    widget = qt.QWidget()
    widget.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Expanding)
    return widget


def soon(action: Callable[[], None]) -> qt.QTimer:
    """A timer that, once started, runs `action` when Slicer is next idle."""
    timer = qt.QTimer()
    timer.setSingleShot(True)
    timer.setInterval(0)
    timer.connect("timeout()", action)
    return timer


def plainTable(editable: bool) -> qt.QTableWidget:
    table = qt.QTableWidget()
    if not editable:
        table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        table.setSelectionBehavior(qt.QAbstractItemView.SelectRows)
    table.setSelectionMode(qt.QAbstractItemView.SingleSelection)
    table.setSizePolicy(qt.QSizePolicy.Expanding, qt.QSizePolicy.Fixed)
    table.wordWrap = False
    rows = table.verticalHeader()
    rows.visible, rows.defaultSectionSize = False, rows.minimumSectionSize + 4
    table.horizontalHeader().stretchLastSection = True
    return table


class Grid:
    """A read-only table of text whose rows can be selected."""

    def __init__(self, visibleRows: int, onSelected: Callable[[int], None] | None = None) -> None:
        self.widget = plainTable(editable=False)
        self.widget.visible = False
        self.rows: Sequence[dict[str, str]] = []
        self._visibleRows = visibleRows
        if onSelected:
            self.widget.connect("cellClicked(int,int)", lambda number, _column: onSelected(number))

    def show(self, rows: Sequence[dict[str, str]]) -> None:
        if rows == self.rows:
            return
        self.rows, table = rows, self.widget
        headings = list(rows[0]) if rows else []
        table.visible = bool(rows)
        table.setRowCount(len(rows))
        table.setColumnCount(len(headings))
        table.setHorizontalHeaderLabels([plainName(heading) for heading in headings])
        for number, cells in enumerate(rows):
            for column, heading in enumerate(headings):
                table.setItem(number, column, qt.QTableWidgetItem(cells[heading]))
        fitToRows(table, self._visibleRows)


def fitToRows(table: qt.QTableWidget, mostRows: int) -> None:
    """Columns as wide as their text, and as tall as its rows with room for the heading and a scroll bar."""
    for column in range(table.columnCount - 1):
        table.resizeColumnToContents(column)
    table.setFixedHeight(table.verticalHeader().defaultSectionSize * (min(table.rowCount, mostRows) + 2))


def plainName(column: str) -> str:
    """`shaft_width_mm` as `Shaft width (mm)`."""
    units = {"mm": "mm", "mm2": "mm²", "cm2": "cm²", "ml": "ml", "g": "g", "deg": "°", "percent": "%"}
    *words, last = (word.upper() if word in ("lv", "rv", "edv", "esv") else word for word in column.split("_"))
    text = " ".join([*words, f"({units[last]})" if words and last in units else last])
    return text[:1].upper() + text[1:]
