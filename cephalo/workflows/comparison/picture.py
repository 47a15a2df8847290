"""Draw the visits' tracings over the first and the last radiograph, whose tints add up to grey."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from cephalo.core.anatomy import SYMBOLS, rows
from cephalo.core.case import Case
from cephalo.core.shapes import Array, present
from cephalo.io.image_files import to_picture
from cephalo.reporting import overlay
from cephalo.reporting.outlines import caption, laid_on, outlines_of
from cephalo.workflows.comparison.superimpose import Superimposition
from cephalo.workflows.comparison.wording import summary, visit_names

_FIRST, _LAST = "#4dc3ff", "#ff9a2e"
_BETWEEN = ("#5fe07a", "#ff7ad9", "#ffe14d", "#ffffff")
_TINTS = np.array([[0, 0.5, 1], [1, 0.5, 0]])
_BRIGHTNESS = 0.65
"""The radiographs are dimmed to this, so that the tracings stand out."""


def draw_visits(pairs: Sequence[Superimposition], names: list[str]) -> Image.Image:
    """Draw the square about the region, with the visits' names in their colours."""
    laid = [both.laid(*(case.sagittal for case in both.cases)) for both in pairs]
    cases = [pairs[-1].cases[0], *(both.cases[1] for both in pairs)]
    points = np.array([laid[-1][0], *(later for _, later in laid)]) * [1, -1]
    shown = points[:, rows(pairs[0].region.shown)]
    low, high = np.nanmin(shown, axis=(0, 1)), np.nanmax(shown, axis=(0, 1))
    scale = overlay.SIDE / (1.4 * (high - low).max())
    points = (points - (low + high) / 2) * scale + overlay.SIDE / 2
    greys = np.stack([_grey(cases[end], points[end]) for end in (0, -1)], axis=-1)
    picture = Image.fromarray((_BRIGHTNESS * greys @ _TINTS).astype(np.uint8))
    colours = [_FIRST, *itertools.islice(itertools.cycle(_BETWEEN), len(pairs) - 1), _LAST]
    for case, at, colour in zip(cases, points, colours, strict=True):
        overlay.draw_outlines(picture, laid_on(outlines_of(case), case, at), colour)
    draw = ImageDraw.Draw(picture)
    for number, (at, colour, name) in enumerate(zip(points, colours, names, strict=True)):
        size = 4 if number else 6  # The first visit's dots show around those that have not moved.
        for point in at[present(at)]:
            draw.ellipse([*(point - size), *(point + size)], fill=colour, outline="black")
        overlay.write(draw, (20, 16 + 34 * number), name, 26, colour)
    labelled = np.where(np.isnan(points[0]), points[-1], points[0])
    for row, place in overlay.label_places(labelled, *points[1:]).items():
        overlay.write(draw, tuple(place), SYMBOLS[row], 15, "white", anchor="mm")
    if cases[0].assessment.to_scale:
        overlay.draw_scale(draw, scale)
    return picture


def captioned(picture: Image.Image, first: Case, found: dict[str, Any]) -> Image.Image:
    """Add the comparison's summary below its picture."""
    names = visit_names(found)
    heading = f"{names[0]} (blue) and {names[-1].lower()} (orange)"
    return overlay.with_caption(picture, [(heading, "white")], [caption(first), *summary(found)])


def _grey(case: Case, at: Array) -> Array:
    """Lay a case's radiograph so that its landmarks are ``at``."""
    if case.picture is None:
        return np.zeros((overlay.SIDE, overlay.SIDE))
    pixels = case.picture.geometry.project(case.landmarks.positions)
    known = present(at) & present(pixels)
    given = np.column_stack([at[known] + 0.5, np.ones(known.sum())])
    mapping = np.linalg.lstsq(given, pixels[known] + 0.5, rcond=None)[0].T.ravel().tolist()
    laid = to_picture(case.picture.pixels, clip_percent=0.2).transform(
        (overlay.SIDE, overlay.SIDE), Image.Transform.AFFINE, mapping, Image.Resampling.BICUBIC
    )
    return np.asarray(laid)
