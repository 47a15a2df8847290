"""Tables as spreadsheets and people save them: text in any dialect, or xlsx."""

import csv
import io
import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cephalo.core.errors import CephaloError
from cephalo.io.damage import damaged

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
BLANK = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
"""What people and programs write for no value, in lower case."""
_END, _UNCLOSED = "end", "<a quote that is never closed>"
Grid = list[list[str]]


@dataclass(frozen=True)
class Row:
    line: int
    cells: dict[str, str]
    """By the header's name in lower case."""
    overflows: bool
    """It has more cells than the header, as an unquoted comma makes."""
    text: str


def read_text(path: Path) -> str:
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:  # Excel's plain "CSV" is not Unicode.
        return data.decode("cp1252", errors="replace")


def read_table(
    path: Path, headers: Sequence[Sequence[str]], unique: Sequence[str] = ()
) -> tuple[Sequence[str], list[Row]] | None:
    """The first of ``headers`` whose names all stand in one row, and the filled rows below.

    Like those names, the ``unique`` ones may head one column only.
    """
    for grid in _sheets(path) if path.suffix.lower().startswith(".xls") else dialects(path):
        for line, row in enumerate(grid, start=1):
            names = [cell.casefold().lstrip("# ") for cell in row]
            for header in (header for header in headers if {*header} <= {*names}):
                if twice := [name for name in (*header, *unique) if names.count(name) > 1]:
                    raise CephaloError(
                        "bad-table", f"{path.name} has two columns '{twice[0]}'; keep one."
                    )
                if _UNCLOSED in grid[-1]:
                    raise CephaloError(
                        "bad-table", f"Line {len(grid)} of {path.name} has an open quote; close it."
                    )
                return header, list(_rows(names, grid[line:], line + 1))
    return None


def dialects(path: Path) -> Iterator[Grid]:
    """A text file's cells under each delimiter in turn."""
    text = read_text(path)
    for delimiter in ",;\t|":
        # A quote that is never closed would swallow all later rows, and so this last one.
        lines = io.StringIO(f"{text}\n{_END}", newline="")
        try:
            rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            *grid, end = ([cell.strip() for cell in row] for row in rows)
        except csv.Error as error:
            raise damaged(path, "CSV") from error
        if end != [_END]:
            grid.append([*end[:-1], _UNCLOSED])
        yield grid


def number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def _rows(names: list[str], grid: Grid, first_line: int) -> Iterator[Row]:
    for line, row in enumerate(grid, start=first_line):
        if any(row) and [cell.casefold() for cell in row] != names:
            cells = dict(zip(names, row + [""] * len(names), strict=False))
            yield Row(line, cells, any(row[len(names) :]), " | ".join(row))


def _sheets(path: Path) -> list[Grid]:
    import openpyxl

    data = path.read_bytes()
    try:
        with warnings.catch_warnings(action="ignore"):
            shown, typed = (
                openpyxl.load_workbook(io.BytesIO(data), data_only=only) for only in (True, False)
            )
    except Exception as error:  # Its zip and XML errors share no narrower base.
        raise damaged(path, "xlsx") from error
    return [
        [
            [_text(cell, typed[sheet.title][cell.coordinate].value) for cell in row]
            for row in sheet.iter_rows()
        ]
        for sheet in sorted(shown.worksheets, key=lambda sheet: sheet.sheet_state != "visible")
    ]


def _text(cell: Any, typed: Any) -> str:
    """What the cell shows; a formula that was never calculated shows itself."""
    value = typed if cell.value is None and cell.data_type == "n" else cell.value
    if isinstance(value, int | float) and value % 1 == 0:
        zeros = len(cell.number_format) if {*cell.number_format} == {"0"} else 0
        return str(int(value)).zfill(zeros)
    return "" if value is None else str(value).strip()
