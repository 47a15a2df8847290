"""The first molars' cusps of one side, in the coronal slice that the side view points to."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from cephalo.core.shapes import Array, present
from cephalo.lifting.blocks import FORWARD, NOWHERE, UP, Scan

_LEAST_CROWN = 0.7
"""A crown is at least this bright, where bone is 1."""
_CROWN_MM = (5.0, 15.0)
"""What is narrower is the bone of a gap, and what is wider is a streak from metal."""
_CUSP_OUTWARD_MM = 2.5
"""The buccal cusp's distance from the middle of the crown."""
_HEIGHT_REACH_MM = 4.5
_NEIGHBOUR_MM, _AGREEMENT_MM = 1.5, 3.0


def upper_molar(scan: Scan, seeds: Mapping[str, Array]) -> Array:
    """Find the mesiobuccal cusp of the upper first molar."""
    return _steady_cusp(scan, seeds["UMT"], -UP)


def lower_molar(scan: Scan, seeds: Mapping[str, Array]) -> Array:
    """Find the mesiobuccal cusp of the lower first molar."""
    return _steady_cusp(scan, seeds["LMT"], UP)


def _steady_cusp(scan: Scan, seed: Array, biting: Array) -> Array:
    """Accept a cusp that a neighbouring slice bears out. A streak from metal differs in each."""
    point = _cusp(scan, seed, biting)
    if not present(point):
        return NOWHERE
    for step in (-_NEIGHBOUR_MM * FORWARD, _NEIGHBOUR_MM * FORWARD):
        if np.linalg.norm(_cusp(scan, seed + step, biting) - step - point) < _AGREEMENT_MM:
            return point
    return NOWHERE


def _cusp(scan: Scan, seed: Array, biting: Array) -> Array:
    """Find the crown across the arch, and then where its cheek side ends toward the other jaw."""
    if not present(seed):
        return NOWHERE
    block = scan.block(seed, (8, -3, -12), (44, 3, 12), step=0.5)
    outward, rootward = block.along(0), (seed[2] - block.along(2)) * biting[2]
    section = block.values.clip(0, 1.5).mean(axis=1)
    across = section[:, (rootward > 2) & (rootward < 7)].mean(axis=1)
    middle = ndimage.uniform_filter1d(across, round(9 / block.step)).argmax()
    pieces, _ = ndimage.label(across > max(_LEAST_CROWN, 0.6 * across[middle]))
    crown = outward[pieces == pieces[middle]]
    if not pieces[middle] or not _CROWN_MM[0] < np.ptp(crown) < _CROWN_MM[1]:
        return NOWHERE
    start = np.array([crown.mean() + _CUSP_OUTWARD_MM, seed[1], seed[2]])
    point = block.surface(start, biting, _HEIGHT_REACH_MM)
    return point if scan.surrounds(point) else NOWHERE
