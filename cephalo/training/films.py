"""Prepare examples for training: small, in 8 bits, facing right, and with bright bone."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage

from cephalo.core.anatomy import rows
from cephalo.core.shapes import Array, present, radius
from cephalo.io.image_files import to_picture
from cephalo.training.examples import Example
from cephalo.training.recipe import Recipe

_SKULL_BASE = rows(("Po", "Ar", "Co"))
_CHEEK_TEETH = rows(("UMT", "LMT", "UPM", "LPM"))
_THIN = rows(("Pn", "Sn", "Ls", "Li", "Pog'", "N'"))


@dataclass(frozen=True, eq=False)
class Film:
    """Holds one prepared radiograph with its points."""

    pixels: Array
    points: Array
    """All 29 are given, so that a crop can be laid on them."""
    known: Array
    """Which of them are the reference's, and not a guess from the average face."""


def for_recipe(example: Example, recipe: Recipe) -> Film:
    """Prepare an example with no more pixels than the recipe's views can use."""
    pixels = example.pixels()
    if recipe.paper:
        return prepare(example, pixels, recipe.size / max(pixels.shape))
    return prepare(example, pixels, 0.4 * recipe.size / radius(example.completed))


def prepare(example: Example, pixels: Array, zoom: float) -> Film:
    """Resize an example's pixels by ``zoom``, and set its direction and its polarity right."""
    eight_bit = pixels.clip(0, 255).astype(np.uint8)
    fits = eight_bit.max() > 64 and np.array_equal(eight_bit, pixels)
    image = Image.fromarray(eight_bit) if fits else to_picture(pixels, clip_percent=0.1)
    size = (max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))
    small = np.asarray(image.resize(size, Image.Resampling.LANCZOS))
    points = (example.completed + 0.5) * size / image.size - 0.5
    if example.faces_left:
        small, points = small[:, ::-1], points * [-1, 1] + [size[0] - 1, 0]
    grey = ndimage.map_coordinates(small, points.T[::-1], order=0, mode="nearest")
    known = present(example.points)
    # Teeth without a landmark may not be there.
    dense = _SKULL_BASE + [row for row in _CHEEK_TEETH if known[row]]
    if np.median(grey[dense]) < np.median(grey[_THIN]):
        small = 255 - small
    return Film(small, points, known)
