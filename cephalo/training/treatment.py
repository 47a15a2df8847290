"""Paint on a training crop what treatment leaves: fillings, braces, plates and lost teeth.

Points are complex numbers in crop coordinates, and ``mm`` is a millimetre's length in those.
"""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from cephalo.core.anatomy import INDEX, rows
from cephalo.core.shapes import Array, as_complex, as_points
from cephalo.training.jaws import along_the_bite

_JAWS = (("UMT", "UIT", "UIA"), ("LMT", "LIT", "LIA"))
"""Each jaw's molar, incisor tip and incisor apex."""
_PLATE_SITES = (("A", "Or"), ("UMT", "Or"), ("LMT", "Go"), ("Me", "Go"), ("B", "Pog"))
"""A surgeon's plate lies between the two landmarks of one of these pairs."""

Stroke = tuple[list[complex], float]
"""The points that a line runs through, and its width."""


def with_treatment(patch: Array, points: Array, mm: float, rng: Generator) -> Array:
    """Add each sign of treatment to a small share of crops, whose grey runs from 0 to 1."""
    at = as_complex(points)
    if rng.random() < 0.08:
        patch = _without_some_teeth(patch, at, mm, rng)
    metal: list[Stroke] = []
    for draw, share in ((_fillings, 0.07), (_braces, 0.1), (_plates, 0.07)):
        if rng.random() < share:
            metal += draw(at, mm, rng)
    if metal:
        patch = patch + (1.05 - patch) * rng.uniform(0.5, 1) * _painted(metal, len(patch))
    if rng.random() < 0.07:
        patch = patch + rng.uniform(0.05, 0.3) * _painted(_chin_cup(at, mm, rng), len(patch))
    return patch


def _without_some_teeth(patch: Array, at: Array, mm: float, rng: Generator) -> Array:
    """Cover the crowns of one jaw or both with gum: all of them, or a stretch."""
    strokes: list[Stroke] = []
    for jaw in rng.permutation(2)[: rng.integers(1, 3)]:
        molar, tip, apex = at[rows(_JAWS[jaw])]
        rootward = (apex - tip) / abs(apex - tip)
        first, last = (-0.6, 1.0) if rng.random() < 0.5 else np.sort(rng.uniform(-0.6, 1.1, 2))
        crowns = [molar + (tip - molar) * share + 5 * mm * rootward for share in (first, last)]
        strokes.append((crowns, rng.uniform(10, 14) * mm))
    pixels_per_mm = mm * len(patch)
    cover = ndimage.gaussian_filter(_painted(strokes, len(patch)), pixels_per_mm)
    gum = ndimage.gaussian_filter(patch, 8 * pixels_per_mm) * rng.uniform(0.6, 0.9)
    return np.asarray(patch + cover * np.minimum(gum - patch, 0))


def _fillings(at: Array, mm: float, rng: Generator) -> list[Stroke]:
    teeth = rng.choice(at[rows(("LPM", "LIT", "LMT", "UPM", "UIT", "UMT"))], 5)
    places = [tooth + complex(*rng.normal(0, 4 * mm, 2)) for tooth in teeth]
    return [
        ([place, place + complex(*rng.normal(0, 2 * mm, 2))], rng.uniform(2, 6) * mm)
        for place in places
    ]


def _braces(at: Array, mm: float, rng: Generator) -> list[Stroke]:
    """Draw a wire along each jaw's crowns, with a bracket on each tooth."""
    strokes: list[Stroke] = []
    forward = along_the_bite(at)
    for jaw in _JAWS:
        molar, tip, apex = at[rows(jaw)]
        rootward = (apex - tip) / abs(apex - tip)
        front = tip + 4.5 * mm * rootward + rng.uniform(2.5, 4) * mm * forward
        back = molar + 4 * mm * rootward - 6 * mm * forward
        strokes.append(([back, front], 0.7 * mm))
        for share in (0.05, 0.3, 0.5, 0.7, 0.87, 1.0):
            bracket = back + (front - back) * share + complex(*rng.normal(0, 0.4 * mm, 2))
            ends = [bracket - 0.8 * mm * rootward, bracket + 0.8 * mm * rootward]
            strokes.append((ends, rng.uniform(1.8, 3) * mm))
    return strokes


def _plates(at: Array, mm: float, rng: Generator) -> list[Stroke]:
    """Draw a few bent strips, each with a screw in every hole."""
    strokes: list[Stroke] = []
    for site in rng.choice(len(_PLATE_SITES), rng.integers(2, 6)):
        one, other = at[rows(_PLATE_SITES[site])]
        start = one + (other - one) * rng.uniform(0.1, 0.6) - rng.uniform(0, 5) * mm
        turns = np.cumsum(rng.normal(0, 0.5, 4)) + np.angle(other - one)
        holes = list(start + np.cumsum(4 * mm * np.exp(1j * turns)) - (other - one) * 0.15)
        strokes.append((holes, 1.8 * mm))
        screw = complex(-rng.uniform(0, 6), rng.normal(0, 1)) * mm
        strokes += [([hole, hole + screw], 1.8 * mm) for hole in holes]
    return strokes


def _chin_cup(at: Array, mm: float, rng: Generator) -> list[Stroke]:
    """Draw a shell that lies against the skin of the chin."""
    thickness = rng.uniform(3, 8) * mm
    centre = at[INDEX["Pog"]] - 6 * mm
    reach = abs(at[INDEX["Pog'"]] - centre) + thickness / 2
    turns = np.linspace(rng.uniform(-0.4, 0.6), rng.uniform(1.5, 2.1), 8)
    return [(list(centre + reach * np.exp(1j * turns)), thickness)]


def _painted(strokes: list[Stroke], size: int) -> Array:
    """Give the share of each pixel that the strokes cover. They have round ends."""
    canvas = Image.new("L", (2 * size, 2 * size))
    pen = ImageDraw.Draw(canvas)
    for line, width in strokes:
        corners = [(x, y) for x, y in (as_points(np.array(line)) + 0.5) * canvas.width]
        thickness = width * canvas.width
        pen.line(corners, 255, max(1, round(thickness)))
        for corner in corners:
            pen.circle(corner, thickness / 2, 255)
    return np.asarray(np.asarray(canvas.reduce(2)) / 255)
