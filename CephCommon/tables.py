"""Fill a QTableWidget in place, which keeps its selection and scroll position during a drag."""

from collections.abc import Sequence
from typing import Any

import qt


def fill(table: Any, rows: Sequence[Sequence[str]]) -> None:
    table.rowCount = len(rows)
    for row, texts in enumerate(rows):
        for column, text in enumerate(texts):
            if (item := table.item(row, column)) is None:
                table.setItem(row, column, qt.QTableWidgetItem(text))
            elif item.text() != text:
                item.setText(text)


def fit_columns(table: Any) -> None:
    table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.ResizeToContents)
