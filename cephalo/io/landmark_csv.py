"""Read landmark tables: ``landmark,x,y``, ``landmark,l,p,s``, and Slicer's exported ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.io.markups import TO_LPS, Points
from cephalo.io.tables import BLANK, Row, number, read_table

_HEADERS = [(name, *axes) for name in ("landmark", "label") for axes in ("lps", "ras", "xy")]


def read_csv(path: Path) -> Points:
    (name, *axes), rows = read_table(path, _HEADERS) or (("",), [])
    columns = {column for row in rows for column in row.cells}
    # Columns x, y and z would not say which way the axes point.
    if not axes or (len(axes) == 2 and "z" in columns):
        raise CephaloError(
            "bad-landmarks",
            f"{path.name} has no header row 'landmark,x,y', 'landmark,l,p,s' or 'landmark,r,a,s'; "
            "add the one that fits.",
        )
    in_pixels = {"image", "x", "y", "sigma"} <= columns  # The table of 'cephalo detect'.
    signs = [1, -1 if in_pixels else 1] if len(axes) == 2 else TO_LPS["".join(axes).upper()]
    placed = [
        (row.cells[name], coordinates(path, row, axes) * signs)
        for row in rows
        if row.cells.get("defined", "").casefold() not in ("0", "false")
        and not all(row.cells[axis].casefold() in BLANK for axis in axes)
    ]
    return Points(placed, in_mm=not in_pixels)


def coordinates(path: Path, row: Row, axes: Sequence[str]) -> Array:
    """Read the numbers in a row's named columns, or refuse the row by its line."""
    try:
        if row.overflows:
            raise ValueError("more cells than the header, as unquoted decimal commas make")
        return np.array([number(row.cells[axis]) for axis in axes])
    except ValueError as error:
        raise CephaloError(
            "bad-landmarks",
            f"Line {row.line} of {path.name} ({row.text}) does not hold "
            f"{len(axes)} coordinates; correct or remove it.",
        ) from error
