"""Move a curve sideways onto the edge that it lies near in a radiograph."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from cephalo.core.shapes import Array

Greys = Callable[[Array], Array]
"""Gives the grey at points x + iy: about 0 in air, 1 in bone, and NaN beyond the image."""

_ACROSS_MM = 0.25
"""Each point of the curve is tried at these steps to either side."""
_BLUR_STEPS = (1.0, 2.0)
"""The greys are smoothed over so many steps along the curve, and across it."""
_FAINTEST_GREY = 0.08
"""An edge counts by its share of the grey there, so that skin can outweigh the bone behind it."""
_COST_OF_A_BEND, _COST_OF_STRAYING = 2.0, 0.012
"""A curve pays these costs for each square mm that it bends, and that it strays from its start.

In return, it gains about 1 for each point that lies on a clear edge.
"""


def follow_edge(
    curve: Array, pinned: list[int], greys: Greys, mm: float, reach_mm: float, smoothing: float
) -> Array:
    """Return the curve on the nearest smooth edge that is brighter on its right.

    ``curve`` is points x + iy, under a millimetre apart, and those at the indices ``pinned`` stay
    where they are. ``mm`` is the length of a millimetre. ``smoothing`` is a number of points.
    """
    along = np.gradient(ndimage.gaussian_filter1d(curve, 1.5, mode="nearest"))
    outwards = mm * 1j * np.exp(1j * np.angle(along))
    offsets = np.arange(-reach_mm, reach_mm + _ACROSS_MM / 2, _ACROSS_MM)
    strip = greys(curve[:, None] + outwards[:, None] * offsets)
    cost = _COST_OF_STRAYING * offsets**2 - _edge_strength(strip)
    cost[pinned] = np.where(offsets == 0, 0, np.inf)
    chosen = offsets[_cheapest_path(cost, _COST_OF_A_BEND * (offsets[:, None] - offsets) ** 2)]
    smooth = ndimage.gaussian_filter1d(chosen, smoothing, mode="nearest")
    smooth -= np.interp(np.arange(len(curve)), pinned, smooth[pinned])
    return np.asarray(curve + outwards * smooth)


def _edge_strength(strip: Array) -> Array:
    """Score, from 0 to about 1, how sharply the grey falls outwards at each place of a strip."""
    smooth = ndimage.gaussian_filter(strip, _BLUR_STEPS, mode="nearest")
    fall = -np.gradient(smooth, axis=1) / (smooth.clip(0) + _FAINTEST_GREY)
    fall = np.nan_to_num(fall).clip(0)
    strongest = fall.max(axis=1, keepdims=True)
    return np.asarray(2 * fall / (strongest + np.median(strongest) + 1e-9))


def _cheapest_path(cost: Array, cost_of_step: Array) -> list[int]:
    """Choose a column in each row, so that the costs of all places and steps sum to the least."""
    totals = [cost[0]]
    for row in cost[1:]:
        totals.append(row + (totals[-1] + cost_of_step).min(axis=1))
    path = [int(totals.pop().argmin())]
    while totals:
        path.append(int((totals.pop() + cost_of_step[path[-1]]).argmin()))
    return path[::-1]
