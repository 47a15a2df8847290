"""Rigid registration of two scans on the anterior cranial base, which growth and jaws leave be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cephalo.checks.of_jobs import LEAST_CORRELATION
from cephalo.core.geometry import affine, transformed, unit
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.pose.levels import estimate_levels

_GRID_MM, _SEARCH_MM = 1.5, 15.0
_BEHIND, _BELOW, _ABOVE, _ASIDE = 15.0, 15.0, 24.0, 51.0
"""The box that is matched, in mm about sella-nasion. It leaves out the condyles and the jaws."""
_AROUND_MM, _FURTHEST_MM = 12.0, 8.0
"""How much about a point is matched to follow it, and how far it may have gone."""


@dataclass(frozen=True, eq=False)
class Base:
    """A scan with its sella, its nasion, and the normal to its plane that points to its left."""

    volume: Volume
    sella: Array
    nasion: Array
    left: Array

    @property
    def frame(self) -> Array:
        """To patient space, from mm forward, left and up of sella."""
        forward = unit(self.nasion - self.sella)
        up = unit(np.cross(forward, self.left))
        return affine(np.column_stack([forward, np.cross(up, forward), up]), self.sella)


@dataclass(frozen=True, eq=False)
class Registration:
    motion: Array
    """4 x 4, from the later scan's patient space to the earlier one's."""
    correlation: float
    shifts: dict[str, Array]
    """How far the bone about S and about N has moved on the base, where that can be told."""


def register(before: Base, after: Base) -> Registration:
    nasion = np.array([np.linalg.norm(before.nasion - before.sella), 0, 0])
    low, high = -np.array([_BEHIND, _ASIDE, _BELOW]), nasion + np.array([0, _ASIDE, _ABOVE])
    fixed = _sampled(before, low, high + np.array([_AROUND_MM, 0, 0]))
    moving = _sampled(after, low - _SEARCH_MM, high + _SEARCH_MM)
    rigid = sitk.Euler3DTransform()
    rigid.SetCenter(((low + high) / 2).tolist())
    correlation = _match(fixed, moving, (low, high), rigid, turning=True)
    origin = np.array(rigid.TransformPoint((0, 0, 0)))
    to_earlier = before.frame @ np.linalg.inv(affine(np.reshape(rigid.GetMatrix(), (3, 3)), origin))
    shifts = {}
    for symbol, point in (("S", np.zeros(3)), ("N", nasion)):
        local = sitk.Euler3DTransform(rigid)
        fit = _match(fixed, moving, (point - _AROUND_MM, point + _AROUND_MM), local, turning=False)
        there = transformed(to_earlier, np.array(local.TransformPoint(point.tolist())))
        shift = there - transformed(before.frame, point)
        if fit >= LEAST_CORRELATION and np.linalg.norm(shift) < _FURTHEST_MM:
            shifts[symbol] = shift
    return Registration(to_earlier @ np.linalg.inv(after.frame), correlation, shifts)


def _match(
    fixed: list[Any], moving: list[Any], box: tuple[Array, Array], motion: Any, turning: bool
) -> float:
    """Improve ``motion`` on a box of the fixed image, and return the correlation there."""
    start, end = (fixed[0].TransformPhysicalPointToIndex(corner.tolist()) for corner in box)
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(fixed[1])
    method.SetMetricMovingMask(moving[1])
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.02, 100, 0.5, 1e-10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetOptimizerWeights([float(turning)] * 3 + [1.0] * 3)
    method.SetShrinkFactorsPerLevel([3, 2, 1] if turning else [1])
    method.SetSmoothingSigmasPerLevel([3.0, 1.5, 0.0] if turning else [0.0])
    if turning:
        method.SetMetricSamplingStrategy(method.REGULAR)
        method.SetMetricSamplingPercentagePerLevel([1.0, 0.5, 0.15], 1)  # The 1 is a seed.
    method.SetInitialTransform(motion, True)
    try:
        method.Execute(fixed[0][tuple(map(slice, start, end))], moving[0])
    except RuntimeError:  # The fields do not overlap there.
        return 0.0
    return float(np.sqrt(max(-method.GetMetricValue(), 0)))


def _sampled(base: Base, low: Array, high: Array) -> list[Any]:
    """A box of its frame with air as 0, soft tissue 1 and bone 2; and where to trust it."""
    volume, levels = base.volume, estimate_levels(base.volume)
    z, y, x = np.meshgrid(*map(np.arange, low[::-1], high[::-1], [_GRID_MM] * 3), indexing="ij")
    places = transformed(base.frame, np.stack([x, y, z], axis=-1))
    indices = volume.to_index(places)[..., ::-1]
    last = volume.size[::-1] - 1
    start = np.clip(np.floor(indices.min(axis=(0, 1, 2))) - 4, 0, last).astype(int)
    end = np.clip(np.ceil(indices.max(axis=(0, 1, 2))) + 4, 0, last).astype(int) + 1
    part = volume.voxels[tuple(map(slice, start, end))].astype(np.float32)
    part = part.clip(levels.air, levels.bone)
    part = ndimage.gaussian_filter(part, 0.5 * _GRID_MM / volume.spacing[::-1], truncate=2.5)
    at = np.moveaxis(indices - start, -1, 0)
    values = ndimage.map_coordinates(part, at, order=1, mode="nearest")
    values = np.interp(values, [levels.air, levels.soft, levels.bone], [0, 1, 2])
    # Air about the head may be a scanner's padding where the other scan has tissue.
    head = ndimage.minimum_filter(ndimage.maximum_filter(values > 0.5, 9), 11)
    images = [
        sitk.GetImageFromArray(array)
        for array in (values.astype(np.float32), (head & volume.contains(places)).astype(np.uint8))
    ]
    for image in images:
        image.SetOrigin(low.tolist())
        image.SetSpacing([_GRID_MM] * 3)
    return images
