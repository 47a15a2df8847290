"""The part of patient space that a scan shows."""

from dataclasses import dataclass

import numpy as np

from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.pose.padding import corner_value

_FLAT_MM = 25.0
"""A surface whose radius is above this is flatter than any nose or chin."""
_STEP = 3


@dataclass(frozen=True, eq=False)
class Field:
    """A box of voxels, less the padding around a round field."""

    volume: Volume
    first: Array
    last: Array
    padding: float | None

    def contains(self, points: Array) -> Array:
        """For patient points (..., 3)."""
        at = self.volume.to_index(points)
        inside = np.asarray(((at >= self.first - 0.5) & (at <= self.last + 0.5)).all(axis=-1))
        if self.padding is not None:
            voxels = np.round(at[inside]).astype(int).clip(self.first, self.last)[:, ::-1]
            padded = self.volume.voxels[tuple(voxels.T)] == self.padding
            padded[padded] = [self._reaches_an_edge(*voxel) for voxel in voxels[padded]]
            inside[inside] = ~padded
        return inside

    def _reaches_an_edge(self, k: int, j: int, i: int) -> bool:
        voxels = self.volume.voxels
        lines = ((voxels[k, j], i), (voxels[k, :, i], j), (voxels[:, j, i], k))
        halves = (half for line, at in lines for half in (line[: at + 1], line[at:]))
        return any((half == self.padding).all() for half in halves)


def find_field(volume: Volume, levels: Levels) -> Field:
    """The box ends early at any flat cut through the head."""
    first, last = np.zeros(3, int), volume.size - 1
    for axis, thickness in enumerate(volume.spacing):
        layers = np.moveaxis(volume.voxels, 2 - axis, 0)[:, ::_STEP, ::_STEP]
        # A ball's outermost layer has at most this many samples.
        cap = 2 * np.pi * _FLAT_MM * thickness**2 / (volume.spacing.prod() * _STEP**2)
        first[axis] += _cut_depth(layers, levels, cap)
        last[axis] -= _cut_depth(layers[::-1], levels, cap)
    return Field(volume, first, last, _padding(volume, levels))


def _cut_depth(layers: Array, levels: Levels, cap: float) -> int:
    """How many empty layers lie before a flat cut; 0 before a natural surface."""
    faint, solid = levels.air + np.array([0.4, 0.7]) * (levels.soft - levels.air)
    depth = next((n for n, layer in enumerate(layers) if layer.max() > faint), 0)
    return depth if (layers[depth] > solid).sum() > cap else 0


def _padding(volume: Volume, levels: Levels) -> float | None:
    """The corners' value, unless that may as well be air."""
    value = corner_value(volume.voxels)
    distinct = value is not None and abs(value - levels.air) > 0.08 * (levels.soft - levels.air)
    return value if distinct else None
