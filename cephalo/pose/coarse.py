"""Make small copies of a scan, and put them on a scale that is common to all scans."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from scipy import ndimage

from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.core.threads import cores

_LEAST_SLOPE = 0.03
"""Once it is blurred, noise changes by less than this in a mm."""


def coarse_copy(volume: Volume, levels: Levels, mm: float) -> Volume:
    """Average blocks of about that size, in the scan's own values but without padding or metal."""
    factors = np.clip(np.round(mm / volume.spacing), 1, volume.size).astype(int)
    (fi, fj, fk), (ni, nj, nk) = factors, volume.size // factors
    kind = volume.voxels.dtype
    window = (levels.air, 2 * levels.bone - levels.soft)
    low, high = np.clip(window, *value_range(volume.voxels)).astype(kind)

    # What fills no block is left at the same end of the patient, whichever way an axis runs.
    runs_backwards = volume.axes.sum(axis=0) < 0
    first = np.where(runs_backwards, volume.size % factors, 0)
    voxels = volume.voxels[first[2] :, first[1] :, first[0] :]
    in_k, in_j, in_i = map(_samples_of_block, (fk, fj, fi))

    def layer(k: int) -> Array:
        rows = np.zeros((nj, ni * fi), np.float32)
        for dk, dj in itertools.product(in_k, in_j):
            rows += voxels[k * fk + dk, dj : nj * fj : fj, : ni * fi].clip(low, high)
        count = len(in_k) * len(in_j) * len(in_i)
        return np.asarray(sum(rows[:, di::fi] for di in in_i) / count)

    with ThreadPoolExecutor(cores()) as pool:
        means = np.array(list(pool.map(layer, range(nk))), kind)
    origin = volume.to_patient(first + (factors - 1) / 2)
    return Volume(means, origin, volume.axes * factors)


def _samples_of_block(length: int) -> list[int]:
    """Choose the voxels that stand for a block along one axis: all of a few, or an even spread."""
    if length <= 4:
        return list(range(length))
    middle = sorted({(length - 1) // 2, length // 2})
    return [length // 6, *middle, length - 1 - length // 6]


def value_range(voxels: Array) -> tuple[float, float]:
    """Give the lowest and the highest value that an array's type can hold."""
    limits = np.iinfo(voxels.dtype) if voxels.dtype.kind in "iu" else np.finfo(np.float32)
    return float(limits.min), float(limits.max)


def largest_piece(mask: Array) -> Array:
    """Keep only the largest connected part of a mask."""
    pieces, _ = ndimage.label(mask)
    sizes = np.bincount(pieces.ravel(), minlength=2)
    return np.asarray(pieces == np.argmax(sizes[1:]) + 1)


def on_common_scale(volume: Volume, levels: Levels) -> Volume:
    """Rescale a scan so that air is 0, soft tissue is 1 and bone is 2."""
    values = volume.voxels.astype(np.float32)
    soft = ((values - levels.air) / (levels.soft - levels.air)).clip(0, 1)
    hard = ((values - levels.soft) / (levels.bone - levels.soft)).clip(0, 1)
    return replace(volume, voxels=soft + hard)


def edges(smooth: Volume, where: Array | None = None) -> Array:
    """Find the patient points where a blurred copy changes, as only those tell of a plane."""
    slope = np.zeros(np.maximum(smooth.voxels.shape, 2) - np.array(2), np.float32)
    for axis, step in enumerate(smooth.spacing[::-1].tolist()):
        along = np.moveaxis(smooth.voxels, axis, 0)[:, 1:-1, 1:-1]
        slope += np.moveaxis((along[2:] - along[:-2]) / (2 * step), 0, axis) ** 2
    steep = slope > _LEAST_SLOPE**2
    if where is not None:
        steep &= where[1:-1, 1:-1, 1:-1]
    return smooth.to_patient(np.argwhere(steep)[:, ::-1] + 1)
