"""Run a model on annotated radiographs, and keep its points beside the reference."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array, present
from cephalo.detection.detector import detect
from cephalo.detection.model import Model
from cephalo.training.examples import Example

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Results:
    """Holds arrays of films x 29, in pixels. A film in which no face was found has only NaN."""

    examples: list[Example]
    points: Array
    sigma: Array

    @property
    def reference(self) -> Array:
        return np.array([example.points for example in self.examples])

    @property
    def known(self) -> Array:
        return present(self.reference)

    @property
    def error(self) -> Array:
        return np.asarray(np.linalg.norm(self.points - self.reference, axis=2))

    @property
    def anatomical_error(self) -> Array:
        return np.asarray(self.error * [[example.anatomical_mm] for example in self.examples])

    @property
    def stated_error(self) -> Array:
        return np.asarray(self.error * [[example.pixel_mm] for example in self.examples])

    def scaled(self, factors: Array) -> "Results":
        """Multiply each landmark's sigma by its factor."""
        return replace(self, sigma=self.sigma * factors)


def run_model(model: Model, examples: list[Example]) -> Results:
    """Detect the landmarks of every example."""
    points = np.full((len(examples), len(SYMBOLS), 2), np.nan)
    sigma = points[..., 0].copy()
    for index, example in enumerate(examples):
        if index % 20 == 0:
            _log.info("Detecting on radiograph %d of %d.", index + 1, len(examples))
        try:
            found = detect(example.pixels(), model)
        except CephaloError as error:
            if error.code != "no-face":
                raise
        else:
            points[index], sigma[index] = found.points, found.sigma
    return Results(examples, points, sigma)
