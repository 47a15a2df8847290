"""Even out the slow fall of grey toward the middle of a CBCT, which is called cupping.

Without this, thin bone in the middle of the head, such as sella's, is darker than the cheeks,
and no one bone level could show it. Soft tissue is much the same everywhere, so its local grey
tells how far each part of the scan has been dimmed.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
from scipy import ndimage

from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.sampling import medians_on_grid, smoothed
from cephalo.core.shapes import Array
from cephalo.core.threads import cores
from cephalo.pose.coarse import largest_piece, value_range
from cephalo.pose.padding import without_padding

_SAMPLE_MM = 5.0
_SMOOTHING_MM = 15.0
_TOLERANCES = (0.3, 0.2, 0.12, 0.08, 0.08)
"""In each round, a sample counts as soft tissue if it is about this near to the estimate."""
_EVEN_ENOUGH = 0.05
"""Fat and muscle alone make the estimate vary by this much on a medical CT."""
_copies: WeakKeyDictionary[Volume, Volume | None] = WeakKeyDictionary()
"""This holds each scan's clean copy, or None for a scan that needs none."""


def cleaned(volume: Volume, levels: Levels) -> Volume:
    """Give a scan with air for its padding and with even greys, as every later step reads it.

    Where that takes a copy, the copy is made once, and kept as long as the scan itself.
    """
    if volume not in _copies:
        clean = evened(without_padding(volume, levels.air, levels.soft), levels)
        _copies[volume] = None if clean is volume else clean
    return _copies[volume] or volume


def evened(volume: Volume, levels: Levels) -> Volume:
    """Give a copy in which soft tissue has one grey everywhere, or the scan itself if it has."""
    if levels.dry:
        return volume
    steps = np.round(_SAMPLE_MM / volume.spacing).astype(int).clip(1, volume.size)[::-1]
    lengths = volume.voxels.shape
    samples = [np.arange(step // 2, n, step) for step, n in zip(steps, lengths, strict=True)]
    values = medians_on_grid(volume.voxels, *samples)
    density = (values - levels.air) / (levels.soft - levels.air)
    inside = largest_piece(ndimage.binary_erosion(density > 0.4, border_value=1))
    if not inside.any():
        return volume
    soft = _local_soft_tissue(density, inside, _SMOOTHING_MM / (steps * volume.spacing[::-1]))
    if np.ptp(np.percentile(soft[inside], [5, 75])) < _EVEN_ENOUGH:
        return volume
    return replace(volume, voxels=_brightened(volume.voxels, levels.air, 1 / soft - 1, samples))


def _local_soft_tissue(density: Array, inside: Array, smoothing: Array) -> Array:
    """Estimate the grey of soft tissue about each sample, as a share of the scan's own level."""
    soft = np.ones_like(density)
    for tolerance in _TOLERANCES:
        excess = density / soft - 1
        weight = inside / (1 + (excess / tolerance) ** 2) ** 2
        sums, weights = (
            smoothed(part, smoothing, truncate=2.5) for part in (weight * excess, weight)
        )
        soft *= 1 + sums / (weights + 0.003)
    return np.asarray(soft.clip(0.4, 2))


def _brightened(voxels: Array, air: float, gain: Array, samples: list[Array]) -> Array:
    """Add to each voxel a share of its height above air. ``gain`` is that share at the samples."""
    to_slices, to_rows, to_columns = map(_interpolation, samples, voxels.shape)
    gain = (gain @ to_columns.T).astype(np.float32)
    result, (lowest, highest) = np.empty_like(voxels), value_range(voxels)

    def brighten(k: int) -> None:
        near = to_slices[k] > 0
        plane = voxels[k] - np.float32(air)
        np.maximum(plane, 0, out=plane)
        plane *= to_rows @ np.tensordot(to_slices[k, near], gain[near], 1)
        plane += voxels[k]
        result[k] = plane.clip(lowest, highest, out=plane)

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(brighten, range(len(voxels))))
    return result


def _interpolation(samples: Array, length: int) -> Array:
    """Give the matrix that takes values at the samples to every index along one axis."""
    columns = [np.interp(np.arange(length), samples, one) for one in np.eye(len(samples))]
    return np.array(columns, np.float32).T
