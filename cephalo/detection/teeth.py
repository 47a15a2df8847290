"""Check tooth landmarks against the scan: the network places them even where no teeth are."""

import itertools

import numpy as np

from cephalo.core.anatomy import SYMBOLS, rows
from cephalo.core.geometry import unit
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.sampling import medians_at
from cephalo.core.shapes import Array, present

_GROUPS = (
    (("UIT", "UIA"), 12.0, 0.25),
    (("LIT", "LIA"), 12.0, 0.25),
    (("UPM", "UMT", "LPM", "LMT"), 40.0, 0.1),
)
"""Landmarks that stand or fall together, how far from the midline their teeth are in mm, and the
share of rays that must meet something hard."""
_LEAST_ALONE = 0.65
"""For the only incisors in a mouth: a crown stops 0.9 of the rays, and a bare ridge up to 0.5."""


def absent_teeth(volume: Volume, levels: Levels, positions: Array, left: Array) -> Array:
    """Which of the 29 landmarks belong to teeth with nothing hard where their crowns should be."""
    dense = (levels.soft + levels.bone) / 2
    absent = np.zeros(len(SYMBOLS), dtype=bool)
    across = unit(np.cross(left, np.eye(3)[np.abs(left).argmin()]))
    patch = np.array(list(itertools.product(np.linspace(-2, 2, 7), repeat=2)))
    patch = patch @ np.array([across, np.cross(left, across)])
    standing = {}
    for symbols, half_width, least_share in _GROUPS:
        points = positions[rows(symbols)]
        if not present(points).all():
            continue
        if len(symbols) == 2:  # An incisor's crown lies between its tip and its apex.
            points = points[:1] + 0.1 * (points[1] - points[0])
        rays = (points[:, None] + patch).reshape(-1, 1, 3)
        samples = rays + np.outer(np.arange(-half_width, half_width), left)
        if (share := (medians_at(volume, samples) > dense).any(axis=1).mean()) < least_share:
            absent[rows(symbols)] = True
        else:
            standing[symbols] = share
    if absent.any() and len(standing) == 1:
        ((symbols, share),) = standing.items()
        absent[rows(symbols)] = len(symbols) == 2 and share < _LEAST_ALONE
    return absent
