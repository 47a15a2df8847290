"""Rigid registration of two scans on the anterior cranial base, which growth and jaws leave be."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy import ndimage

from cephalo.geometry import affine, transformed, unit
from cephalo.images import Volume
from cephalo.pose.levels import estimate_levels
from cephalo.shapes import Array

_GRID_MM, _SEARCH_MM = 1.5, 21.0
_BEHIND_SELLA, _BEFORE_NASION, _BELOW, _ABOVE, _ASIDE = 15.0, 3.0, 15.0, 24.0, 51.0
"""The box that is matched, in mm about the sella-nasion line. It stops short of the condyles."""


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


def register(before: Base, after: Base) -> tuple[Array, float]:
    """The 4 x 4 motion that takes the later scan onto the earlier, and their correlation there."""
    length = float(np.linalg.norm(before.nasion - before.sella))
    low = np.array([-_BEHIND_SELLA, -_ASIDE, -_BELOW])
    high = np.array([length + _BEFORE_NASION, _ASIDE, _ABOVE])
    fixed, fixed_field = _sampled(before, low, high)
    moving, moving_field = _sampled(after, low - _SEARCH_MM, high + _SEARCH_MM)
    rigid = sitk.Euler3DTransform()
    rigid.SetCenter(((low + high) / 2).tolist())
    method = sitk.ImageRegistrationMethod()
    method.SetMetricAsCorrelation()
    method.SetMetricFixedMask(fixed_field)
    method.SetMetricMovingMask(moving_field)
    method.SetInterpolator(sitk.sitkLinear)
    method.SetOptimizerAsRegularStepGradientDescent(1.0, 0.01, 100, 0.5, 1e-10)
    method.SetOptimizerScalesFromPhysicalShift()
    method.SetShrinkFactorsPerLevel([3, 2, 1])
    method.SetSmoothingSigmasPerLevel([3.0, 1.5, 0.0])
    method.SetInitialTransform(rigid, True)
    try:
        method.Execute(fixed, moving)
        correlation = float(np.sqrt(max(-method.GetMetricValue(), 0)))
    except RuntimeError:  # The fields do not overlap there.
        correlation = 0.0
    found = affine(np.reshape(rigid.GetMatrix(), (3, 3)), np.array(rigid.TransformPoint((0, 0, 0))))
    return before.frame @ np.linalg.inv(after.frame @ found), correlation


def _sampled(base: Base, low: Array, high: Array) -> tuple[Any, Any]:
    """A box of its frame with air as 0, soft tissue 1 and bone 2; and where that was scanned."""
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
    images = [
        sitk.GetImageFromArray(array)
        for array in (values.astype(np.float32), volume.contains(places).astype(np.uint8))
    ]
    for image in images:
        image.SetOrigin(low.tolist())
        image.SetSpacing([_GRID_MM] * 3)
    return images[0], images[1]
