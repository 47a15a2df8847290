"""Read landmarks from JSON: Slicer's ``.mrk.json`` point lists and Aariz's annotations."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cephalo.core.shapes import Array
from cephalo.io.damage import damaged
from cephalo.io.text import read_text

TO_LPS = {"LPS": np.array([1.0, 1.0, 1.0]), "RAS": np.array([-1.0, -1.0, 1.0])}
_PLACED = {"defined": True, "undefined": False, "preview": False, "missing": False}


@dataclass(frozen=True, eq=False)
class Points:
    """What a reader finds in one landmark file."""

    placed: list[tuple[str, Array]]
    """Each label with its point: LPS, or x anterior and y superior."""
    in_mm: bool = True


def read_markups(path: Path) -> Points:
    try:
        content = json.loads(read_text(path))
        in_mm = "markups" in content
        if in_mm:
            points = [point for markup in content["markups"] for point in _control_points(markup)]
        else:
            points = [_annotated(entry) for entry in content["landmarks"]]
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        raise damaged(path, "Slicer markups or Aariz") from error
    return Points([(label, place) for label, place in points if not np.isnan(place).all()], in_mm)


def _control_points(markup: dict[str, Any]) -> list[tuple[str, Array]]:
    """List a point list's points. One that is not placed has stale numbers, or none at all."""
    units = markup.get("coordinateUnits")
    in_micrometres = units == "um" or (isinstance(units, list) and units[:1] == ["um"])
    to_lps = TO_LPS[markup.get("coordinateSystem", "LPS").upper()] * (1e-3 if in_micrometres else 1)
    return [
        (str(point.get("label", "")), np.array(point["position"], dtype=float).reshape(3) * to_lps)
        for point in markup.get("controlPoints") or []
        if point.get("position") and _PLACED[point.get("positionStatus", "defined").strip().lower()]
    ]


def _annotated(entry: dict[str, Any]) -> tuple[str, Array]:
    """Read one of Aariz's points. They are pixels, whose rows run downward."""
    pixel = entry.get("value") or {"x": None, "y": None}
    column, row = np.array([pixel["x"], pixel["y"]], dtype=float).reshape(2)
    return str(entry["symbol"]), np.array([column, -row])
