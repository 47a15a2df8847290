"""Tell from the surface where a chin or nose is cut: the fill beyond it may pass for air."""

import numpy as np
from scipy import ndimage

from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.geometry import unit
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.sampling import medians_at
from cephalo.core.shapes import Array, present

_CHIN = {"Pog": (1, 0), "Gn": (1, 1), "Me": (0, 1)}
"""Each with the way out of the head: to the front, and down."""
_STEP_MM, _REACH_MM = 0.5, 12.0
_COVER_MM = 2.0
"""Any chin has more soft tissue than this between bone and air."""
_NEAR_MM, _LEAST_BARE = 3.0, 0.15
"""The network puts a landmark this near to the cut that took it."""
_TOUCH_MM, _WIDEST_MM = 0.75, 15.0
"""A plane laid on a nose is this near to it over 9 mm, or 13 on a flat one. A cut is wider."""
_SLOPES = np.mgrid[-0.5:0.51:0.04, -0.28:0.29:0.04].reshape(2, -1)
"""Of that plane, along the profile and across it."""


def cut_off(volume: Volume, levels: Levels, places: Array, front: Array, down: Array) -> Array:
    """Which of the 29 landmarks lie on a cut. ``front`` and ``down`` are the face's own."""
    left = np.cross(front, down)
    cut = np.zeros(len(SYMBOLS), bool)
    for symbol, way in _CHIN.items():
        if present(place := places[INDEX[symbol]]):
            outward = unit(np.array(way) @ [front, down])
            cut[INDEX[symbol]] = _bare_share(volume, levels, place, outward, left) > _LEAST_BARE
    if present(tip := places[INDEX["Pn"]]):
        cut[INDEX["Pn"]] = _flat_width(volume, levels, tip, front, left) > _WIDEST_MM
    return cut


def _rays(
    volume: Volume, place: Array, outward: Array, left: Array, height: float, width: float
) -> Array:
    """Grey values (along the profile, across it, outward) on a 1 mm grid of parallel rays."""
    grid = np.meshgrid(
        np.arange(-height, height + 1),
        np.arange(-width, width + 1),
        np.arange(-_REACH_MM, _REACH_MM, _STEP_MM),
        indexing="ij",
    )
    frame = np.array([np.cross(left, outward), left, outward])
    return medians_at(volume, place + np.stack(grid, axis=-1) @ frame)


def _bare_share(volume: Volume, levels: Levels, place: Array, outward: Array, left: Array) -> float:
    """Of the rays around a place, those that go from bone straight into air, close to it."""
    values = _rays(volume, place, outward, left, 4, 4)
    in_air = values < (levels.air + levels.soft) / 2
    open_air = np.flip(np.logical_and.accumulate(np.flip(in_air, -1), -1), -1)
    bone = values > levels.soft + 0.35 * (levels.bone - levels.soft)
    cover = round(_COVER_MM / _STEP_MM)
    bare = (bone[..., :-cover] & open_air[..., cover:]).any(axis=-1)
    return float((bare & open_air[..., round((_REACH_MM + _NEAR_MM) / _STEP_MM)]).mean())


def _flat_width(volume: Volume, levels: Levels, tip: Array, front: Array, left: Array) -> float:
    """The narrow side of the widest patch of skin that a plane touches near the nose's tip."""
    values = _rays(volume, tip + 5 * np.cross(front, left), front, left, 15, 12)
    matter = ((values - levels.air) / (levels.soft - levels.air)).clip(0, 1)
    solid = ndimage.gaussian_filter(matter, (0.5, 0.5, 1)) > 0.5
    skin = solid.any(axis=-1) & ~solid[..., -1]
    if skin.sum() < 5:
        return 0.0
    at = np.argwhere(skin)
    heights = (at @ _SLOPES).T - _STEP_MM * np.flip(solid, -1).argmax(axis=-1)[skin]
    touched = heights > np.partition(heights, -5)[:, -5, None] - _TOUCH_MM
    share = touched / touched.sum(axis=1, keepdims=True)
    mean = share @ at
    squares = (share @ (at[:, :, None] * at[:, None]).reshape(-1, 4)).reshape(-1, 2, 2)
    narrow = np.linalg.eigvalsh(squares - mean[:, :, None] * mean[:, None])[:, 0]
    return float(4 * np.sqrt(narrow.clip(0).max()))  # A disc is 4 standard deviations wide.
