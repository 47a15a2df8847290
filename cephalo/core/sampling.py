"""Read a scan's grey values with less noise, by medians that keep edges and padding exact."""

import numpy as np

from cephalo.core.images import Volume
from cephalo.core.shapes import Array


def local_medians(voxels: Array, k: Array, j: Array, i: Array) -> Array:
    """Give the median of each listed voxel and its four neighbours in the slice."""
    rows, columns = voxels.shape[1:]
    a, b = (voxels[k, j, (i + step).clip(0, columns - 1)] for step in (-1, 1))
    c, d = (voxels[k, (j + step).clip(0, rows - 1), i] for step in (-1, 1))
    middle = (
        np.maximum(np.minimum(a, b), np.minimum(c, d)),
        np.minimum(np.maximum(a, b), np.maximum(c, d)),
    )
    median = voxels[k, j, i].clip(np.minimum(*middle), np.maximum(*middle))
    return np.asarray(median, dtype=np.float32)


def medians_at(volume: Volume, points: Array) -> Array:
    """Give those medians at the voxels nearest to patient points (..., 3)."""
    at = np.round(volume.to_index(points)).astype(int).clip(0, volume.size - 1)
    return local_medians(volume.voxels, at[..., 2], at[..., 1], at[..., 0])
