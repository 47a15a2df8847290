"""Fill a QTableWidget in place, which keeps its selection and scroll position during a drag."""

from collections.abc import Sequence
from typing import Any

import qt


class Table:
    """The only writer of its widget's texts."""

    def __init__(self, widget: Any) -> None:
        self._widget = widget
        self._texts: dict[tuple[int, int], str] = {}

    def fill(self, rows: Sequence[Sequence[str]]) -> None:
        texts = {(r, c): text for r, row in enumerate(rows) for c, text in enumerate(row)}
        changed = {cell: text for cell, text in texts.items() if self._texts.get(cell) != text}
        self._widget.rowCount = len(rows)
        for cell, text in changed.items():
            if cell in self._texts:
                self._widget.item(*cell).setText(text)
            else:
                self._widget.setItem(*cell, qt.QTableWidgetItem(text))
        self._texts = texts
        # A header that fits itself would measure the whole table for each changed cell.
        for column in {column for _row, column in changed}:
            self._widget.resizeColumnToContents(column)
