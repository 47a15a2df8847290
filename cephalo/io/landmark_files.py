"""Read one subject's landmark files, of any format, and merge their points by label."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from cephalo.core.anatomy import BILATERAL, ROOT_POINTS
from cephalo.core.errors import CephaloError
from cephalo.core.geometry import on_sagittal_plane
from cephalo.core.landmarks import Key, Landmark, Landmarks, Side, Space
from cephalo.core.shapes import Array
from cephalo.io import tables
from cephalo.io.damage import opening
from cephalo.io.fcsv import read_fcsv
from cephalo.io.labels import identify_all, without_list_name
from cephalo.io.landmark_csv import read_csv
from cephalo.io.markups import Points, read_markups
from cephalo.io.morphometric import PointOrder, Specimen, read_nts, read_tps

READERS: dict[str, Callable[[Path], Points | list[Specimen]]] = {
    ".json": read_markups,
    ".fcsv": read_fcsv,
    **dict.fromkeys(tables.SUFFIXES, read_csv),
    ".tps": read_tps,
    ".nts": read_nts,
}
"""Every landmark format by its suffix. A new format needs its reader, and a line here."""
FORMATS = ", ".join(READERS)
"""The formats as messages and help list them."""
_FURTHEST = 1e9
"""No coordinate of a head is this large, in any unit."""
_LONGEST_LABEL = 60


def read_landmarks(paths: Sequence[Path], order: PointOrder | None = None) -> Landmarks:
    """Read all of one subject's files as one set. ``order`` names points that have no labels."""
    files = [(path.name, _read(path, order or PointOrder())) for path in paths]
    merged = merge_points((name, *point) for name, points in files for point in points.placed)
    if len(units := {points.in_mm for _, points in files}) > 1:
        raise CephaloError("bad-landmarks", "The files mix pixels and mm; give one kind.")
    return merged if all(units) else replace(merged, space=Space.PIXELS)


def merge_points(given: Iterable[tuple[str, str, Array]]) -> Landmarks:
    """Match labelled points to Cephalo's landmarks, keeping every side and every unknown point.

    Each is (its source's name, its label, its place): LPS, or x anterior and y superior.
    A landmark that is given by side also gets its point for the side view, midway between them.
    """
    listed = list(given)
    matches = identify_all([label for _, label, _ in listed])
    points: dict[Key, Landmark] = {}
    sides_of: dict[str, dict[str | None, Array]] = defaultdict(dict)
    dimensions, times_seen = set(), Counter[str]()
    for (source, whole_label, place), match in zip(listed, matches, strict=True):
        label = without_list_name(whole_label, source)[:_LONGEST_LABEL]
        position = place if len(place) == 3 else on_sagittal_plane(place)
        is_usable = all(abs(value) < _FURTHEST for value in place.tolist())
        if match is None:
            times_seen[label] += 1
            is_taken = times_seen[label] > 1 or label in ROOT_POINTS
            key = Key(f"{label} ({times_seen[label]})" if is_taken else label)
            points[key] = Landmark(position) if is_usable else Landmark()
            continue
        symbol, side = match
        if not is_usable:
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
        middle = Landmark(np.asarray(sum(sides.values()) / len(sides)))
        points[Key(symbol, Side.BOTH if symbol in BILATERAL else Side.MIDLINE)] = middle
    if len(dimensions) > 1:
        raise CephaloError("bad-landmarks", "The files mix 2D and 3D points; give one kind.")
    return Landmarks(points, Space.PATIENT if dimensions == {3} else Space.PLANE)


@lru_cache(maxsize=4)
def _cohort_file(path: Path, *unchanged_while: int) -> Points | list[Specimen]:
    """Read a file of many specimens once, however many rows of a manifest name it."""
    return READERS[path.suffix.lower()](path)


def _read(path: Path, order: PointOrder) -> Points:
    with opening(path):
        status = path.stat()
        if (reader := READERS.get(path.suffix.lower())) is None:
            raise CephaloError(
                "unsupported", f"{path.name} is no landmark file; save it as one of {FORMATS}."
            )
        if path.suffix.lower() in (".tps", ".nts"):
            found = _cohort_file(path, status.st_ino, status.st_size, status.st_mtime_ns)
        else:
            found = reader(path)
    return found if isinstance(found, Points) else order.points_of(path, found)
