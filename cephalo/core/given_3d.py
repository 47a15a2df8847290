"""Pick out the points in 3D from a user's own landmark files."""

import numpy as np

from cephalo.core.landmarks import KEYS_3D, Key, Landmarks, Side, Space
from cephalo.core.shapes import present, radius

_BASION = ("ba", "basion")
"""Basion counts in 3D alone, so the readers keep it under whatever label it has."""
_LEAST_DEPTH = 0.1
"""Points count as 3D only if their depth reaches this many face radii.

Flatter ones were traced on a radiograph, and say nothing of left and right.
"""


def points_in_3d(given: Landmarks) -> tuple[Landmarks | None, list[str]]:
    """Pick out the landmarks in 3D, and name the labels that were used for them.

    There are none unless the points have depth, and at least one has a side.
    """
    points = {key: given[key] for key in KEYS_3D}
    used = [label for label in given.unknown_labels if label.strip().casefold() in _BASION][:1]
    for label in used:
        points[Key("Ba")] = given[Key(label)]
    placed = {key: point.position for key, point in points.items() if present(point.position)}
    if given.space is not Space.PATIENT or all(key.side is Side.MIDLINE for key in placed):
        return None, []
    positions = np.array(list(placed.values()))
    thinnest = np.linalg.svd(positions - positions.mean(axis=0), compute_uv=False)[-1]
    if thinnest / np.sqrt(len(positions)) <= _LEAST_DEPTH * radius(positions):
        return None, []
    return Landmarks(points, Space.PATIENT), used
