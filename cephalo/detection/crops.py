"""Cut square crops of a radiograph, in the same way for training and for detection.

A crop is a ``Similarity`` from the square -0.5..0.5 to image pixels (column, row).
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from cephalo.core.shapes import Array, Similarity


def cell_centres(size: int) -> Array:
    """Give the crop coordinates of the centres of ``size`` cells along one side."""
    return (np.arange(size) + 0.5) / size - 0.5


def cell_grid(size: int) -> Array:
    """Give the crop coordinates of every cell of a square, as complex numbers."""
    return np.asarray(cell_centres(size)[None, :] + 1j * cell_centres(size)[:, None])


def sample(patch: Array, places: Array) -> Array:
    """Read a crop's grey values at places given as complex crop coordinates."""
    at = (places + 0.5 + 0.5j) * len(patch) - (0.5 + 0.5j)
    return np.asarray(ndimage.map_coordinates(patch, [at.imag, at.real], order=1, mode="nearest"))


def whole(pixels: Array) -> Similarity:
    """Give the smallest level crop that holds the whole image."""
    height, width = pixels.shape
    return Similarity(max(width, height), complex(width - 1, height - 1) / 2)


def cut(pixels: Array, crop: Similarity, size: int, fill: float) -> Array:
    """Resample the crop to ``size`` pixels square, without aliasing."""
    image = Image.fromarray(np.ascontiguousarray(pixels, dtype=np.float32))
    width, height = image.size
    step = crop.factor / size
    if abs(step) > 1:
        smaller = (max(1, round(width / abs(step))), max(1, round(height / abs(step))))
        image = image.resize(smaller, Image.Resampling.BICUBIC)
    kx, ky = image.width / width, image.height / height
    # Pillow counts from the first pixel's corner, Cephalo from its centre.
    corner = crop.shift - crop.factor * (0.5 + 0.5j) + (0.5 + 0.5j)
    across = (kx * step.real, -kx * step.imag, kx * corner.real)
    down = (ky * step.imag, ky * step.real, ky * corner.imag)
    return np.asarray(
        image.transform(
            (size, size),
            Image.Transform.AFFINE,
            across + down,
            Image.Resampling.BICUBIC,
            fillcolor=fill,
        )
    )


def standardise(patch: Array) -> Array:
    """Shift and scale a crop's grey values to a mean of 0 and a standard deviation of 1."""
    return np.asarray((patch - patch.mean()) / max(float(patch.std()), 1e-6), dtype=np.float32)
