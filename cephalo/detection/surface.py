"""Read from a face's surface what its radiograph hides: a cut chin or nose, and a chin cup.

A field may be padded with air's own value, and then only the surface shows where it ends.
``places`` are the 29 landmarks in patient space, and ``front`` and ``down`` the face's own axes.
"""

import numpy as np
from scipy import ndimage

from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.geometry import unit
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.sampling import medians_at
from cephalo.core.shapes import Array, present

_WAY_OUT_OF_THE_CHIN = {"Pog": (1, 0), "Gn": (1, 1), "Me": (0, 1)}
"""Each is given as steps to the front, and down."""
_STEP_MM, _REACH_MM = 0.5, 12.0
"""A ray is sampled at this step, from this far behind its place to as far beyond it."""
_COVER_MM = 2.0
"""Any chin has more soft tissue than this between bone and air."""
_NEAR_MM = 3.0
"""The network puts a landmark this near to the cut that took it."""
_MOST_BARE_SHARE = 0.15
_TOUCH_MM, _WIDEST_MM = 0.75, 15.0
"""A plane laid on a nose is this near to it over 9 mm, or 13 on a flat one. A cut is wider."""
_SLOPES = np.mgrid[-0.5:0.51:0.04, -0.28:0.29:0.04].reshape(2, -1)
"""That plane is tried at these slopes, along the profile and across it."""
_DEEPEST_NATURAL_SEAM = 0.09
"""Skin over fat gives up to 0.05 of the way from air to soft tissue, and a cup over skin more."""
_DARKER_THAN_FAT = 0.7
_HIGHEST_NATURAL_RIM_MM = 2.5


def cut_off(volume: Volume, levels: Levels, places: Array, front: Array, down: Array) -> Array:
    """Tell which of the 29 landmarks lie on a cut through the flesh."""
    left = np.cross(front, down)
    cut = np.zeros(len(SYMBOLS), bool)
    for symbol, way in _WAY_OUT_OF_THE_CHIN.items():
        if present(place := places[INDEX[symbol]]):
            outward = unit(np.array(way) @ [front, down])
            density = _rays(volume, levels, place, outward, left, (4, 4))
            cut[INDEX[symbol]] = _bare_share(density, levels) > _MOST_BARE_SHARE
    if present(tip := places[INDEX["Pn"]]):
        density = _rays(volume, levels, tip + 5 * np.cross(front, left), front, left, (15, 12))
        cut[INDEX["Pn"]] = _flat_width(density) > _WIDEST_MM
    return cut


def chin_is_covered(
    volume: Volume, levels: Levels, places: Array, front: Array, down: Array
) -> bool:
    """Tell whether something lies against the front of the chin, where it may pass for skin."""
    left = np.cross(front, down)
    for symbol in ("Pog", "Gn"):
        if present(bone := places[INDEX[symbol]]):
            outward = unit(np.array(_WAY_OUT_OF_THE_CHIN[symbol]) @ [front, down])
            middle = bone + (_REACH_MM + _COVER_MM) * outward
            density = _rays(volume, levels, middle, outward, left, (16, 8))
            density = ndimage.gaussian_filter(density, (0.5, 1, 0.7))
            if _has_a_seam(density[10:-10]):
                return True
            if symbol == "Pog" and _rim_height(density[:-10]) > _HIGHEST_NATURAL_RIM_MM:
                return True
    return False


def _has_a_seam(density: Array) -> bool:
    """Tell whether the outermost layer has air beneath it, or is thick and denser than that."""
    from_outside = np.flip(density, -1)
    surface = (from_outside > 0.5).argmax(axis=-1)
    depth = _STEP_MM * (np.arange(density.shape[-1]) - surface[..., None])
    layer = np.ma.array(from_outside, mask=(depth < 2) | (depth > 3.5)).min(axis=-1)
    beneath = np.ma.array(from_outside, mask=depth <= 3.5).min(axis=-1)
    gap = np.ma.minimum(layer, beneath) < _DARKER_THAN_FAT
    return bool((gap | (layer - beneath > _DEEPEST_NATURAL_SEAM)).filled(False).mean() > 0.5)


def _rim_height(density: Array) -> float:
    """Measure, in mm, the sharpest step forward that a profile takes on its way down."""
    profile = _STEP_MM * np.logical_and.accumulate(density > 0.5, axis=-1).sum(axis=-1)
    rise = profile[3:] - profile[:-3]
    steps = rise - ndimage.median_filter(rise, (13, 1)).clip(0)
    return float(np.median(steps.max(axis=0)))


def _rays(
    volume: Volume, levels: Levels, place: Array, outward: Array, left: Array, half: tuple[int, int]
) -> Array:
    """Sample parallel rays, 1 mm apart, on a scale on which air is 0 and soft tissue is 1.

    The axes run along the profile, across it and outward. ``half`` is the reach of the first two.
    """
    along, across = (np.arange(-reach, reach + 1) for reach in half)
    grid = np.meshgrid(along, across, np.arange(-_REACH_MM, _REACH_MM, _STEP_MM), indexing="ij")
    frame = np.array([np.cross(left, outward), left, outward])
    values = medians_at(volume, place + np.stack(grid, axis=-1) @ frame)
    return np.asarray((values - levels.air) / (levels.soft - levels.air))


def _bare_share(density: Array, levels: Levels) -> float:
    """Give the share of rays that go from bone straight into air, close to their middle."""
    open_air = np.flip(np.logical_and.accumulate(np.flip(density < 0.5, -1), -1), -1)
    bone = density > 1 + 0.35 * (levels.bone - levels.soft) / (levels.soft - levels.air)
    cover = round(_COVER_MM / _STEP_MM)
    bare = (bone[..., :-cover] & open_air[..., cover:]).any(axis=-1)
    return float((bare & open_air[..., round((_REACH_MM + _NEAR_MM) / _STEP_MM)]).mean())


def _flat_width(density: Array) -> float:
    """Measure, in mm, the narrow side of the widest patch of skin that a plane can touch."""
    solid = ndimage.gaussian_filter(density.clip(0, 1), (0.5, 0.5, 1)) > 0.5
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
