"""Gonion of one side."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from cephalo.core.geometry import unit
from cephalo.core.shapes import Array, present
from cephalo.lifting.blocks import FORWARD, NOWHERE, OUTWARD, UP, Block, Scan, furthest, is_whole

_LEAST_RAMUS_MM3, _RAMUS_DEPTH_MM = 400.0, 12.0


def gonion(scan: Scan, seeds: Mapping[str, Array]) -> Array:
    """Find the jaw's angle: the bone furthest out along the line that halves the angle."""
    seed = seeds["Go"]
    if not present(seed):
        return NOWHERE
    joint = next((seeds[s] for s in ("Ar", "Co") if present(seeds[s])), seed + UP)
    chin = seeds["Me"] if present(seeds["Me"]) else seed + 2 * FORWARD - UP
    away = -unit(unit(joint - seed) + unit(chin - seed))
    block = scan.block(seed, (24, -18, -22), (72, 26, 26), step=1.0)
    if not len(places := _ramus(block, seed)):
        return NOWHERE
    lowest_rearmost = unit(away - 0.25 * UP)
    corner = furthest(places, lowest_rearmost, within=2.0)
    point = block.surface(corner, lowest_rearmost, 3.5)
    return point if is_whole(scan, block, point, (away, OUTWARD)) else NOWHERE


def _ramus(block: Block, seed: Array) -> Array:
    """List the places of the jaw's bone about its angle.

    The spine and the hyoid are in the box too, but behind the angle or nearer to the midline.
    Where a streak or a ligament joins them to the jaw, only denser bone is taken.
    """
    clear = (block.along(0) > 32)[:, None, None] & (block.along(1) > seed[1])[:, None]
    for level in (0.4, 0.55, 0.7):
        pieces, _ = ndimage.label(block.values > level)
        sizes = np.bincount(pieces[(pieces > 0) & clear], minlength=1)
        jaw = pieces == sizes.argmax()
        if sizes.max() * block.step**3 >= _LEAST_RAMUS_MM3 and not jaw[:, 0].any():
            places = block.places(np.argwhere(jaw))
            return np.asarray(
                places[places[:, 0] > np.percentile(places[:, 0], 75) - _RAMUS_DEPTH_MM]
            )
    return np.empty((0, 3))
