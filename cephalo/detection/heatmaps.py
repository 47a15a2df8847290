"""Lay the network's belief about each landmark over the image that it saw."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cephalo.core.shapes import Array, Similarity
from cephalo.detection.frame import Frame


@dataclass(frozen=True, eq=False)
class Heatmaps:
    """Holds the network's maps, and where they lie in the image."""

    maps: Array
    """29 x cells x cells, where 1 is the height of a peak that leaves no doubt."""
    crop: Similarity
    """This takes the maps' square to the frame's pixels."""
    frame: Frame

    def paint(self, shape: tuple[int, ...]) -> Array:
        """Give the highest of the maps, from 0 to 1, at each pixel of an image of that shape."""
        highest = self.maps.max(axis=0)
        pixels = np.stack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0])), axis=-1)
        cells = (self.crop.inverse()(self.frame.from_input(pixels)) + 0.5) * len(highest) - 0.5
        image = ndimage.map_coordinates(highest, [cells[..., 1], cells[..., 0]], order=2)
        return np.asarray(image.clip(0, 1), dtype=np.float32)
