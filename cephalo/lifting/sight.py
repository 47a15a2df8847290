"""Where a line of sight meets the bone or the skin, for a point that is dragged in a 3D view."""

import numpy as np
from scipy import ndimage

from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.shapes import Array

SURFACE_OF_BONE = 0.3
"""This is the grey of its surface, between soft tissue at 0 and compact bone at 1."""
_REACH_MM, _STEP_MM = 120.0, 0.25
_SAME_BONE_MM = 12.0
"""A surface this close behind another is the far wall of the same bone's marrow."""


def bone_level(levels: Levels) -> float:
    """Give the grey at which a rendering shows the surface of bone."""
    return levels.soft + SURFACE_OF_BONE * (levels.bone - levels.soft)


def skin_level(levels: Levels) -> float:
    return (levels.air + levels.soft) / 2


def surface_in_sight(volume: Volume, level: float, near: Array, sight: Array) -> Array | None:
    """Find the surface that faces the viewer on the line through a point, and is nearest to it.

    The nearest is taken, and not the first, so that a point behind an arch keeps to its own bone.
    """
    steps = np.arange(-_REACH_MM, _REACH_MM, _STEP_MM)
    indices = volume.to_index(near + steps[:, None] * sight).T[::-1]
    excess = ndimage.map_coordinates(volume.voxels, indices, float, order=1, cval=np.nan) - level
    entries = np.flatnonzero((excess[:-1] < 0) & (excess[1:] >= 0))
    if not len(entries):
        return None
    nearest = steps[entries][np.abs(steps[entries]).argmin()]
    n = entries[steps[entries] > nearest - _SAME_BONE_MM][0]
    return np.asarray(
        near + (steps[n] + _STEP_MM * excess[n] / (excess[n] - excess[n + 1])) * sight
    )
