"""What a NRRD, NIfTI or MHA header states, where ITK would fill in a default.

A cut header raises EOFError, and one of another format ValueError.
"""

import math
import os
import re
import struct
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.io.voxel_blocks import Block, inflated

_LONGEST = 1 << 20
_PATIENT_SPACES = "(right-anterior|left-anterior|left-posterior)-superior|ras|las|lps"
_NIFTI_TYPES = {2: "u1", 4: "i2", 8: "i4", 16: "f4", 64: "f8", 256: "i1", 512: "u2", 768: "u4"}
_NIFTI_TYPES |= {1024: "i8", 1280: "u8"}
_NIFTI_MM = {1: 1000.0, 3: 0.001}
_UNIT_MM = {
    r"|\?+|unknown|mm|millimet(er|re)s?": 1.0,
    "cm|centimet(er|re)s?": 10.0,
    "m|met(er|re)s?": 1000.0,
    "[uµμ]m|microns?|micromet(er|re)s?": 0.001,
    "px|pixels?|voxels?": 0.0,
}


@dataclass(frozen=True, eq=False)
class Header:
    alone: bytes
    """The header as a file that names no other, for ITK to read the grid from."""
    block: Block | None
    """None for text and for lists of files, which are left to ITK."""
    size: list[int]
    has_spacing: bool
    has_orientation: bool
    sform: Array | None = None
    """Axes and origin in LPS mm, with the shear and scale that ITK drops."""
    sform_only: bool = False
    unit_mm: float = 1.0
    """The length of the unit that ITK reports the grid in."""


def nrrd_header(path: Path) -> Header:
    head = _head(path)
    if not head.startswith(b"NRRD"):
        raise ValueError
    end = re.search(rb"\r?\n\r?\n", head)
    text = (head[: end.end()] if end else head).decode("latin-1")
    pairs = re.findall(r"(?m)^([A-Za-z ]+): +([^\r\n]*)", text)
    fields = {key.replace(" ", "").lower(): value.strip(" \t") for key, value in pairs}
    name, encoding = fields.get("datafile"), fields.get("encoding", "").lower()
    if not end and name is None:
        raise EOFError
    block = None
    if encoding in ("raw", "gz", "gzip") and not int(fields.get("lineskip", 0)):
        big, skip = fields.get("endian", "").lower() == "big", int(fields.get("byteskip", 0))
        if place := _data_place(path, name, len(text)):
            block = Block(*place, encoding != "raw", big, skip)
    sizes = [int(size) for size in fields.get("sizes", "").split()]
    directions = re.findall(r"\([^)]*\)|none", fields.get("spacedirections", ""))
    steps = [math.hypot(*_numbers(step)) for step in directions]
    in_space, by_axis = (re.findall(r'"(.*?)"', fields.get(k, "")) for k in ("spaceunits", "units"))
    long_axes = [unit for unit, size in zip(by_axis[:3], sizes, strict=False) if unit and size > 1]
    unit_mm = _unit_mm(path, in_space[:3] + long_axes)
    kept = re.findall(r"(?im)^(?!data ?file:|byte ?skip:).*\S", text, re.ASCII)
    return Header(
        "\n".join([*kept, "\n"]).encode("latin-1"),
        block,
        sizes,
        unit_mm > 0 and _spaced(steps or _numbers(fields.get("spacings", "")), sizes),
        bool(directions and re.fullmatch(_PATIENT_SPACES, fields.get("space", "").lower())),
        unit_mm=unit_mm,
    )


