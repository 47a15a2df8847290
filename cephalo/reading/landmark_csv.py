"""Landmark tables: ``landmark,x,y`` or ``landmark,l,p,s``."""

import codecs
import csv
import io
from pathlib import Path

import numpy as np

from cephalo.errors import CephaloError
from cephalo.reading.damage import damaged
from cephalo.shapes import Array

_UNPLACED = {"", "na", "n/a", "nan"}


def read_csv(path: Path) -> list[tuple[str, Array]]:
    data = path.read_bytes()
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    for delimiter in ",;\t":
        try:
            table = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
        except csv.Error as error:
            raise damaged(path, "CSV") from error
        for line, row in enumerate(table, start=1):
            header = [cell.strip().casefold() for cell in row]
            for axes in ("lps", "xy"):
                # Columns x, y and z would not say which way the axes point.
                if {"landmark", *axes} <= set(header) and "z" not in header:
                    columns = [header.index(name) for name in ("landmark", *axes)]
                    return _points(path, table, line, columns)
    raise CephaloError(
        "bad-landmarks",
        f"{path.name} has no header row 'landmark,x,y' or 'landmark,l,p,s'; add the one that fits.",
    )


def _points(
    path: Path, table: list[list[str]], header_line: int, columns: list[int]
) -> list[tuple[str, Array]]:
    points, width = [], len(table[header_line - 1])
    for line, row in enumerate(table[header_line:], start=header_line + 1):
        label, *cells = (row[c].strip() if c < len(row) else "" for c in columns)
        if all(cell.casefold() in _UNPLACED for cell in cells):
            continue
        try:
            if any(cell.strip() for cell in row[width:]):
                raise ValueError("more cells than the header, as unquoted decimal commas make")
            numbers = [float(cell.replace(",", ".").replace("\u2212", "-")) for cell in cells]
        except ValueError as error:
            raise CephaloError(
                "bad-landmarks",
                f"Line {line} of {path.name} ({' | '.join(row)}) does not hold "
                f"{len(cells)} coordinates; correct or remove it.",
            ) from error
        points.append((label, np.array(numbers)))
    return points
