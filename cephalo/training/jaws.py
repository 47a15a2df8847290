"""Give a training face another bite, since most films show nearly the same one.

A smooth warp cannot slide one row of teeth past the other. So the picture is cut along the
bite, each jaw is warped by itself, and the two are laid over each other again. Points are
complex numbers here, in crop coordinates, and ``mm`` is the length of a millimetre in those.
"""

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import interpolate, ndimage

from cephalo.core.anatomy import INDEX, MANDIBLE, SYMBOLS, rows
from cephalo.core.shapes import Array, as_complex, as_points
from cephalo.detection.crops import cell_grid, sample

_FOLLOWS_UPPER_INCISOR = {
    "UIT": 1.0,
    "UIA": 1.0,
    "A": 1.0,
    "ANS": 0.9,
    "UPM": 0.9,
    "UMT": 0.9,
    "PNS": 0.4,
    "Ls": 0.85,
    "Sn": 0.75,
    "Pn": 0.35,
    "Or": 0.25,
}
_FOLLOWS_LOWER_INCISOR = {
    **dict.fromkeys(MANDIBLE, 1.0),
    "Li": 0.85,
    "LPM": 0.8,
    "LMT": 0.75,
    "Go": 0.4,
    "R": 0.2,
}
"""The share of an incisor's move that each landmark makes with it."""
_IN_BOTH_JAWS = rows(("S", "Po", "Co", "Ar", "R", "PNS"))
_IN_LOWER_JAW = rows((*MANDIBLE, "Go"))
_IN_UPPER_JAW = [row for row in range(len(SYMBOLS)) if row not in _IN_LOWER_JAW]
_LONGEST_MOVE_MM = 17.0
_BEHIND_MOLARS_MM = 30.0
_STILL_BEYOND_MM = 125.0
_SPLINE_CELLS = 48


def overjet(points: Array) -> float:
    """Measure how far the upper incisor is ahead of the lower, in the unit of the points."""
    at = as_complex(points)
    return float(((at[INDEX["UIT"]] - at[INDEX["LIT"]]) / along_the_bite(at)).real)


def along_the_bite(at: Array) -> complex:
    """Give the direction from the molars to the incisors, with a length of 1."""
    forward = at[rows(("UIT", "LIT"))].mean() - at[rows(("UMT", "LMT"))].mean()
    return complex(forward / abs(forward))


def with_another_bite(
    patch: Array, points: Array, mm: float, rng: Generator
) -> tuple[Array, Array]:
    """Move the jaws of a right-facing crop, with their teeth and lips, and its points too."""
    at = as_complex(points)
    moved = at + _random_moves(at, mm, rng)
    forward = along_the_bite(at)
    # Behind the molars the two warps must agree, or the cut would show there.
    hinge = at[rows(("UMT", "LMT"))].mean() - _BEHIND_MOLARS_MM * mm * forward
    hinge_move = (moved - at)[rows(("R", "Go", "PNS"))].mean()
    still = at.mean() + _STILL_BEYOND_MM * mm * np.exp(2j * np.pi * np.arange(10) / 10)
    still_behind = at[INDEX["R"]] + mm * np.array([-35, -35 + 45j])

    lip_grey = sample(patch, at[INDEX["Li"]] - mm * np.arange(3, 8)).max()
    jaws = (
        (patch, _IN_UPPER_JAW, -1),
        (_without_upper_incisor(patch, at, mm, lip_grey), _IN_BOTH_JAWS + _IN_LOWER_JAW, 1),
    )
    layers, covers = [], []
    for picture, own, side in jaws:
        before = np.concatenate([at[own], [hinge], still, still_behind])
        after = np.concatenate([moved[own], [hinge + hinge_move], still, still_behind])
        source = _sources(before, after, len(patch))
        layers.append(sample(picture, source))
        covers.append((0.5 + side * _below_the_bite(source, at, mm) / 1.2).clip(0, 1))

    upper, lower = layers
    width = max(3, round(6 * mm * len(patch)))
    smooth = ndimage.gaussian_filter(np.minimum(upper, lower), width / 4)
    gap = np.maximum(ndimage.minimum_filter(smooth, width), np.minimum(smooth, lip_grey))
    both = np.maximum(covers[0] + covers[1] - 1, 0)
    only_upper, only_lower = covers[0] - both, covers[1] - both
    neither = 1 - both - only_upper - only_lower
    mixed = only_upper * upper + only_lower * lower + both * np.maximum(upper, lower)
    return mixed + neither * gap, as_points(moved)


