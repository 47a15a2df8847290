"""The grey values of air, soft tissue and bone. Dental CBCT is seldom in Hounsfield units."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cephalo.errors import CephaloError
from cephalo.images import Volume
from cephalo.shapes import Array

_BINS = 200


@dataclass(frozen=True)
class Levels:
    air: float
    soft: float
    bone: float


def estimate_levels(volume: Volume) -> Levels:
    """Soft tissue is the brightest distinct peak of the histogram, and air the one below it."""
    stride = max(1, round((volume.voxels.size / 1e6) ** (1 / 3)))
    values = volume.voxels[::stride, ::stride, ::stride].astype(np.float32).ravel()
    floor, ceiling = float(values.min()), float(values.max())
    if floor == ceiling:
        raise CephaloError("no-head", "The scan is blank: it has one grey value; check the export.")
    # The lowest value may be padding far below air, and the highest may be clipped metal.
    inner = values[(values > floor) & (values < ceiling)]
    groups = _populations(inner if inner.size > 0.01 * values.size else values[values > floor])
    air = float(np.median(groups[-2])) if len(groups) > 1 else floor
    soft = float(np.median(groups[-1]))
    dense = values[values > soft + 0.25 * (soft - air)]
    bone = float(np.percentile(dense, 75)) if dense.size else soft + (soft - air)
    return Levels(air, soft, bone)


def _populations(values: Array) -> list[Array]:
    """Split the values at deep valleys. Fat, muscle and bone run into each other."""
    low, high = np.percentile(values, [0.2, 99.5])
    if low == high:
        return [values]
    counts, edges = np.histogram(values, _BINS, (low, high))
    density = ndimage.gaussian_filter1d(counts.astype(float), _BINS / 50, mode="constant")
    cuts, start = [], 0
    while True:
        rest = density[start:]
        below, above = np.maximum.accumulate(rest), np.maximum.accumulate(rest[::-1])[::-1]
        share = np.cumsum(counts[start:]) / values.size
        deep = (
            (rest < 0.25 * np.minimum(below, above)) & (share > 0.02) & (share < share[-1] - 0.02)
        )
        if not deep.any():
            break
        valley = np.flatnonzero(ndimage.label(deep)[0] == 1)
        cuts.append(edges[start + valley[np.argmin(rest[valley])]])
        start += valley[-1] + 1
    group = np.digitize(values, cuts)
    return [values[group == index] for index in range(len(cuts) + 1)]
