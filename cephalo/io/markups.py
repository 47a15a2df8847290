"""Landmarks in JSON: Slicer's ``.mrk.json`` point lists and Aariz's annotations."""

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
    placed: list[tuple[str, Array]]
    """Each label with its point: LPS, or x anterior and y superior."""
    in_mm: bool = True


def read_markups(path: Path) -> Points:
    try:
        content = json.loads(read_text(path))
        if "markups" not in content:
            return Points([_annotated(entry) for entry in content["landmarks"]], in_mm=False)
        return Points([point for markup in content["markups"] for point in _placed(markup)])
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged(path, "Slicer markups or Aariz") from error


def _placed(markup: dict[str, Any]) -> list[tuple[str, Array]]:
    """A point that is not placed keeps stale numbers, and is left out."""
    to_mm = 1e-3 if markup.get("coordinateUnits") == "um" else 1
    signs = TO_LPS[markup.get("coordinateSystem", "LPS").upper()] * to_mm
    return [
        (str(point.get("label", "")), np.array(point["position"], dtype=float).reshape(3) * signs)
        for point in markup.get("controlPoints", [])
        if _PLACED[point.get("positionStatus", "defined").strip().casefold()]
    ]


def _annotated(entry: dict[str, Any]) -> tuple[str, Array]:
    """Aariz's points are pixels, whose rows run downward."""
    pixel = np.array([entry["value"]["x"], entry["value"]["y"]], dtype=float)
    return str(entry["symbol"]), pixel * [1, -1]
