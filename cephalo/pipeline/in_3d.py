"""A scan's tracing gains its points in 3D and its frontal radiograph."""

from dataclasses import replace

import numpy as np

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.case import Picture, Tracing
from cephalo.core.geometry import Geometry, Plane, unit
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.shapes import Array, present
from cephalo.lifting import lift
from cephalo.lifting.blocks import Scan
from cephalo.pose.field import find_field

_LEVEL_LINES = (("Po", "Or"), ("PNS", "ANS"))
"""Frankfort's line levels the head, or else the palate's, which is about parallel to it."""


def head_in(volume: Volume, levels: Levels, tracing: Tracing) -> tuple[Scan, dict[str, Array]]:
    """Give a scan its head's own axes, and the lateral points on its midsagittal plane.

    The axes are the same whichever way the lateral radiograph was projected.
    """
    picture, record = tracing.picture, tracing.projection
    assert picture is not None and picture.midplane is not None and record is not None
    geometry = picture.geometry
    plane = picture.midplane if record.view.adjusted else record.fitted_plane or picture.midplane
    places = geometry.meet(geometry.project(tracing.landmarks.positions), plane)
    lateral = dict(zip(SYMBOLS, places, strict=True))
    backwards = tracing.detection is not None and tracing.detection.notes.faces_backwards
    lines = [lateral[front] - lateral[back] for back, front in _LEVEL_LINES]
    forward = next(filter(present, lines), -geometry.right if backwards else geometry.right)
    forward = unit(forward - (forward @ plane.normal) * plane.normal)
    left = -plane.normal if backwards else plane.normal
    axes = np.array([left, forward, np.cross(forward, left)])
    origin = geometry.meet(geometry.project(geometry.centre), plane)
    return Scan(volume, levels, origin, axes, find_field(volume, levels).contains), lateral
