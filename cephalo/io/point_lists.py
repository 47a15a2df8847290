"""Write landmarks as a Slicer point list."""

from typing import Any

from cephalo.core.anatomy import NAMES
from cephalo.core.landmarks import Landmarks
from cephalo.core.shapes import present

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/"
    "Resources/Schema/markups-schema-v1.0.3.json#"
)


def to_markups(landmarks: Landmarks) -> dict[str, Any]:
    """List all 29 points, and then the user's own.

    A missing one waits to be placed, and none can be deleted by a slip.
    """
    positions = dict(zip(NAMES, landmarks.positions, strict=True)) | landmarks.own
    points = []
    for number, (label, position) in enumerate(positions.items(), start=1):
        point = {"id": str(number), "label": label, "description": NAMES.get(label, "")}
        if present(position):
            point |= {"position": position.round(4).tolist(), "positionStatus": "defined"}
        else:
            point["positionStatus"] = "undefined"
        points.append(point)
    markup = {
        "type": "Fiducial",
        "coordinateSystem": "LPS",
        "coordinateUnits": "mm",
        "fixedNumberOfControlPoints": True,
        "controlPoints": points,
        "display": {"glyphScale": 1.2, "textScale": 2.0, "sliceProjection": True},
    }
    return {"@schema": _SCHEMA, "markups": [markup]}
