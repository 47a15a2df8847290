"""Draw the radiographs on which a model does worst, with both sets of points."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.shapes import Array, Similarity, present
from cephalo.detection.crops import cut
from cephalo.io.image_files import to_picture
from cephalo.training.results import Results

_COUNT, _COLUMNS, _SIDE, _CAPTION = 6, 3, 600, 52
_REFERENCE, _MODEL, _MISSING = "#4dd2ff", "#ffe14d", "#ff7ad9"
_MISSING_MM = 10.0
"""In the ranking, a point that the model did not place counts as this far off."""
_NAMED_MM = 2.0


def worst_first(results: Results) -> list[int]:
    """List the indices of the worst films."""
    error = np.nan_to_num(results.anatomical_error, nan=_MISSING_MM) * results.known
    order = np.argsort(-error.sum(axis=1) / results.known.sum(axis=1), kind="stable")
    return [int(index) for index in order[:_COUNT]]


def draw_sheet(results: Results) -> Image.Image:
    """Draw the page that is saved as ``worst.png``."""
    tiles = [_tile(results, index) for index in worst_first(results)]
    height = _SIDE + _CAPTION
    page = Image.new("RGB", (_COLUMNS * _SIDE, 44 + height * math.ceil(len(tiles) / _COLUMNS)))
    draw, left = ImageDraw.Draw(page), 10.0
    for text, colour in (
        (f"The worst {len(tiles)} of {len(results.examples)}.", "white"),
        ("Reference", _REFERENCE),
        ("Model", _MODEL),
        ("Not placed", _MISSING),
        (f"Errors over {_NAMED_MM:g} anatomical mm are named.", "white"),
    ):
        left = _write(draw, (left, 22), text, 20, colour)[2] + 30
    for place, tile in enumerate(tiles):
        page.paste(tile, (place % _COLUMNS * _SIDE, 44 + place // _COLUMNS * height))
    return page


def _tile(results: Results, index: int) -> Image.Image:
    example, error = results.examples[index], results.anatomical_error[index]
    low, high = example.completed.min(axis=0), example.completed.max(axis=0)
    crop = Similarity(1.25 * (high - low).max(), complex(*(low + high) / 2))
    pixels = example.pixels()
    tile = Image.new("RGB", (_SIDE - 4, _SIDE + _CAPTION))
    tile.paste(to_picture(cut(pixels, crop, _SIDE, float(pixels.min())), clip_percent=0.2))
    draw = ImageDraw.Draw(tile)
    true, found = (
        (crop.inverse()(p) + 0.5) * _SIDE - 0.5 for p in (example.points, results.points[index])
    )
    known, placed = present(true), np.isfinite(error)
    taken: list[tuple[float, ...]] = []
    for row in np.flatnonzero(known & ~(error <= _NAMED_MM) & placed.any()):
        text = f"{SYMBOLS[row]} {error[row]:.1f}" if placed[row] else SYMBOLS[row]
        taken.append(_label(draw, true[row], text, taken))
    for start, end in zip(true[placed], found[placed], strict=True):
        draw.line([*start, *end], fill=_MODEL, width=2)
    for points, colour in (
        (true[placed], _REFERENCE),
        (found[placed], _MODEL),
        (true[known & ~placed], _MISSING),
    ):
        for point in points:
            draw.ellipse([*(point - 3), *(point + 3)], fill=colour, outline="black")
    summary = f"mean {error[placed].mean():.2f} mm" if placed.any() else "no face found"
    draw.rectangle([0, _SIDE, _SIDE, _SIDE + _CAPTION], fill="black")
    _write(draw, (10, _SIDE + 14), example.name, 17, "white")
    _write(draw, (10, _SIDE + 35), f"{example.device}, {summary}", 17, "white")
    return tile


def _label(
    draw: ImageDraw.ImageDraw, point: Array, text: str, taken: list[tuple[float, ...]]
) -> tuple[float, ...]:
    """Write beside a point, moving down until the text is clear of the labels before it."""
    width = draw.textlength(text, ImageFont.load_default(14))
    x, y = min(point[0] + 10, _SIDE - width - 8), point[1] - 10
    while any(
        x < right and left < x + width and abs(y - (top + low) / 2) < 15
        for left, top, right, low in taken
    ):
        y += 4
    return _write(draw, (x, y), text, 14, "white")


def _write(
    draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, size: int, colour: str
) -> tuple[float, ...]:
    """Write outlined text, and return its box."""
    font = ImageFont.load_default(size)
    draw.text(at, text, colour, font, "lm", stroke_width=2, stroke_fill="black")
    return draw.textbbox(at, text, font, "lm")
