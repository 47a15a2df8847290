"""Write landmarks as a Slicer point list."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.landmarks import KEYS_3D, LATERAL, Key, Landmarks, Side
from cephalo.core.shapes import Array, present
from cephalo.io.labels import identify
from cephalo.io.markups import TO_LPS
from cephalo.io.text import read_text

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)


def to_markups(landmarks: Landmarks) -> dict[str, Any]:
    """List the 29 points of a side view, and then the user's own."""
    points = dict(zip(LATERAL, landmarks.positions, strict=True))
    points |= {Key(label): position for label, position in landmarks.own.items()}
    return _point_list(points.items(), shown_off_plane=True)


def to_markups_3d(landmarks: Landmarks) -> dict[str, Any]:
    """List the points in 3D."""
    return _point_list(((key, landmarks[key].position) for key in KEYS_3D), shown_off_plane=False)


def with_points_moved(path: Path, moved: Mapping[Key, Array]) -> dict[str, Any]:
    """Give the content of a saved point list, with some points moved and all else as it was."""
    content: dict[str, Any] = json.loads(read_text(path))
    waiting = dict(moved)
    for markup in content["markups"]:
        to_mm = 1e-3 if markup.get("coordinateUnits") == "um" else 1
        to_lps = TO_LPS[markup.get("coordinateSystem", "LPS").upper()] * to_mm
        points = markup.setdefault("controlPoints", [])
        for point in points:
            if (key := key_of(str(point.get("label", "")))) in waiting:
                point.update(_placed(waiting.pop(key) / to_lps))
    points += [{"label": key.label} | _placed(place / to_lps) for key, place in waiting.items()]
    return content


def key_of(label: str) -> Key:
    """Give the key of the landmark that a label names."""
    if (match := identify(label)) is None:
        return Key(label)
    symbol, side = match
    if side is None and symbol in SYMBOLS:
        return LATERAL[SYMBOLS.index(symbol)]
    return Key(symbol, Side(side or "midline"))


def _point_list(points: Iterable[tuple[Key, Array]], shown_off_plane: bool) -> dict[str, Any]:
    """Lay out a list in which a missing point can be placed, and none deleted by a slip."""
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "fixedNumberOfControlPoints": True,
        "controlPoints": [
            {"id": str(number), "label": key.label, "description": key.name} | _placed(position)
            for number, (key, position) in enumerate(points, start=1)
        ],
        "display": {"glyphScale": 1.2, "textScale": 2.0, "sliceProjection": shown_off_plane},
    }
    return {"@schema": _SCHEMA, "markups": [markup]}


def _placed(position: Array) -> dict[str, Any]:
    if not present(position):
        return {"positionStatus": "undefined"}
    return {"position": position.round(4).tolist(), "positionStatus": "defined"}
