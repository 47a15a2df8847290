"""One subject's landmark files, merged by label."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.io import tables
from cephalo.io.damage import opening
from cephalo.io.fcsv import read_fcsv
from cephalo.io.labels import identify
from cephalo.io.landmark_csv import read_csv
from cephalo.io.markups import Points, read_markups

READERS = {".json": read_markups, ".fcsv": read_fcsv} | dict.fromkeys(tables.SUFFIXES, read_csv)


@dataclass(frozen=True, eq=False)
class LandmarkSet:
    positions: Array
    """29 x 3 in LPS, a pair at its midpoint, NaN where missing. 2D points lie at l = 0."""
    pair_spans: Array
    """Left minus right, for each landmark given on both sides."""
    in_patient_space: bool
    unknown_labels: tuple[str, ...]
    in_mm: bool = True
    """False for pixels."""


def read_landmarks(paths: Sequence[Path]) -> LandmarkSet:
    files = [(path.name, _read(path)) for path in paths]
    merged = merge_points((name, *point) for name, points in files for point in points.placed)
    if len(units := {points.in_mm for _, points in files}) > 1:
        raise CephaloError("bad-landmarks", "The files mix pixels and mm; give one kind.")
    return replace(merged, in_mm=all(units))


def merge_points(points: Iterable[tuple[str, str, Array]]) -> LandmarkSet:
    """From (source's name, label, point): a point is LPS, or x anterior and y superior."""
    found: dict[str, dict[str | None, Array]] = defaultdict(dict)
    unknown, dimensions = [], set()
    for source, label, point in points:
        if (match := identify(label)) is None:
            unknown.append(label)
            continue
        symbol, side = match
        if not all(abs(value) < 1e9 for value in point.tolist()):
            raise CephaloError(
                "bad-landmarks", f"{source} gives {label} no usable position; correct it."
            )
        if found[symbol] and (side is None or found[symbol].keys() & {side, None}):
            raise CephaloError(
                "duplicate-landmark",
                f"{symbol} is given twice (again as '{label}' in {source}); "
                "give one subject, with each landmark once.",
            )
        dimensions.add(len(point))
        found[symbol][side] = point if len(point) == 3 else np.array([0, -point[0], point[1]])
    if len(dimensions) > 1:
        raise CephaloError("bad-landmarks", "The files mix 2D and 3D points; give one kind.")
    positions = np.full((len(SYMBOLS), 3), np.nan)
    for symbol, sides in found.items():
        positions[INDEX[symbol]] = sum(sides.values()) / len(sides)
    spans = [sides["left"] - sides["right"] for sides in found.values() if len(sides) == 2]
    return LandmarkSet(positions, np.reshape(spans, (-1, 3)), dimensions == {3}, tuple(unknown))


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