def _without_upper_incisor(patch: Array, at: Array, mm: float, lip_grey: float) -> Array:
    """Dim what lies before the lower incisor's crown, so that its jaw takes no upper tooth."""
    tip, apex = at[rows(("LIT", "LIA"))]
    local = (cell_grid(len(patch)) - tip) / (apex - tip) * abs(apex - tip) / mm
    down, ahead = local.real, -local.imag
    crown = 1.0 + 0.4 * down.clip(0, 5)
    dimmed = (ahead - crown).clip(0, 1) * ((9 - down) / 3).clip(0, 1)
    return np.asarray(patch - dimmed * (patch - lip_grey).clip(0))


def _random_moves(at: Array, mm: float, rng: Generator) -> Array:
    """Draw a bite, and give each landmark's move to reach it."""
    forward = along_the_bite(at)
    apart = (at[INDEX["UIT"]] - at[INDEX["LIT"]]) / forward / mm
    kind = rng.choice(["reverse", "increased", "usual"], p=[0.66, 0.17, 0.17])
    if kind == "reverse":
        new_overjet, new_overbite = rng.triangular(-14, -2, 1), rng.normal(0.5, 3)
    elif kind == "increased":
        new_overjet, new_overbite = rng.uniform(7, 17), rng.normal(3, 3.5)
    else:
        new_overjet, new_overbite = rng.uniform(0, 6), rng.uniform(-9, 8)
    advance = np.clip(apart.real - new_overjet, -0.6 * _LONGEST_MOVE_MM, _LONGEST_MOVE_MM)
    opening = np.clip(apart.imag - new_overbite, -4, 10)

    upper_share = rng.uniform(0, 0.5)
    upper = np.array([_FOLLOWS_UPPER_INCISOR.get(symbol, 0) for symbol in SYMBOLS])
    lower = np.array([_FOLLOWS_LOWER_INCISOR.get(symbol, 0) for symbol in SYMBOLS])
    moves = advance * ((1 - upper_share) * lower - upper_share * upper) + 0j
    # The incisors lean so as to hide the jaws' fault, which puts the chin further out than they.
    depth = ((at - at[INDEX["LIT"]]) / forward).imag / (28 * mm)
    moves += lower * depth.clip(0, 1) * advance * rng.uniform(-0.1, 0.5)
    moves[rows(("UIA", "A", "ANS"))] -= advance * rng.uniform(0, 0.15)
    moves[INDEX["Li"]] += rng.normal(0, 1) - 1j * advance * rng.uniform(0, 0.3)
    # An open bite gapes in front and meets at the molars.
    moves[rows(MANDIBLE)] += 1j * opening
    moves[rows(("LPM", "LMT", "Li"))] -= 1j * opening * np.array([0.55, 0.75, rng.uniform(0, 0.5)])
    return np.asarray(moves * mm * np.exp(1j * np.angle(forward) * rng.uniform(0.5, 1)))


def _sources(before: Array, after: Array, size: int) -> Array:
    """Find where each pixel comes from, by a thin-plate spline through the moved points."""
    spline = interpolate.RBFInterpolator(
        as_points(after), as_points(before - after), smoothing=1e-7
    )
    coarse = spline(as_points(cell_grid(_SPLINE_CELLS)).reshape(-1, 2)).astype(np.float32)
    across, down = (
        np.asarray(Image.fromarray(part).resize((size, size), Image.Resampling.BICUBIC))
        for part in coarse.T.reshape(2, _SPLINE_CELLS, _SPLINE_CELLS)
    )
    return np.asarray(cell_grid(size) + across + 1j * down)


def _below_the_bite(places: Array, at: Array, mm: float) -> Array:
    """Measures, in mm, how far places are below a line between the teeth and between the lips."""
    forward = along_the_bite(at)
    local = dict(zip(SYMBOLS, at / forward / mm, strict=True))
    line = np.sort(
        [
            (local["UMT"] + local["LMT"]) / 2,
            (local["UPM"] + local["LPM"]) / 2,
            *(local["LIT"] + step for step in (-3 - 0.5j, 0.7 - 1j)),
            *(local["UIT"] + step for step in (-0.7 + 1j, 1.5 + 0.7j)),
            (local["Ls"] + local["Li"]) / 2 - 2,
        ]
    )
    places = places / forward / mm
    return np.asarray(places.imag - np.interp(places.real, line.real, line.imag))
