"""The network's belief about each landmark, laid over the image that it saw."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cephalo.shapes import Array, Similarity, as_complex


@dataclass(frozen=True, eq=False)
class Heatmaps:
    maps: Array
    """29 x cells x cells, where 1 is the height of a peak that leaves no doubt."""
    crop: Similarity
    """From the maps' square to the image's pixels, after any mirroring."""
    mirrored: bool

    def paint(self, shape: tuple[int, ...]) -> Array:
        """The highest of the maps at each pixel of an image of rows x columns, from 0 to 1."""
        highest = self.maps.max(axis=0)
        pixels = np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=-1)
        cells = (as_complex(self.crop.inverse()(pixels)) + 0.5 + 0.5j) * len(highest) - (0.5 + 0.5j)
        image = ndimage.map_coordinates(highest, [cells.imag, cells.real], order=2).clip(0, 1)
        return np.asarray(image[:, ::-1] if self.mirrored else image, dtype=np.float32)
