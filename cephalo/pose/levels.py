"""Find the grey values of air, soft tissue and bone, as a CBCT is seldom in Hounsfield units."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from cephalo.core.errors import CephaloError
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.sampling import medians_on_grid
from cephalo.core.shapes import Array
from cephalo.pose.padding import corner_value, margins

_BINS, _SAMPLES = 200, 250_000
_THICKER_THAN_BONE_MM = 20.0
"""A cube with this side fits nearly anywhere in a head, and nearly nowhere in its bones."""


def estimate_levels(volume: Volume) -> Levels:
    """Read a scan's levels from an even sample of its voxels."""
    stride = max(1, round((volume.voxels.size / _SAMPLES) ** (1 / 3)))
    grid = [np.arange(0, length, stride) for length in volume.voxels.shape]
    values = medians_on_grid(volume.voxels, *grid)
    floor, padding = values.min(), corner_value(volume.voxels)
    padded = margins(values == padding)
    levels = _of_a_dry_skull(np.where(padded, floor, values), stride * volume.spacing[::-1])
    levels = levels or _above_deep_padding(values, floor, padding)
    return levels or _from_histogram(np.where(padded, floor, values))


def with_bone_of(levels: Levels, values: Array) -> Levels:
    """Take for bone the upper quartile of the dense values, which a little metal does not move."""
    dense = values[values > levels.soft + 0.25 * (levels.soft - levels.air)]
    return replace(levels, bone=float(np.percentile(dense, 75))) if dense.size else levels


def _of_a_dry_skull(values: Array, spacing: Array) -> Levels | None:
    """Give the levels if the scan holds only thin matter, with nothing darker enclosed in it."""
    background, top = np.percentile(values, [50, 99]).tolist()
    margin = 0.15 * (top - background)
    matter = values > background + margin
    if not matter.any():
        return None
    cube = np.round(_THICKER_THAN_BONE_MM / spacing).astype(int).clip(2)
    if ndimage.minimum_filter(matter, cube).sum() > 0.02 * matter.sum():
        return None
    # Where a head fills most of the scan, the background is its flesh. Then darker air reaches
    # into it, at the sinuses and under the nose and chin. Padding does not, as a field is convex.
    darker = values < background - margin
    if np.count_nonzero(darker & _between(~darker)) > 0.003 * np.count_nonzero(~darker):
        return None
    faintest, bone = np.percentile(values[matter], [5, 75]).tolist()
    # Flesh would have been a little darker than the faintest bone.
    soft = max(faintest - 0.15 * (bone - faintest), background + 0.2 * (bone - background))
    return Levels(background, soft, bone, dry=True)


def _above_deep_padding(values: Array, floor: float, corner: float | None) -> Levels | None:
    """Give the levels if padding far below air has been blended with the scan by a resampling."""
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

    Part 0 is the lowest value alone, which is air or padding. Soft tissue is the largest part
    well above air.
    """
    floor, ceiling = values.min(), values.max()
    if floor == ceiling:
        raise CephaloError(
            "no-head", "The scan is blank: nearly all of it is one grey value; check the export."
        )
    # The lowest value may be padding far below air, and the highest may be clipped metal.
    inner = values[(values > floor) & (values < ceiling)]
    cuts = _valleys(inner if inner.size > 0.01 * values.size else values[values > floor])
    part = np.digitize(values, [floor, *cuts], right=True)
    medians = np.array([np.median(values[part == index]) for index in range(len(cuts) + 2)])

    air = floor if not cuts or _floor_is_air(part) else medians[1]
    bright = medians > air + 0.25 * (medians[-1] - air)
    soft = medians[np.argmax(np.bincount(part.ravel()) * bright)]
    return with_bone_of(Levels(float(air), float(soft), float(2 * soft - air)), values)


def _floor_is_air(part: Array) -> bool:
    """Tell air from padding: air also occurs inside the head, and nothing else surrounds that."""
    brightest = part == part.max()
    enclosed = _between(brightest)
    inside = np.bincount(part[enclosed & ~brightest], minlength=2)
    # Dark streaks of metal may reach the padding's value, so the first test is not enough.
    around = np.count_nonzero((part == 1) & ~enclosed)
    surrounded = around > max(3 * inside[1], 0.3 * brightest.sum())
    return bool(inside[0] > 0.02 * inside.sum() and not surrounded)


def _between(mask: Array) -> Array:
    """Find the voxels that are in the mask, or have some of it on both sides along any axis."""
    found = np.zeros_like(mask)
    for axis in range(mask.ndim):
        before = np.logical_or.accumulate(mask, axis)
        found |= before & np.flip(np.logical_or.accumulate(np.flip(mask, axis), axis), axis)
    return found


def _valleys(values: Array) -> list[float]:
    """Find the deep valleys of a histogram. Fat, muscle and bone mostly have none between them."""
    low, high = np.percentile(values, [0.2, 99.5])
    if low == high:
        return []
    counts, edges = np.histogram(values, _BINS, (low, high))
    density = ndimage.gaussian_filter1d(counts.astype(float), _BINS / 50, mode="constant")
    cuts: list[float] = []
    start = 0
    while True:
        rest = density[start:]
        below, above = np.maximum.accumulate(rest), np.maximum.accumulate(rest[::-1])[::-1]
        share = np.cumsum(counts[start:]) / values.size
        deep = (rest < 0.5 * np.minimum(below, above)) & (share > 0.02) & (share < share[-1] - 0.02)
        if not deep.any():
            return cuts
        valley = np.flatnonzero(ndimage.label(deep)[0] == 1)
        cuts.append(edges[start + valley[np.argmin(rest[valley])]])
        start += valley[-1] + 1
