"""Hold a face against the ways in which real faces vary, to find what no head would show.

``Scripts/face_statistics.py`` computes the mean and covariance from the training faces.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.shapes import Array, as_complex, as_points, fit_similarity, present
from cephalo.io.files import DATA, versioned_json

_NOISE_MM = 0.5
"""This much scatter is allowed in any face, as readers differ by it."""


@dataclass(frozen=True)
class Stray:
    """How far one landmark lies from where all the others put it."""

    symbol: str
    mm: float
    """The distance on a face of average size."""
    sds: float


def furthest_stray(points: Array) -> Stray:
    """Find the landmark of 29 x 2 sagittal points that agrees least with the others."""
    offsets, covariance, stretch = _against_the_mean(points)
    # A stretched image moves every point, and is not held against any one of them.
    precision = np.linalg.inv(covariance + np.outer(stretch, stretch))
    count = len(offsets) // 2
    pulls = (precision @ offsets).reshape(count, 2)
    own_blocks = precision.reshape(count, 2, count, 2)[np.arange(count), :, np.arange(count)]
    misses = np.linalg.solve(own_blocks, pulls[..., None])[..., 0]
    sds = np.sqrt((misses * pulls).sum(axis=1))
    worst = int(sds.argmax())
    symbol = SYMBOLS[np.flatnonzero(present(points))[worst]]
    return Stray(symbol, float(np.linalg.norm(misses[worst])), float(sds[worst]))


def stretch_of(points: Array) -> tuple[float, float]:
    """Estimate by what factor the points' x is stretched against their y.

    The second number says how many standard deviations of real faces that is from no stretch.
    """
    offsets, covariance, stretch = _against_the_mean(points)
    weights = np.linalg.solve(covariance, stretch)
    certainty = weights @ stretch
    logarithm = weights @ offsets / certainty
    return float(np.exp(logarithm)), float(abs(logarithm) * np.sqrt(certainty))


def _against_the_mean(points: Array) -> tuple[Array, Array, Array]:
    """Lay the placed points on the mean face, and flatten them to one vector of x, y, x, y...

    Returns their offsets from it, the covariance that real faces have there, and the offsets
    that a stretch by a factor of e along the points' own x would cause.
    """
    mean, covariance = _real_faces()
    placed, onto_points = present(points), fit_similarity(mean, points)
    offsets = (onto_points.inverse()(points) - mean)[placed].ravel()
    turn = onto_points.factor / abs(onto_points.factor)
    stretch = as_points(as_complex(mean[placed]).conjugate() / turn**2 / 2).ravel()
    kept = np.repeat(placed, 2)
    return offsets, covariance[np.ix_(kept, kept)], stretch


@cache
def _real_faces() -> tuple[Array, Array]:
    """Load the mean and covariance of real faces, against which a face is judged.

    The covariance is widened so that a shift, a turn or another size never looks unusual.
    """
    with versioned_json(DATA / "face_shapes.json", "face statistics", 1) as stored:
        mean, covariance = np.array(stored["mean"]), np.array(stored["covariance"])
    numbers, far = as_complex(mean), np.full(len(mean), 100.0)
    motions = as_points(np.array([far, 1j * far, numbers, 1j * numbers])).reshape(4, -1)
    return mean, covariance + motions.T @ motions + _NOISE_MM**2 * np.eye(mean.size)
