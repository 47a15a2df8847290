"""Integrate exactly along rays through a voxel grid (Siddon 1985, in Jacobs's incremental form)."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from cephalo.core.geometry import Geometry
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.core.threads import cores
from cephalo.drr import siddon_numpy, siddon_runs
from cephalo.drr.attenuation import Attenuation
from cephalo.drr.compiling import compiled, numba

_RAYS_PER_TASK = 4096


def trace(
    volume: Volume,
    geometry: Geometry,
    attenuation: Attenuation,
    depth: tuple[float, float] = (-math.inf, math.inf),
    peak: bool = False,
) -> Array:
    """Give each pixel's integral of attenuation over mm, or with ``peak`` its highest attenuation.

    ``depth`` limits the rays, in mm from the image plane along the beam.
    """
    near, far = float(max(depth[0], -(geometry.source_distance or math.inf))), float(depth[1])
    if numba and not peak and near < far and (fan := siddon_runs.fan_of(volume, geometry)):
        return siddon_runs.trace(volume, geometry, fan, attenuation, (near, far))
    points, directions = geometry.rays(geometry.pixel_grid().reshape(-1, 2))
    slant = 1 / (directions @ geometry.beam)
    sums = integrate(volume, points, directions, near * slant, far * slant, attenuation, peak)
    return sums.reshape(geometry.size[::-1])


def integrate(
    volume: Volume,
    points: Array,
    directions: Array,
    near: Array,
    far: Array,
    law: Attenuation,
    peak: bool = False,
) -> Array:
    """Walk voxel by voxel along ``points + t * directions``, for t from ``near`` to ``far``."""
    # In these coordinates voxel (i, j, k) is the unit cube with that lowest corner.
    starts = volume.to_index(points) + 0.5
    steps = directions @ np.linalg.inv(volume.axes).T
    rays = np.column_stack([starts, steps, near, far])
    numbers = tuple(map(float, law))
    sums = np.zeros(len(rays))

    def task(first: int) -> None:
        part = slice(first, first + _RAYS_PER_TASK)
        walk = siddon_numpy.walk if numba is None else _walk
        walk(volume.voxels, rays[part], numbers, peak, sums[part])

    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(task, range(0, len(rays), _RAYS_PER_TASK)))
    return sums


@compiled
def _clip(start: float, step: float, count: int, near: float, far: float) -> tuple[float, float]:
    """Narrow near..far to where one coordinate is within the grid."""
    if step == 0:
        return (near, far) if 0 <= start < count else (0.0, 0.0)
    one, other = -start / step, (count - start) / step
    return max(near, min(one, other)), min(far, max(one, other))


@compiled
def _enter(start: float, step: float, count: int, t: float) -> tuple[int, int, float, float]:
    """Give, along one axis, the voxel at t, the way on, the next face, and their interval."""
    index = min(max(math.floor(start + t * step), 0), count - 1)
    if step == 0:
        return index, 0, math.inf, math.inf
    face = index + 1 if step > 0 else index
    return index, 1 if step > 0 else -1, (face - start) / step, 1 / abs(step)


@compiled
def _walk(voxels: Array, rays: Array, law: tuple[float, ...], peak: bool, sums: Array) -> None:
    nk, nj, ni = voxels.shape
    threshold, gain, bone, bone_gain, ceiling = law
    for ray in range(len(rays)):
        x, y, z, dx, dy, dz, t, end = rays[ray]
        t, end = _clip(x, dx, ni, t, end)
        t, end = _clip(y, dy, nj, t, end)
        t, end = _clip(z, dz, nk, t, end)
        if not t < end:
            continue
        i, di, next_i, gap_i = _enter(x, dx, ni, t)
        j, dj, next_j, gap_j = _enter(y, dy, nj, t)
        k, dk, next_k, gap_k = _enter(z, dz, nk, t)
        total = 0.0
        while t < end and 0 <= i < ni and 0 <= j < nj and 0 <= k < nk:
            value = min(float(voxels[k, j, i]), ceiling)
            weight = gain * max(value - threshold, 0.0) + bone_gain * max(value - bone, 0.0)
            if next_i <= next_j and next_i <= next_k:
                leave, i, next_i = next_i, i + di, next_i + gap_i
            elif next_j <= next_k:
                leave, j, next_j = next_j, j + dj, next_j + gap_j
            else:
                leave, k, next_k = next_k, k + dk, next_k + gap_k
            leave = max(t, min(leave, end))
            if not peak:
                total += weight * (leave - t)
            elif leave > t:
                total = max(total, weight)
            t = leave
        sums[ray] = total
