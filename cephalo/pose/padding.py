"""Find the one value with which a scanner, or a resampling, fills what it did not image."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cephalo.core.images import Volume
from cephalo.core.shapes import Array


def corner_value(voxels: Array) -> float | None:
    """Give the value of at least half the corners, which is padding or air without noise."""
    values, counts = np.unique(voxels[np.ix_(*[[0, -1]] * 3)], return_counts=True)
    return float(values[counts.argmax()]) if counts.max() >= 4 else None


def margins(same: Array) -> Array:
    """Find where ``same`` holds all the way to an edge

    A field is convex, so that is outside it.
    """
    found = np.zeros_like(same)
    for axis in range(same.ndim):
        found |= np.logical_and.accumulate(same, axis)
        found |= np.flip(np.logical_and.accumulate(np.flip(same, axis), axis), axis)
    return found


def without_padding(volume: Volume, air: float, soft: float) -> Volume:
    """Give a copy with air for padding that would pass for matter, or else the scan itself."""
    value = corner_value(volume.voxels)
    if value is None or value < air + 0.1 * (soft - air):
        return volume
    voxels = volume.voxels.copy()
    for plane in voxels:
        # Tissue has this value here and there too, but not all the way to the edge.
        same = plane == value
        columns = np.arange(same.shape[1])
        first, last = same.argmin(axis=1), len(columns) - 1 - same[:, ::-1].argmin(axis=1)
        first[same.all(axis=1)] = len(columns)
        # The voxels next to padding may be blended with it.
        first = ndimage.maximum_filter1d(first + (first > 0), 3)
        last = ndimage.minimum_filter1d(last - (last < len(columns) - 1), 3)
        plane[(columns < first[:, None]) | (columns > last[:, None])] = air
    return replace(volume, voxels=voxels)
