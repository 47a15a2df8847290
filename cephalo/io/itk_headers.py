"""Look in the text header of a NRRD or MHA file for what SimpleITK does not report.

ITK gives 1 mm and LPS to a script's file that states no spacing or orientation, and takes the
centimetres or micrometres of a micro-CT for millimetres.
"""

import math
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array

_PATIENT_SPACES = "(right-anterior|left-anterior|left-posterior)-superior|ras|las|lps"
_UNIT_MM = {
    r"|\?+|unknown|mm|millimet(er|re)s?": 1.0,
    "cm|centimet(er|re)s?": 10.0,
    "m|met(er|re)s?": 1000.0,
    "[uµμ]m|microns?|micromet(er|re)s?": 0.001,
    "px|pixels?|voxels?": 0.0,
}


@dataclass(frozen=True, eq=False)
class TextHeader:
    """What a header itself states."""

    text: bytes
    size: list[int]
    has_steps: Array
    """Whether each of the first three axes has a length."""
    has_orientation: bool
    unit_mm: float
    """The length of the file's unit, or 0 if it counts pixels."""
    data_file: Path | None
    """The file that holds the voxels, or None if they are not in one file."""
    compressed_from: int | None
    """Where compressed voxels begin in that file."""
    is_plain: bool
    """Whether the voxels are bare little-endian numbers in the header's own file."""


def read_header(path: Path, is_nrrd: bool) -> TextHeader:
    """Read the header at the start of a file. A malformed one raises ValueError."""
    with path.open("rb") as stream:
        start = stream.read(2**20)
    end = re.search(rb"\r?\n\r?\n" if is_nrrd else rb"ElementDataFile.*\n", start)
    text = start[: end.end()] if end else start
    lines = re.findall(r"(?m)^([\w \t]+)[:=](?!=)([^\r\n]*)", os.fsdecode(text), re.ASCII)
    fields = {"".join(key.lower().split()): value.strip(" \t") for key, value in lines}
    size = [int(word) for word in fields.get("sizes" if is_nrrd else "dimsize", "").split()]
    if not 0 < len(size) == int(fields.get("dimension" if is_nrrd else "ndims", 0)) < 8:
        raise ValueError("ITK crashes on a count of axes that does not fit the size.")
    if re.search(rb"(?m)^(?!#|content:|.*:=).{500}", text) and is_nrrd:
        raise ValueError("ITK crashes while it reports so long a faulty line.")
    if is_nrrd:
        directions = re.findall(r"\([^)]*\)|none", fields.get("spacedirections", ""))
        steps = [math.hypot(*_numbers(direction)) for direction in directions]
        steps = steps or _numbers(fields.get("spacings", ""))
        by_axis = zip(re.findall('"(.*?)"', fields.get("units", "")), size[:3], strict=False)
        units = re.findall('"(.*?)"', fields.get("spaceunits", ""))[:3]
        units += [unit for unit, length in by_axis if unit and length > 1]
        oriented = bool(directions and re.fullmatch(_PATIENT_SPACES, fields.get("space", ""), re.I))
        compressed = fields.get("encoding", "").lower() in ("gz", "gzip")
        plain = (fields.get("encoding"), fields.get("endian")) == ("raw", "little")
    else:
        steps = _numbers(fields.get("elementspacing", fields.get("elementsize", "")))
        units = fields.get("distanceunits", "").split()
        has_matrix = any(key in fields for key in ("transformmatrix", "orientation", "rotation"))
        oriented = has_matrix or fields.get("anatomicalorientation") == "RAI"
        compressed = fields.get("compresseddata", "").startswith(("T", "t", "1"))
        order = fields.get("binarydatabyteordermsb"), fields.get("elementbyteordermsb", "False")
        plain = not compressed and (fields.get("binarydata"), *order) == ("True", "False", "False")
    data_file = _data_file(path, fields.get("datafile" if is_nrrd else "elementdatafile", "LOCAL"))
    skips = any(int(fields.get(key, 0)) for key in ("lineskip", "headersize"))
    compressed_from = len(text) if data_file == path else 0
    return TextHeader(
        text=text,
        size=size,
        has_steps=np.array([0 < abs(step) < math.inf for step in [*steps, 0, 0, 0][:3]]),
        has_orientation=oriented,
        unit_mm=_unit_mm(path, units),
        data_file=data_file,
        compressed_from=compressed_from if compressed and not skips else None,
        is_plain=plain and data_file == path and not skips,
    )


def _numbers(text: str) -> list[float]:
    return [float(word) for word in re.findall(r"[^\s(),]+", text.replace("none", "nan"))]


def _unit_mm(path: Path, units: list[str]) -> float:
    """Return the length of the one unit that all axes share, or refuse the file."""
    lengths = {
        next((mm for names, mm in _UNIT_MM.items() if re.fullmatch(names, unit, re.I)), None)
        for unit in units or ["mm"]
    }
    length = lengths.pop()
    if length is None or lengths:
        raise CephaloError(
            "unsupported",
            f"{path.name} gives its lengths in {' '.join(units)[:40]!r}; save it in mm.",
        )
    return length


def _data_file(path: Path, name: str) -> Path | None:
    """Find the file that a header names. macOS stores an accent apart from its letter."""
    if name.upper() == "LOCAL":
        return path
    spellings = (name, unicodedata.normalize("NFC", name), unicodedata.normalize("NFD", name))
    return next(filter(os.path.isfile, (path.parent / spelling for spelling in spellings)), None)
