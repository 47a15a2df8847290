"""Scale sigma so that 95% of held-out reference points lie in the circle that it implies."""

import numpy as np

from cephalo.core.shapes import Array
from cephalo.core.uncertainty import CIRCLE_95
from cephalo.training.results import Results

FEWEST_FILMS = 10
_PULL = 20
"""A landmark's own factor counts for as much as the common one when it rests on this many films."""


def fit_scale(ratios: Array) -> Array:
    """Fit a factor for each landmark to films x 29 errors in sigmas, some of which are NaN."""
    squares = np.minimum(ratios, np.nanquantile(ratios, 0.99)) ** 2
    count = np.isfinite(squares).sum(axis=0)
    own = np.sqrt((np.nansum(squares, axis=0) + _PULL * np.nanmean(squares)) / (count + _PULL))
    return np.asarray(own * np.nanquantile(ratios / own, 0.95) / CIRCLE_95)


def calibrate(results: Results) -> tuple[Array, float] | None:
    """Give the factors, and the share inside the circle when each film is left out of their fit."""
    ratios = results.error / results.sigma
    ratios = ratios[np.isfinite(ratios).any(axis=1)]
    if len(ratios) < FEWEST_FILMS:
        return None
    unseen = np.array([row / fit_scale(np.delete(ratios, i, 0)) for i, row in enumerate(ratios)])
    return fit_scale(ratios), float((unseen[np.isfinite(unseen)] <= CIRCLE_95).mean())
