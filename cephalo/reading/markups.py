"""Slicer's ``.mrk.json`` point lists."""

import json
from pathlib import Path

import numpy as np

from cephalo.reading.damage import damaged
from cephalo.shapes import Array

_TO_LPS = {"LPS": np.array([1.0, 1.0, 1.0]), "RAS": np.array([-1.0, -1.0, 1.0])}


def read_markups(path: Path) -> list[tuple[str, Array]]:
    """The placed points, in LPS. One that is not placed keeps stale numbers, and is left out."""
    try:
        return [
            (
                str(point.get("label", "")),
                np.array(point["position"], dtype=float).reshape(3)
                * _TO_LPS[markup.get("coordinateSystem", "LPS")],
            )
            for markup in json.loads(path.read_bytes())["markups"]
            for point in markup.get("controlPoints", [])
            if point.get("positionStatus", "defined") == "defined"
        ]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, "Slicer markups") from error
