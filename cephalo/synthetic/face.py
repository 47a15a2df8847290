"""Make a face of any skeletal class, by moving the jaws of the training films' average face.

``Scripts/average_face.py`` makes that face: it warps the films to their mean shape and averages
them.
"""

from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw
from scipy import interpolate, ndimage

from cephalo.core.anatomy import INDEX, MANDIBLE, SYMBOLS, rows
from cephalo.core.shapes import Array
from cephalo.io.files import DATA, versioned_json

_MAXILLA = ("A", "ANS", "UIA", "Sn")
_BITE = ("UIT", "LIT", "UPM", "LPM", "UMT", "LMT", "Ls", "Li")
"""These go half way with each jaw, since a smooth warp cannot slide teeth past each other."""
_JAW_SHIFTS_MM = {"I": (-0.5, 3.0), "II": (1.5, -3.5), "IIIA": (-6.0, 3.0), "IIIB": (2.0, 14.0)}
"""For each class, the upper and the lower jaw go this far forward."""

_PROFILE = (
    *(("N'", -3, -52), ("N'", 1, -20), ("N'", 0, 0), ("N'", 14, 19), ("Pn", -4, -10), ("Pn", 0, 0)),
    *(("Pn", -5, 9), ("Sn", 0, 0), ("Ls", 0, 0), ("Ls", -2, 5), ("UIT", 4, 0), ("Li", 0, 0)),
    *(("Li", -3, 6), ("Pog'", -1, -12), ("Pog'", 0, 0), ("Gn", 5, 6), ("Me", -3, 7)),
    *(("Me", -30, 9), ("Me", -46, 19), ("Me", -50, 45)),
)
"""The skin runs from brow to throat through these points.

Each is a landmark, and the mm forward and down from it.
"""


@dataclass(frozen=True, eq=False)
class Face:
    grey: Array
    """The face's radiograph runs from 0 to 1, and faces right."""
    flesh: Array
    points: Array
    pixel_mm: float


def build_face(skeletal_class: str) -> Face:
    if skeletal_class not in _JAW_SHIFTS_MM:
        raise ValueError(f"skeletal_class must be one of {', '.join(_JAW_SHIFTS_MM)}")
    with versioned_json(DATA / "average_face.json", "average face", 1) as record:
        points = np.array([record["landmarks"][symbol] for symbol in SYMBOLS])
        pixel_mm = record["pixel_mm"]
    with Image.open(DATA / "average_face.png") as image:
        grey = np.asarray(image) / 255
    flesh = _silhouette(points, pixel_mm, grey.shape)

    shift = np.zeros(len(points))
    shift[rows(_MAXILLA)], shift[rows(MANDIBLE)] = np.divide(
        _JAW_SHIFTS_MM[skeletal_class], pixel_mm
    )
    shift[rows(_BITE)] = shift[rows(("A", "B"))].mean()
    shift[INDEX["PNS"]], shift[INDEX["Go"]] = shift[INDEX["A"]] / 2, shift[INDEX["B"]] / 2
    moved = points + np.outer(shift, [1, 0])
    row, column = np.indices(grey.shape)
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * grey.shape[::-1]
    spline = interpolate.RBFInterpolator(
        np.vstack([moved, corners]), np.append(shift, np.zeros(4)), kernel="linear"
    )
    source = column - spline(np.column_stack([column.ravel(), row.ravel()])).reshape(grey.shape)
    grey, flesh = (
        ndimage.map_coordinates(layer, [row, source], order=1, mode="nearest")
        for layer in (grey, flesh)
    )
    return Face(grey, flesh > 0.5, moved, pixel_mm)


def _silhouette(points: Array, pixel_mm: float, shape: tuple[int, ...]) -> Array:
    knots = np.array([points[INDEX[s]] + np.array([x, y]) / pixel_mm for s, x, y in _PROFILE])
    along = np.append(0, np.linalg.norm(np.diff(knots, axis=0), axis=1).cumsum())
    curve = interpolate.Akima1DInterpolator(along, knots)(np.linspace(0, along[-1], 500))
    outline = np.vstack([[knots[0, 0], -1], curve, [-1, shape[0] + 50], [-1, -1]])
    mask = Image.new("L", (shape[1], shape[0]))
    ImageDraw.Draw(mask).polygon(outline.ravel().tolist(), fill=1)
    return np.asarray(mask, dtype=float)
