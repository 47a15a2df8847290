"""The faces that a tracing might as well be, given its landmarks' errors."""

from functools import cache

import numpy as np

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.shapes import Array, as_complex, as_points

ASSUMED_SIGMA_MM = 1.0
"""Per axis, for a point that a person placed or a file gave."""
Z_95 = 1.96
CIRCLE_95 = float(np.sqrt(-2 * np.log(0.05)))
"""The radius, in sigmas, that holds 95% of a round Gaussian."""
DRAWS = 500


def draw_faces(points: Array, sigma: Array) -> Array:
    """DRAWS x 29 x 2, with round and independent errors. The same input gives the same faces."""
    return as_points(draw_numbers(points, sigma).T)


def draw_numbers(points: Array, sigma: Array, rows: list[int] | slice = slice(None)) -> Array:
    """The same as complex numbers, 29 x DRAWS, or only some rows of them."""
    return np.asarray(as_complex(points)[rows, None] + sigma[rows, None] * _errors()[rows])


@cache
def _errors() -> Array:
    """Made to have exactly zero mean and unit covariance, so that few draws are enough."""
    drawn = np.random.RandomState(0).standard_normal((DRAWS, 2 * len(SYMBOLS)))
    left, _, right = np.linalg.svd(drawn - drawn.mean(axis=0), full_matrices=False)
    return as_complex((np.sqrt(DRAWS) * left @ right).reshape(DRAWS, -1, 2)).T.copy()