def mha_header(path: Path) -> Header:
    head = _head(path)
    if not (end := re.search(rb"ElementDataFile.*(\n|\Z)", head)):
        raise ValueError
    text = head[: end.end()].decode("latin-1")
    fields: dict[str, str] = dict(re.findall(r"(?m)^\s*(\w+)[ \t]*[=:][ \t]*(.*?)[ \t\r]*$", text))

    def is_set(key: str, default: str = "False") -> bool:
        return fields.get(key, default).startswith(("T", "t", "1"))

    name, block = fields.get("ElementDataFile", ""), None
    place = _data_place(path, None if name.upper() == "LOCAL" else name, len(text))
    if place and is_set("BinaryData", "True") and not int(fields.get("HeaderSize", 0)):
        big = is_set("BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "False"))
        block = Block(*place, is_set("CompressedData"), big)
    sizes = [int(size) for size in fields.get("DimSize", "").split()]
    steps = _numbers(fields.get("ElementSpacing", fields.get("ElementSize", "")))
    unit_mm = _unit_mm(path, fields.get("DistanceUnits", "").split())
    return Header(
        head[: end.start()] + b"ElementDataFile = LOCAL\n",
        block,
        sizes,
        unit_mm > 0 and _spaced(steps, sizes),
        any(key in fields for key in ("TransformMatrix", "Orientation", "Rotation"))
        or fields.get("AnatomicalOrientation") == "RAI",
        unit_mm=unit_mm,
    )


def nifti_header(path: Path) -> Header:
    head = _head(path)
    if deflated := head.startswith(b"\x1f\x8b"):
        with path.open("rb") as stream:
            chunks, head = inflated(stream, 348), b""
            while len(head) < 348:
                head += next(chunks)
    if len(head) < 348:
        raise EOFError
    big = head[:4] != struct.pack("<i", 348)

    def at(offset: int, form: str) -> tuple[float, ...]:
        return struct.unpack_from(f"{'>' if big else '<'}{form}", head, offset)

    if head[4:7] == b"n+2":
        raise CephaloError("unsupported", f"{path.name} is NIfTI-2; save it as NIfTI-1 or NRRD.")
    if at(0, "i") != (348,):
        raise ValueError
    start, slope, intercept = np.nan_to_num(at(108, "3f"), posinf=0, neginf=0).tolist()
    kind, rescale = _NIFTI_TYPES.get(int(at(70, "h")[0])), (slope, intercept) if slope else (1, 0)
    block = Block(path, 0, deflated, big, max(352, int(start)), kind, rescale)
    steps, (qform, code) = np.abs(at(80, "3f")), at(252, "2h")
    sizes = [int(size) for size in at(42, "7h")][: int(at(40, "h")[0])]
    has_spacing = _spaced(steps.tolist(), sizes[:3])
    alone, sform = head[:348] + bytes(4), None
    if code in (1, 2) or code > 0 >= qform:
        sform = np.reshape(at(280, "12f"), (3, 4)) * [[-1], [-1], [1]]
        if np.allclose(np.linalg.norm(sform[:, :3], axis=0), 1, atol=1e-5):
            sform[:, :3] *= steps  # A bare rotation states no spacing; pixdim does.
        sform *= _NIFTI_MM.get(head[123] & 7, 1)
        if not (np.isfinite(sform).all() and np.linalg.det(sform[:, :3])):
            sform, has_spacing = None, has_spacing and (qform > 0 or len(sizes) < 3)
        elif not has_spacing and sum(size > 1 for size in sizes[:3]) == 3:
            has_spacing, qform = True, 0  # A qform needs pixdim, and the sform does not.
            ones = struct.pack(">3f" if big else "<3f", 1, 1, 1)
            alone = alone[:80] + ones + alone[92:252] + bytes(2) + alone[254:]
        if qform <= 0:  # ITK refuses a sheared sform that has no qform beside it.
            alone = alone[:254] + bytes(2) + alone[256:]
    return Header(alone, block, sizes, has_spacing, qform > 0 or code > 0, sform, qform <= 0)


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_LONGEST)


def _numbers(text: str) -> list[float]:
    return [float(word) for word in re.findall(r"[^\s(),]+", text.replace("none", "nan"))]


def _unit_mm(path: Path, units: list[str]) -> float:
    """The one unit of all axes, in mm; 0 for a count of pixels, which is no length."""
    names = [unit.encode("latin-1").decode(errors="replace").strip().lower() for unit in units]
    found = {next((mm for p, mm in _UNIT_MM.items() if re.fullmatch(p, n)), None) for n in names}
    length = found.pop() if found else 1.0
    if length is None or found:
        raise CephaloError(
            "unsupported",
            f"{path.name} gives its lengths in {' '.join(names)[:40]!r}; save it in mm.",
        )
    return length


def _spaced(steps: list[float], sizes: list[int]) -> bool:
    """Whether each axis has a step, but for one that is a single voxel long."""
    needed = [axis for axis, size in enumerate(sizes) if size > 1]
    return all(axis < len(steps) and 0 < abs(steps[axis]) < math.inf for axis in needed)


def _data_place(path: Path, name: str | None, after: int) -> tuple[Path, int] | None:
    """The file and offset of the data; None where it lies in several files."""
    if name is None:
        return path, after
    name = os.fsdecode(name.encode("latin-1"))
    spellings = [name, *(unicodedata.normalize(form, name) for form in ("NFC", "NFD"))]
    for spelling in spellings:  # macOS stores an accent apart from its letter.
        if (path.parent / spelling).is_file():
            return path.parent / spelling, 0
    return None
