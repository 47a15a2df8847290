"""The grey values of air, soft tissue and bone. Dental CBCT is seldom in Hounsfield units."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cephalo.core.errors import CephaloError
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.sampling import local_medians
from cephalo.core.shapes import Array
from cephalo.pose.padding import corner_value, margins

_BINS, _SAMPLES = 200, 250_000


def estimate_levels(volume: Volume) -> Levels:
    stride = max(1, round((volume.voxels.size / _SAMPLES) ** (1 / 3)))
    grid = np.ix_(*(np.arange(0, length, stride) for length in volume.voxels.shape))
    values = local_medians(volume.voxels, *grid)
    floor, padding = values.min(), corner_value(volume.voxels)
    if (levels := _above_deep_padding(values, floor, padding)) is not None:
        return levels
    if padding is not None and padding > floor:
        values[margins(values == padding)] = floor
    return _from_histogram(values)


def _above_deep_padding(values: Array, floor: float, corner: float | None) -> Levels | None:
    """For padding far below air that a resampling has blended with the scan, or filled around."""
    padded = values == floor
    if corner is None or padded.mean() < 0.01:
        return None
    rim = ndimage.maximum_filter(padded, 3)
    rest = values[~rim]
    low, high = np.percentile(rest, [1, 99]) if rest.size else (0, 0)
    if low == high or low - floor < 0.3 * (high - low):
        return None
    levels = _from_histogram(np.where(rim & (values < low), floor, values))
    step = levels.soft - levels.air
    # Three even levels may as well be air, soft tissue and bone, unless the corners tell.
    least_gap = 0.8 if abs(corner - levels.air) < 0.03 * step else 1.5
    deep = levels.air - floor > least_gap * step
    return levels if deep and corner < levels.air + 0.1 * step else None


def _from_histogram(values: Array) -> Levels:
    """Split the histogram at its deep valleys, and name the parts by where and how large they are.

    Air is the darkest part, unless that is padding: one value that never occurs between bright
    voxels. Soft tissue is the largest part well above air.
    """
    floor = values.min()
    ceiling = values.max()
    if floor == ceiling:
        raise CephaloError(
            "no-head", "The scan is blank: nearly all of it is one grey value; check the export."
        )
    # The lowest value may be padding far below air, and the highest may be clipped metal.
    inner = values[(values > floor) & (values < ceiling)]
    cuts = _valleys(inner if inner.size > 0.01 * values.size else values[values > floor])
    part = np.digitize(values, [floor, *cuts], right=True)
    medians = np.array([np.median(values[part == index]) for index in range(len(cuts) + 2)])

    within = np.bincount(part[_between(part == part.max())], minlength=len(medians))[:-1]
    floor_is_air = not cuts or within[0] > 0.02 * within.sum()
    air = medians[0 if floor_is_air else 1]
    bright = medians > air + 0.25 * (medians[-1] - air)
    soft = medians[np.argmax(np.bincount(part.ravel()) * bright)]
    return with_bone_of(Levels(float(air), float(soft), float(2 * soft - air)), values)


def with_bone_of(levels: Levels, values: Array) -> Levels:
    """Bone is the upper quartile of the dense values, which a little metal does not move."""
    dense = values[values > levels.soft + 0.25 * (levels.soft - levels.air)]
    return replace(levels, bone=float(np.percentile(dense, 75))) if dense.size else levels


def _between(mask: Array) -> Array:
    """Voxels with some of the mask on both sides, along any axis."""
    found = np.zeros_like(mask)
    for axis in range(mask.ndim):
        before = np.logical_or.accumulate(mask, axis)
        found |= before & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
    return found


def _valleys(values: Array) -> list[float]:
    """The deep ones only: fat, muscle and bone mostly run into each other."""
    low, high = np.percentile(values, [0.2, 99.5])
    if low == high:
        return []
    counts, edges = np.histogram(values, _BINS, (low, high))
    density = ndimage.gaussian_filter1d(counts.astype(float), _BINS / 50, mode="constant")
    cuts, start = [], 0
    while True:
        rest = density[start:]
        below, above = np.maximum.accumulate(rest), np.maximum.accumulate(rest[::-1])[::-1]
        share = np.cumsum(counts[start:]) / values.size
        deep = (rest < 0.5 * np.minimum(below, above)) & (share > 0.02) & (share < share[-1] - 0.02)
        if not deep.any():
            break
        valley = np.flatnonzero(ndimage.label(deep)[0] == 1)
        cuts.append(edges[start + valley[np.argmin(rest[valley])]])
        start += valley[-1] + 1
    return cuts
