"""Describe one annotated radiograph, to train or to score on."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from cephalo.core.anatomy import FACE_RADIUS_MM
from cephalo.core.images import Radiograph
from cephalo.core.shapes import Array, fit_similarity, present, radius
from cephalo.detection.card import average_points
from cephalo.io.files import DATA
from cephalo.io.scans import read_image

CASES = "case folders"


@dataclass(frozen=True, eq=False)
class Example:
    """Names a radiograph's file, and holds its reference points."""

    name: str
    image: Path
    points: Array
    """They are 29 x 2 in the image's pixels, and NaN where a landmark is missing."""
    source: str
    device: str
    pixel_mm: float
    """This is the pixel size that the data states, or NaN."""
    automatic: int = 0
    """How many of the points are still where a model put them."""

    def pixels(self) -> Array:
        """Read the radiograph."""
        image = read_image(self.image)
        assert isinstance(image, Radiograph)
        return image.pixels

    @cached_property
    def _laid(self) -> tuple[bool, Array]:
        """Tell whether the average face fits better mirrored, and where it then lies."""
        shapes = (average_points() * [side, 1] for side in (1, -1))
        fits = [fit_similarity(shape, self.points)(shape) for shape in shapes]
        left = np.nansum((fits[1] - self.points) ** 2) < np.nansum((fits[0] - self.points) ** 2)
        return bool(left), fits[int(left)]

    @property
    def faces_left(self) -> bool:
        return self._laid[0]

    @property
    def completed(self) -> Array:
        """Give the points, with the average face's for any that are missing."""
        return np.where(present(self.points)[:, None], self.points, self._laid[1])

    @property
    def anatomical_mm(self) -> float:
        """Give the pixel size that would make this face as large as the average one."""
        return FACE_RADIUS_MM / radius(self.completed)


def average_face() -> Example:
    """Give the one annotated radiograph that is always at hand."""
    return Example("average", DATA / "average_face.png", average_points(), "", "", np.nan)
