"""The points in 3D among those that a user's own landmark files give."""

import numpy as np

from cephalo.core.landmarks import KEYS_3D, Key, Landmark, Landmarks, Side, Space
from cephalo.core.shapes import present, radius

_OTHER_LABELS = {
    "Ba": (("Basion",), ("BA",), ("ba",)),
    "RUMT": (("UR6O",),),
    "LUMT": (("UL6O",),),
    "RLMT": (("LR6O",),),
    "LLMT": (("LL6O",),),
}
"""Labels that count in 3D alone, the best first. A point lies midway between those of a group."""
_LEAST_DEPTH = 0.1
"""In face radii. Flatter points were traced on a radiograph, and say nothing of left and right."""


def points_in_3d(given: Landmarks) -> tuple[Landmarks | None, set[str]]:
    """Pick out the landmarks in 3D, and name the labels that were used for them.

    There are none unless the points have depth, and at least one has a side.
    """
    points, used = {}, {"Ba"}
    for key in KEYS_3D:
        points[key] = given[key]
        for group in _OTHER_LABELS.get(key.label, ()):
            if not present(points[key].position) and all(Key(x) in given.points for x in group):
                points[key] = Landmark(np.mean([given[Key(x)].position for x in group], axis=0))
                used.update(group)
    placed = {key: point.position for key, point in points.items() if present(point.position)}
    if given.space is not Space.PATIENT or all(key.side is Side.MIDLINE for key in placed):
        return None, set()
    positions = np.array(list(placed.values()))
    thinnest = np.linalg.svd(positions - positions.mean(axis=0), compute_uv=False)[-1]
    if thinnest / np.sqrt(len(positions)) <= _LEAST_DEPTH * radius(positions):
        return None, set()
    return Landmarks(points, Space.PATIENT), used
