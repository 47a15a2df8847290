"""Write landmarks as a Slicer point list."""

from typing import Any

from cephalo.core.anatomy import NAMES
from cephalo.core.shapes import Array, present

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)


def to_markups(positions: Array) -> dict[str, Any]:
    """List all 29 points. A missing one waits to be placed, and none can be deleted by a slip."""
    points = [
        {"id": str(number), "label": symbol, "description": name}
        | (
            {"position": position.round(4).tolist(), "positionStatus": "defined"}
            if present(position)
            else {"positionStatus": "undefined"}
        )
        for number, ((symbol, name), position) in enumerate(
            zip(NAMES.items(), positions, strict=True), start=1
        )
    ]
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "fixedNumberOfControlPoints": True,
        "controlPoints": points,
        "display": {"glyphScale": 1.2, "textScale": 2.0, "sliceProjection": True},
    }
    return {"@schema": _SCHEMA, "markups": [markup]}
