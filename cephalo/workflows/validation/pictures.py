"""Picture one subject from the side, with the model's points and the reference points."""

import io
from typing import Any

import numpy as np
from PIL import Image as Pictures
from reportlab.graphics.shapes import Circle, Drawing, Line, Rect, String
from reportlab.lib.colors import HexColor, black, white
from reportlab.platypus import Image, Table

from cephalo.core.anatomy import SYMBOLS, TRACING
from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array, present
from cephalo.io.image_files import to_picture
from cephalo.reporting.fonts import REGULAR
from cephalo.reporting.layout import RULE, flush
from cephalo.storage.as_input import case_behind
from cephalo.storage.folder import read_case
from cephalo.workflows.validation.comparing import Compared
from cephalo.workflows.validation.views import SAGITTAL

_PIXELS = 700
_NAMED = 4
"""So many of the largest errors are labelled."""


def subject_picture(subject: Compared, side: float) -> Any:
    """Draw the model's points as dots and the reference as rings, on the radiograph if any."""
    ours, theirs = subject.automatic.views[SAGITTAL], subject.reference(SAGITTAL)
    low, high = np.nanmin([ours, theirs], axis=(0, 1)), np.nanmax([ours, theirs], axis=(0, 1))
    extent_mm = 1.25 * float((high - low).max())
    corner = (low + high - extent_mm) / 2
    backdrop = _backdrop(subject, corner, extent_mm)
    inks = ("#ffe14d", "#4dd2ff") if backdrop else ("#d55e00", "#0072b2")
    model, reference = map(HexColor, inks)
    ink, ground = (white, black) if backdrop else (black, white)
    drawing, scale = Drawing(side, side), side / extent_mm
    drawing.add(Rect(0, 0, side, side, fillColor=None, strokeWidth=0.4))
    dots, rings = (ours - corner) * scale, (theirs - corner) * scale
    for ends in [] if backdrop else rings[np.array(TRACING)]:
        if present(ends).all():
            drawing.add(Line(*ends.ravel().tolist(), strokeColor=RULE, strokeWidth=0.6))
    for dot, ring in zip(dots.tolist(), rings.tolist(), strict=True):
        if np.isfinite(dot + ring).all():
            drawing.add(Line(*dot, *ring, strokeColor=ink, strokeWidth=0.5))
        if np.isfinite(ring).all():
            drawing.add(Circle(*ring, 1.9, fillColor=None, strokeColor=reference, strokeWidth=0.6))
        if np.isfinite(dot).all():
            drawing.add(Circle(*dot, 1.1, fillColor=model, strokeColor=None))
    errors = np.nan_to_num(np.linalg.norm(ours - theirs, axis=1), nan=-1)
    font = {"fontName": REGULAR, "fontSize": 6, "fillColor": ink}
    shade = {"fillColor": ground, "fillOpacity": 0.55, "strokeColor": None}
    for row in np.argsort(-errors)[: min(_NAMED, (errors >= 0).sum())]:
        left, up = (rings[row] + [3, 2]).tolist()
        drawing.add(Rect(left - 0.5, up - 1.5, 4.2 * len(SYMBOLS[row]) + 1, 7, **shade))
        drawing.add(String(left, up, SYMBOLS[row], **font))
    drawing.add(Rect(4, 3, 20 * scale + 6, 14, **shade))
    drawing.add(Line(7, 6, 7 + 20 * scale, 6, strokeColor=ink, strokeWidth=1.2))
    drawing.add(String(7, 9, "20 mm", **font))
    if backdrop is None:
        return drawing
    # A row of no height lays the drawing exactly over the image.
    layers = [[Image(backdrop, side, side)], [drawing]]
    return Table(layers, side, (side, 0), style=flush("BOTTOM", 0), hAlign="LEFT")


def _backdrop(subject: Compared, corner: Array, extent_mm: float) -> io.BytesIO | None:
    """Cut a square, given in the sagittal plane, out of the case's radiograph as a JPEG."""
    folder = case_behind(subject.subject.detected)
    try:
        picture = read_case(folder).picture if folder else None
    except CephaloError:  # The points can be shown without their image.
        picture = None
    if picture is None or (geometry := subject.geometry) is None:
        return None
    # The upper left, lower left, lower right and upper right corners.
    square = corner + extent_mm * np.array([[0, 1], [0, 0], [1, 0], [1, 1]])
    depth = np.full(4, geometry.centre @ subject.axes[:, 0])
    pixels = geometry.project(np.column_stack([depth, square]) @ subject.axes.T) + 0.5
    whole = to_picture(picture.pixels, clip_percent=0.2)
    cut = whole.transform(
        (_PIXELS, _PIXELS),
        Pictures.Transform.QUAD,
        pixels.ravel().tolist(),
        Pictures.Resampling.BICUBIC,
    )
    file = io.BytesIO()
    cut.save(file, "JPEG", quality=88)
    return file
