"""Both radiographs and tracings in one picture, in two colours that add up to grey."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.case import Case
from cephalo.core.shapes import Array, present
from cephalo.io.image_files import to_picture
from cephalo.reporting import overlay
from cephalo.reporting.outlines import caption, laid_on, outlines_of
from cephalo.workflows.comparison.changes import summary
from cephalo.workflows.comparison.superimpose import Superimposition

_COLOURS = ("#4dc3ff", "#ff9a2e")
_TINTS = np.array([[0, 0.5, 1], [1, 0.5, 0]])


def draw_both(both: Superimposition, found: dict[str, Any]) -> Image.Image:
    points = np.array(both.laid(*(case.sagittal for case in both.cases))) * [1, -1]
    low, high = np.nanmin(points, axis=(0, 1)), np.nanmax(points, axis=(0, 1))
    scale = overlay.SIDE / (1.4 * (high - low).max())
    points = (points - (low + high) / 2) * scale + overlay.SIDE / 2
    greys = np.stack([_grey(case, at) for case, at in zip(both.cases, points, strict=True)], -1)
    picture = Image.fromarray((0.8 * greys @ _TINTS).astype(np.uint8))
    draw = ImageDraw.Draw(picture)
    for case, at, colour in zip(both.cases, points, _COLOURS, strict=True):
        overlay.draw_outlines(picture, laid_on(outlines_of(case), case, at), colour)
    for at, colour, size in zip(points, _COLOURS, (6, 4), strict=True):
        for point in at[present(at)]:
            draw.ellipse([*(point - size), *(point + size)], fill=colour, outline="black")
    labelled = np.where(np.isnan(points[0]), *points[::-1])
    for row, place in overlay.label_places(labelled, points[1]).items():
        overlay.write(draw, tuple(place), SYMBOLS[row], 15, "white", anchor="mm")
    if both.cases[0].assessment.to_scale:
        overlay.draw_scale(draw, scale)
    key = [("Before: blue", _COLOURS[0]), ("After: orange", _COLOURS[1])]
    return overlay.with_caption(picture, key, [*summary(found), caption(both.cases[0])])


def _grey(case: Case, at: Array) -> Array:
    """The radiograph, laid so that its landmarks are ``at``."""
    if case.picture is None:
        return np.zeros((overlay.SIDE, overlay.SIDE))
    pixels, known = case.picture.geometry.project(case.landmarks.positions), present(at)
    given = np.column_stack([at[known] + 0.5, np.ones(known.sum())])
    mapping = np.linalg.lstsq(given, pixels[known] + 0.5, rcond=None)[0].T.ravel().tolist()
    laid = to_picture(case.picture.pixels, clip_percent=0.2).transform(
        (overlay.SIDE, overlay.SIDE), Image.Transform.AFFINE, mapping, Image.Resampling.BICUBIC
    )
    return np.asarray(laid)
