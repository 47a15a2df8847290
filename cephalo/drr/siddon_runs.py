"""Compute Siddon's sum by runs: a ray's stay in a row of voxels is a difference of prefix sums.

The rows follow the voxel axis that is nearest to the beam. They are taken in bundles that fit
the processor's cache, less the air at both ends, and each bundle serves every ray that meets it.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import reduce

import numpy as np

from cephalo.core.geometry import Geometry
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.core.threads import cores
from cephalo.drr.attenuation import Attenuation
from cephalo.drr.siddon_kernels import accumulate, occupied, sweep

_SIDE = 24
"""A bundle has this many rows each way. The number is even, so that they come in fours."""
_SHARES = 8
"""The work has this many shares whatever the cores, so that the sums always round alike."""


@dataclass(frozen=True, eq=False)
class Fan:
    """Describes a view's rays in voxels. In ``axes`` the axis that the rows follow comes first."""

    axes: list[int]
    vectors: Array
    """To the next column and row, the first pixel's ray per mm of depth, and that pixel."""
    spread: float
    """One over the source's distance."""

    def steps(self, columns: Array, rows: Array, axis: int) -> Array:
        """Give how far the pixels' rays go along one axis for each mm of depth."""
        right, down, first, _ = self.vectors[:, axis]
        return np.asarray(first + self.spread * (right * columns + down * rows[:, None]))


def fan_of(volume: Volume, geometry: Geometry) -> Fan | None:
    """Describe a view's rays, or give None for a cone so wide that no one voxel axis suits all."""
    spread, first = 1 / (geometry.source_distance or np.inf), geometry.on_plane(np.zeros(2))
    across = geometry.spacing * np.array([geometry.right, geometry.down])
    ray = geometry.beam + spread * (first - geometry.centre)
    to_index = np.linalg.inv(volume.axes).T
    vectors = np.vstack([np.vstack([across, ray]) @ to_index, volume.to_index(first) + 0.5])
    along = int(np.abs(geometry.beam @ to_index).argmax())
    axes = [along, *(axis for axis in range(3) if axis != along)]
    fan = Fan(axes, np.ascontiguousarray(vectors[:, axes]), spread)
    columns, rows = (np.array([0, count - 1]) for count in geometry.size)
    corners = np.array([fan.steps(columns, rows, axis) for axis in range(3)])
    forward = corners[0] * np.sign(corners[0, 0, 0])
    return fan if forward.min() > 0.05 * np.abs(corners).max() else None


def trace(
    volume: Volume, geometry: Geometry, fan: Fan, law: Attenuation, depth: tuple[float, float]
) -> Array:
    """Give the sums of ``siddon.trace``, for a depth that starts at the source or after it."""
    voxels = volume.voxels.T.transpose(fan.axes).T
    inverse = np.linalg.inv(fan.vectors[:3])
    bundles = _bundles(voxels.shape, fan.vectors[3], inverse[:, 2], depth)
    numbers, (nx, dtype) = tuple(map(float, law)), (voxels.shape[2], voxels.dtype)
    air = float(min(law.threshold, law.bone) if law.bone_gain else law.threshold)

    def share(number: int) -> Array:
        sums, tables = np.zeros(geometry.size[::-1]), np.empty(_SIDE**2 * (nx + 1))
        copies, highest = np.empty((_SIDE**2, nx), dtype), np.empty(nx, dtype)
        for z, y, start, stop in bundles[number::_SHARES]:
            bundle = voxels[z : z + _SIDE, y : y + _SIDE, start:stop]
            nz, ny, _ = bundle.shape
            if voxels.flags.carray:  # The rows can be read where they lie.
                rows = voxels.reshape(-1, nx)
                chosen = np.add.outer(voxels.shape[1] * np.arange(z, z + nz), range(y, y + ny))
            else:
                if fan.axes[0] == 2:  # Across the slices, so gather it and turn it in the cache.
                    bundle = bundle.copy("K")
                rows, chosen = copies, np.arange(nz * ny)
                rows[: nz * ny].reshape(nz, ny, nx)[..., start:stop] = bundle
            first, end = occupied(rows, chosen.ravel(), start, stop, air, highest)
            if first < end:
                table = tables[: 4 * math.ceil(nz * ny / 4) * (end - first + 1)]
                accumulate(rows, chosen.ravel(), first, numbers, table.reshape(-1, end - first + 1))
                corner, size = (first, y, z), (end - first, ny, nz)
                sweep(table, corner, size, fan.vectors, inverse, fan.spread, depth, sums)
        return sums

    with ThreadPoolExecutor(cores()) as pool:
        sums: Array = reduce(np.add, pool.map(share, range(_SHARES)))
    if min(law.gain, law.bone_gain) >= 0:  # A difference may round to just below zero.
        sums = sums.clip(0)
    return np.asarray(sums * _mm_per_voxel(geometry, fan))


def _bundles(
    shape: tuple[int, ...], pixel: Array, slopes: Array, depth: tuple[float, float]
) -> list[list[int]]:
    """List each bundle's z and y, and from where to where its rows are within the depth.

    The depth is zero at ``pixel``, and grows by ``slopes`` per voxel.
    """
    z, y = np.mgrid[: shape[0] : _SIDE, : shape[1] : _SIDE].reshape(2, -1)
    middle = (np.column_stack([y, z]) + _SIDE / 2 - pixel[1:]) @ slopes[1:]
    half = _SIDE / 2 * np.abs(slopes[1:]).sum() + 1e-6
    ends = np.array([depth[0] - half - middle, depth[1] + half - middle])
    low, high = np.sort(pixel[0] + ends / (slopes[0] or 1e-30), axis=0).clip(0, shape[2])
    bundles = np.column_stack([z, y, np.floor(low), np.ceil(high)]).astype(int)
    return list(bundles[low < high].tolist())


def _mm_per_voxel(geometry: Geometry, fan: Fan) -> Array:
    """Give the length of each pixel's ray for one voxel along the rows."""
    columns, rows = map(np.arange, geometry.size)
    right, down = ((n - n.mean()) * geometry.spacing * fan.spread for n in (columns, rows))
    return np.asarray(np.sqrt(1 + right**2 + down[:, None] ** 2) / abs(fan.steps(columns, rows, 0)))
