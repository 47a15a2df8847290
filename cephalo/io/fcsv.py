"""Read Slicer's older point lists, the ``.fcsv`` files."""

import re
from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.io.landmark_csv import coordinates
from cephalo.io.markups import TO_LPS, Points
from cephalo.io.tables import BLANK, Row, dialects, shortened
from cephalo.io.text import read_text

_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatednodeid"
_SYSTEMS = {"0": "RAS", "1": "LPS"}
_PLACED = {"": True, "0": False, "1": False, "2": True, "3": False}
"""Slicer 5 writes a point's status after the columns that it names."""


def read_fcsv(path: Path) -> Points:
    text = read_text(path)
    stated = re.search(r"#\s*CoordinateSystem\s*=\s*(\w*)", text, re.IGNORECASE)
    system = stated and _SYSTEMS.get(stated[1], stated[1].upper())
    if system is None and re.search(r"#\s*(Markups fiducial|Fiducial List)", text):
        system = "RAS"  # The only one that Slicer had before it wrote the line.
    if system not in TO_LPS:
        raise CephaloError(
            "bad-landmarks",
            f"{path.name} has no line '# CoordinateSystem = RAS' or LPS; save it again in Slicer.",
        )
    named = re.search(r"#\s*columns\s*=([^\r\n]*)", text, re.IGNORECASE)
    columns = re.findall(r"\w+", named[1].casefold() if named else _COLUMNS)
    columns += ["status", "automatic"]
    grid = max(dialects(path), key=lambda grid: sum(len(row) > 4 for row in grid.values()))
    placed = []
    for line, cells in grid.items():
        if not any(cells[1:]) or cells[0].startswith("#"):
            continue
        found = dict.fromkeys(("label", *"xyz"), "") | dict(zip(columns, cells, strict=False))
        status = found.get("status", "")
        shifted = status not in _PLACED or any(cells[len(columns) :])
        has_place = any(found[axis].casefold() not in BLANK for axis in "xyz")
        if shifted or (_PLACED[status] and has_place):
            row = Row(line, found, shifted, shortened(cells))
            placed.append((found["label"], coordinates(path, row, "xyz") * TO_LPS[system]))
    return Points(placed)
