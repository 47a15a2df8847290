"""One subject's landmark files, merged by label."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from cephalo.core.anatomy import INDEX
from cephalo.core.errors import CephaloError
from cephalo.core.geometry import on_sagittal_plane
from cephalo.core.landmarks import LATERAL, Key, Landmark, Landmarks, Side, Space
from cephalo.core.shapes import Array
from cephalo.io import tables
from cephalo.io.damage import opening
from cephalo.io.fcsv import read_fcsv
from cephalo.io.labels import identify
from cephalo.io.landmark_csv import read_csv
from cephalo.io.markups import Points, read_markups

READERS = {".json": read_markups, ".fcsv": read_fcsv} | dict.fromkeys(tables.SUFFIXES, read_csv)
_FURTHEST = 1e9
"""No coordinate of a head is this large, in any unit."""


def read_landmarks(paths: Sequence[Path]) -> Landmarks:
    """Read all of one subject's files as one set of landmarks."""
    files = [(path.name, _read(path)) for path in paths]
    merged = merge_points((name, *point) for name, points in files for point in points.placed)
    if len(units := {points.in_mm for _, points in files}) > 1:
        raise CephaloError("bad-landmarks", "The files mix pixels and mm; give one kind.")
    return merged if all(units) else replace(merged, space=Space.PIXELS)


def merge_points(given: Iterable[tuple[str, str, Array]]) -> Landmarks:
    """Match labelled points to Cephalo's landmarks, keeping every side and every unknown point.

    Each is (its source's name, its label, its place): LPS, or x anterior and y superior.
    A landmark that is given by side also gets its point for the side view, midway between them.
    """
    points: dict[Key, Landmark] = {}
    sides_of: dict[str, dict[str | None, Array]] = defaultdict(dict)
    dimensions, times_seen = set(), Counter[str]()
    for source, label, place in given:
        position = place if len(place) == 3 else on_sagittal_plane(place)
        if (match := identify(label)) is None:
            times_seen[label] += 1
            name = label if times_seen[label] == 1 else f"{label} ({times_seen[label]})"
            points[Key(name)] = Landmark(position)
            continue
        symbol, side = match
        if not all(abs(value) < _FURTHEST for value in place.tolist()):
            raise CephaloError(
                "bad-landmarks", f"{source} gives {label} no usable position; correct it."
            )
        sides = sides_of[symbol]
        if sides and (side is None or side in sides or None in sides):
            raise CephaloError(
                "duplicate-landmark",
                f"{symbol} is given twice (again as '{label}' in {source}); "
                "give one subject, with each landmark once.",
            )
        dimensions.add(len(place))
        sides[side] = position
        if side is not None:
            points[Key(symbol, Side(side))] = Landmark(position)
        points[LATERAL[INDEX[symbol]]] = Landmark(np.asarray(sum(sides.values()) / len(sides)))
    if len(dimensions) > 1:
        raise CephaloError("bad-landmarks", "The files mix 2D and 3D points; give one kind.")
    return Landmarks(points, Space.PATIENT if dimensions == {3} else Space.PLANE)


def _read(path: Path) -> Points:
    with opening(path):
        path.stat()
        if path.suffix.lower() not in READERS:
            raise CephaloError(
                "unsupported",
                f"{path.name} is not a .mrk.json, .fcsv, .csv or .xlsx landmark file; "
                "save it as one of these.",
            )
        return READERS[path.suffix.lower()](path)
