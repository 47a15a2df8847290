"""Read the TPS and NTS files of morphometric software, which know their points only by order."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PureWindowsPath

import numpy as np

from cephalo.core.errors import CephaloError, listing
from cephalo.core.shapes import Array
from cephalo.io.damage import opening
from cephalo.io.markups import Points
from cephalo.io.tables import BLANK, number
from cephalo.io.text import read_text

_NTS_HEADER = re.compile(
    r"1\s+(?P<rows>\d{1,9})(?P<named_rows>L?)\s+(?P<columns>\d{1,9})(?P<named_columns>L?)\s+"
    r"(?:0|1\s+(?P<missing>\S+))(?:[ \t]+DIM\s*=\s*(?P<dimensions>[23]))?\s",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class Specimen:
    """One subject in a file that may hold many."""

    names: tuple[str, ...]
    places: Array
    """One row for each point, with NaN for a missing one."""
    in_mm: bool = True
    labels: tuple[str, ...] = ()
    """The points' labels, in the few files that give them."""


@dataclass(frozen=True)
class PointOrder:
    """What the user says about such a file: its points' labels in order, and whom to read."""

    labels: tuple[str, ...] = ()
    specimen: str | None = None

    def points_of(self, path: Path, specimens: list[Specimen]) -> Points:
        chosen = self._chosen(path, specimens)
        labels, count = self.labels or chosen.labels, len(chosen.places)
        if len(labels) != count:
            given = f"the order names {len(labels)}" if labels else "does not name them"
            raise CephaloError(
                "bad-landmarks",
                f"{path.name} has {count} points and {given}; list them all with --order, or in a "
                "manifest's column 'order', such as S,N,A,B, with - for one to leave out.",
            )
        placed = [
            (label, place)
            for label, place in zip(labels, chosen.places, strict=True)
            if label.casefold() not in BLANK and not np.isnan(place).all()
        ]
        return Points(placed, chosen.in_mm)

    def _chosen(self, path: Path, specimens: list[Specimen]) -> Specimen:
        named = [specimen for specimen in specimens if self.specimen in specimen.names]
        if len(named or specimens) == 1:
            return (named or specimens)[0]
        names = listing([specimen.names[0][:40] for specimen in specimens])
        raise CephaloError(
            "bad-landmarks",
            f"{path.name} holds {len(specimens)} specimens ({names}); name one of them with "
            "--specimen, or in a manifest's column 'specimen'.",
        )


def listed_labels(order: str | os.PathLike[str] | Sequence[str] | None) -> tuple[str, ...]:
    """Read an order: a list of labels, a text that parts them with commas, or a file of them."""
    if not isinstance(order, str | os.PathLike):
        return tuple(order or ())
    text = str(order)
    if not isinstance(order, str) or os.path.isfile(order) or not re.search(r"[,;\s]", text):
        with opening(Path(order)):
            text = read_text(Path(order))
    separator = r"[,;\t]|\r\n?|\n" if re.search(r"[,;\t\r\n]", text.strip()) else " "
    return tuple(filter(None, (label.strip(' "') for label in re.split(separator, text))))


def read_tps(path: Path) -> list[Specimen]:
    """Read a TPS file. Its y runs upward, and a point digitised on an image is in pixels."""
    _, *parts = re.split(r"(?im)^LM(3?) *=", _lines(path))
    if not parts:
        raise _bad(path, "has no line LM= or LM3=")
    specimens = []
    for index, (solid, text) in enumerate(zip(parts[::2], parts[1::2], strict=True), start=1):
        count, *lines = text.strip().split("\n")
        keys = {key.upper(): value for key, value in re.findall(r"(?m)^(\w+) *= *(.*)", text)}
        rows = [line.split() for line in takewhile(lambda line: "=" not in line, lines)]
        widths = {len(row) for row in rows}
        if str(len(rows)) != count or widths not in ({3}, {3 if solid else 2}):
            raise _bad(path, f"does not give specimen {index} its {count[:9]} points, one a line")
        places = _numbers(path, [word for row in rows for word in row]).reshape(len(rows), -1)
        places[(places == -1).all(axis=1) | (places == 9999).all(axis=1)] = np.nan
        (scale,) = _numbers(path, [keys.get("SCALE") or "1"])
        if not scale > 0:
            raise _bad(path, f"gives specimen {index} a SCALE that is not above zero")
        image = PureWindowsPath(keys.get("IMAGE", ""))
        names = tuple(filter(None, (keys.get("ID"), image.stem, image.name))) or (str(index),)
        in_mm = bool(keys.get("SCALE")) or not image.name or places.shape[1] == 3
        stated = re.fullmatch(r"Landmarks: (.*)", keys.get("COMMENT", ""))
        labels = tuple(stated[1].split(",")) if stated else ()
        specimens.append(Specimen(names, places * scale, in_mm, labels))
    return specimens


def read_nts(path: Path) -> list[Specimen]:
    """Read an NTS file: one row for each specimen, or else one specimen with a row a point."""
    text = re.sub(r"(?m)^[\"'].*\n", "", _lines(path))
    if (header := _NTS_HEADER.match(text)) is None:
        raise _bad(path, "has no header such as '1 1 58 0 DIM=2'")
    rows, columns, words = int(header["rows"]), int(header["columns"]), text[header.end() :].split()
    names = words[:rows] if header["named_rows"] else []
    words = words[len(names) + (columns if header["named_columns"] else 0) :]
    dimensions = columns if columns in (2, 3) else int(header["dimensions"] or 0)
    if not dimensions:
        raise _bad(path, "does not end its header with DIM=2 or DIM=3")
    if not words or len(words) != rows * columns or columns % dimensions:
        raise _bad(path, f"does not hold the {rows} rows of {columns} numbers that it announces")
    values = _numbers(path, words).reshape(rows, -1, dimensions)
    values[(values == _numbers(path, [header["missing"] or "NA"])).all(axis=-1)] = np.nan
    if columns == dimensions:
        return [Specimen((path.stem,), values[:, 0], labels=tuple(names))]
    names = names or [str(index + 1) for index in range(rows)]
    return [Specimen((name,), places) for name, places in zip(names, values, strict=True)]


def _lines(path: Path) -> str:
    """Read a file's text without its empty lines, and without blanks around the others."""
    return "".join(f"{line.strip()}\n" for line in read_text(path).splitlines() if line.strip())


def _numbers(path: Path, words: list[str]) -> Array:
    try:
        return np.array([np.nan if word.casefold() in BLANK else number(word) for word in words])
    except ValueError as error:
        raise _bad(path, "has text where a number belongs") from error


def _bad(path: Path, fault: str) -> CephaloError:
    return CephaloError("bad-landmarks", f"{path.name} {fault}; correct it or export it again.")
