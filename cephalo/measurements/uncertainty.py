"""The faces that a tracing might as well be, given its landmarks' errors."""

from functools import cache

import numpy as np

from cephalo.anatomy import SYMBOLS
from cephalo.shapes import Array

ASSUMED_SIGMA_MM = 1.0
"""Per axis, for a point that a person placed or a file gave."""
Z_95 = 1.96
DRAWS = 500


def draw_faces(points: Array, sigma: Array) -> Array:
    """DRAWS x 29 x 2, with round and independent errors. The same input gives the same faces."""
    return np.asarray(points + sigma[:, None] * _errors())


@cache
def _errors() -> Array:
    """Made to have exactly zero mean and unit covariance, so that few draws are enough."""
    drawn = np.random.RandomState(0).standard_normal((DRAWS, 2 * len(SYMBOLS)))
    left, _, right = np.linalg.svd(drawn - drawn.mean(axis=0), full_matrices=False)
    return np.asarray(np.sqrt(DRAWS) * left @ right).reshape(DRAWS, -1, 2)
