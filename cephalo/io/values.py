"""Bring voxel values to the form that the ray tracer takes: finite, and of a small type."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from cephalo.core.shapes import Array

TYPES = (np.uint8, np.int16, np.uint16, np.float32)
"""The tracer is compiled for these types."""


def rescaled(stored: Array, slope: float, intercept: float) -> Array:
    """Apply a slope and an intercept. Whole numbers stay whole, which halves their memory."""
    if (slope, intercept) == (1, 0):
        return stored
    small = stored.itemsize <= 2 and max(abs(slope) * 2**16, abs(intercept)) < 2**30
    if small and slope % 1 == intercept % 1 == 0:
        return stored.astype(np.int32) * int(slope) + int(intercept)
    return stored.astype(np.float32) * np.float32(slope) + np.float32(intercept)


def gather(count: int, planes: Iterable[tuple[int, Array]]) -> Array:
    """Put numbered planes into one array, whose type widens only when a plane needs it."""
    voxels: Array = np.zeros(0)
    for index, plane in planes:
        if not voxels.size:
            own = plane.dtype.newbyteorder("=")
            kind = own if own in TYPES else np.float32 if own.kind == "f" else np.int16
            voxels = np.zeros((count, *plane.shape), kind)
        if not _holds(voxels.dtype, plane):
            wide = np.dtype(next(t for t in TYPES if _holds(t, plane) and _holds(t, voxels)))
            voxels = voxels.view(wide) if wide.itemsize == voxels.itemsize else voxels.astype(wide)
        voxels[index] = plane
    return voxels


def _holds(kind: DTypeLike, values: Array) -> bool:
    if kind == np.float32 or np.can_cast(values.dtype, kind):
        return True
    limits = np.iinfo(np.dtype(kind).name)
    return values.dtype.kind != "f" and limits.min <= values.min() and values.max() <= limits.max


def finite(values: Array, in_place: bool = False) -> Array:
    """Replace NaN, which resampling tools leave outside the field, by the lowest value."""
    if values.dtype.kind != "f" or (np.isfinite(values.min()) and np.isfinite(values.max())):
        return values
    values = values if in_place else values.copy()
    lowest = min(plane.min(where=np.isfinite(plane), initial=np.inf) for plane in values)
    for plane in values:
        plane[~np.isfinite(plane)] = lowest if np.isfinite(lowest) else 0
    return values
