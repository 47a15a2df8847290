"""Give the average face a symmetric depth, which makes it a scan in Hounsfield units.

It resembles a head from the side only: its bone is two plates, as thick as the face is bright.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.synthetic.face import build_face

_HALF_WIDTH_MM = 60.0
_SLICE_MM = 1.5
_SLICES = 91


@dataclass(frozen=True, eq=False)
class SyntheticHead:
    volume: Volume
    landmarks: Array
    """The 29 true landmarks are in LPS, on the midsagittal plane."""


def build_head(skeletal_class: str) -> SyntheticHead:
    face = build_face(skeletal_class)
    under_skin = ndimage.distance_transform_edt(face.flesh) * face.pixel_mm
    half_width = _HALF_WIDTH_MM * np.tanh(ndimage.gaussian_filter(under_skin, 1.5) / 18)
    outer = 0.9 * half_width
    inner = (outer - 36 * (face.grey - 0.15).clip(0) ** 1.3).clip(0)
    aside = np.abs(np.arange(_SLICES) - _SLICES // 2).astype(np.float32) * _SLICE_MM

    def within(limit: Array) -> Array:
        """Fill the head to a given half-width on both sides of the midline.

        ``limit`` is that half-width in mm, for each pixel of the side view. Each voxel gets the
        share of it that is filled, from 0 to 1.
        """
        reach = limit.astype(np.float32)[..., None]
        covered = np.minimum(aside + _SLICE_MM / 2, reach) - np.maximum(
            aside - _SLICE_MM / 2, -reach
        )
        return np.asarray(covered.clip(0) / _SLICE_MM)

    voxels = -1000 + 1040 * within(half_width) + 1100 * (within(outer) - within(inner))
    voxels = ndimage.gaussian_filter1d(voxels, 1.0, axis=2)
    voxels += 15 * np.random.default_rng(0).standard_normal(voxels.shape, dtype=np.float32)
    # The film's columns run forward and its rows down.
    axes = np.diag([_SLICE_MM, -face.pixel_mm, -face.pixel_mm])
    volume = Volume(voxels.astype(np.int16), -axes @ (np.array(voxels.shape[::-1]) - 1) / 2, axes)
    indices = np.column_stack([np.full(len(face.points), _SLICES // 2), face.points])
    return SyntheticHead(volume, volume.to_patient(indices))
