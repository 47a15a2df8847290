"""Draw the paper's random views, which show the whole film padded to a square."""

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from cephalo.core.shapes import Array
from cephalo.detection.crops import cut, whole
from cephalo.detection.frame import to_unit

_SCALE, _SHIFT, _ROTATION, _SHEAR = 0.05, 0.03, np.radians(8), np.radians(3)
_BRIGHTNESS, _CONTRAST, _NOISE = 0.1, 0.2, 0.02
"""The paper names these three and gives no amounts. They are on a grey scale of 0 to 1."""


def paper_view(pixels: Array, points: Array, size: int, rng: Generator) -> tuple[Array, Array]:
    """Draw a view with greys from 0 to 1, and give its points as ``random_view`` does."""
    patch, points = cut(to_unit(pixels), whole(pixels), size, 0.0), whole(pixels).inverse()(points)
    matrix, shift = random_affine(rng)
    back = np.linalg.inv(matrix)
    middle = np.full(2, (size - 1) / 2)
    offset = middle - back @ (middle + shift * size)
    patch = ndimage.affine_transform(patch.T, back, offset, order=1, mode="grid-constant").T
    points = points @ matrix.T + shift
    patch = patch.mean() + (patch - patch.mean()) * (1 + rng.uniform(-_CONTRAST, _CONTRAST))
    patch += rng.uniform(-_BRIGHTNESS, _BRIGHTNESS)
    patch += rng.normal(0, rng.uniform(0, _NOISE), patch.shape)
    return patch.clip(0, 1), np.where(np.abs(points).max(axis=1)[:, None] < 0.5, points, np.nan)


def random_affine(rng: Generator) -> tuple[Array, Array]:
    """Draw a matrix about the image's centre, and a shift in image sides."""
    scale, turn, shear = (rng.uniform(-most, most) for most in (_SCALE, _ROTATION, _SHEAR))
    rotation = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    matrix = (1 + scale) * rotation @ np.array([[1, np.tan(shear)], [0, 1]])
    return matrix, rng.uniform(-_SHIFT, _SHIFT, 2)
