"""A short table in which rows are ticked."""

from collections.abc import Callable, Sequence

import qt

from .form import Form
from .widgets import fitToRows, plainTable

Row = tuple[bool, Sequence[str]]
"""Whether it is ticked, and its cells."""


class CheckList:
    def __init__(self, form: Form, headings: list[str], onChanged: Callable[[], None], editable: bool) -> None:
        self.widget = plainTable(editable)
        self.widget.setColumnCount(len(headings))
        self.widget.setHorizontalHeaderLabels(headings)
        form.whenChanged(self.widget, "cellChanged(int,int)", onChanged)

    def rows(self) -> list[Row]:
        table = self.widget
        return [
            (
                table.item(row, 0).checkState() == qt.Qt.Checked,
                [table.item(row, column).text() for column in range(table.columnCount)],
            )
            for row in range(table.rowCount)
        ]

    def show(self, rows: Sequence[Row]) -> None:
        table = self.widget
        if [(ticked, list(cells)) for ticked, cells in rows] != self.rows():
            table.setRowCount(len(rows))
            for number, (ticked, cells) in enumerate(rows):
                for column, text in enumerate(cells):
                    table.setItem(number, column, qt.QTableWidgetItem(text))
                table.item(number, 0).setCheckState(qt.Qt.Checked if ticked else qt.Qt.Unchecked)
        fitToRows(table, 6)
