"""A scan in its head's own axes: the midsagittal plane at l = 0, and Frankfort level."""

import numpy as np
import SimpleITK as sitk

from cephalo.core.case import Tracing
from cephalo.core.geometry import affine, transformed
from cephalo.core.images import Volume
from cephalo.core.shapes import Array


def to_head_axes(tracing: Tracing) -> Array:
    """Give the rigid 4 x 4 matrix from a scan's LPS to the axes of its lateral radiograph.

    The origin is in the middle of the face, and the face looks to the front.
    """
    assert tracing.picture is not None
    geometry = tracing.picture.geometry
    backwards = tracing.detection is not None and tracing.detection.notes.faces_backwards
    posterior, superior = geometry.right if backwards else -geometry.right, -geometry.down
    turn = np.array([np.cross(posterior, superior), posterior, superior])
    return affine(turn, -turn @ geometry.centre)


def resampled(volume: Volume, motion: Array, air: float) -> Volume:
    """Move a scan, and resample the whole of it on an upright grid with its own voxel sizes."""
    axes = motion[:3, :3] @ volume.axes
    steps = volume.spacing[np.abs(axes / volume.spacing).argmax(axis=1)]
    corners = np.argwhere(np.ones((2, 2, 2))) * (volume.size - 1)
    corners = transformed(motion, volume.to_patient(corners))
    first, last = np.floor(corners.min(axis=0) / steps), np.ceil(corners.max(axis=0) / steps)
    start = volume.to_index(transformed(np.linalg.inv(motion), first * steps))
    to_source = sitk.AffineTransform(np.linalg.solve(axes, np.diag(steps)).ravel(), start.tolist())
    size = (last - first + 1).astype(int).tolist()
    source = sitk.GetImageFromArray(volume.voxels)
    image = sitk.Resample(source, size, to_source, defaultPixelValue=air)
    return Volume(sitk.GetArrayFromImage(image), first * steps, np.diag(steps))
