"""Compute Siddon's sum by sorting, which is slower, for where numba cannot be installed."""

import numpy as np

from cephalo.core.shapes import Array


def walk(voxels: Array, rays: Array, law: tuple[float, ...], peak: bool, sums: Array) -> None:
    """Write each ray's sum into ``sums``, as the compiled walk in ``siddon`` does."""
    threshold, gain, bone, bone_gain, ceiling = law
    counts, starts, steps = np.array(voxels.shape[::-1]), rays[:, :3], rays[:, 3:6]
    # A ray that runs along an axis's faces meets them, but only far outside the grid.
    flat = np.abs(steps) < 1e-30
    starts, steps = np.where(flat, np.floor(starts) + 0.5, starts), np.where(flat, 1e-30, steps)
    faces = np.sort([-starts / steps, (counts - starts) / steps], axis=0)
    near, far = np.maximum(faces[0].max(1), rays[:, 6]), np.minimum(faces[1].min(1), rays[:, 7])
    hit = near < far
    if not hit.any():
        return
    starts, steps, near, far = starts[hit], steps[hit], near[hit, None], far[hit, None]
    ends = np.sort([starts + near * steps, starts + far * steps], axis=0)
    crossings = [near, far]
    for axis in range(3):
        first = np.ceil(ends[0, :, axis, None])
        planes = first + np.arange((ends[1, :, axis, None] - first).max() + 1)
        crossings.append((planes - starts[:, axis, None]) / steps[:, axis, None])
    t = np.sort(np.hstack(crossings).clip(near, far), axis=1)
    middles, lengths = (t[:, 1:] + t[:, :-1]) / 2, np.diff(t, axis=1)
    i, j, k = (
        (starts[:, axis, None] + middles * steps[:, axis, None]).astype(int).clip(0, count - 1)
        for axis, count in enumerate(counts)
    )
    value = np.minimum(voxels[k, j, i].astype(float), ceiling)
    weight = gain * (value - threshold).clip(0) + bone_gain * (value - bone).clip(0)
    if peak:
        sums[hit] = weight.max(axis=1, where=lengths > 0, initial=0)
    else:
        sums[hit] = (weight * lengths).sum(axis=1)
