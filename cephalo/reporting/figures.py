"""The report's drawings: the tracing on the radiograph, and a deviation bar."""

import io
from typing import Any

import numpy as np
from reportlab.graphics.shapes import Circle, Drawing, Line, Rect, String
from reportlab.lib.colors import HexColor, black, white
from reportlab.platypus import Image, Table

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.case import Case
from cephalo.core.uncertainty import Z_95
from cephalo.measurements.table import Row
from cephalo.reporting import overlay
from cephalo.reporting.fonts import REGULAR

BAR_WIDTH = 112
_REACH = 3.5
"""A bar shows so many SDs to each side."""
_ON_PAPER = ("#000000", "#c2187a", "#1f6fb2")
_LAYERS = [(f"{edge}PADDING", (0, 0), (-1, -1), 0) for edge in ("LEFT", "RIGHT", "TOP", "BOTTOM")]
"""A row of no height, and no padding, lay the drawing exactly over the image."""
_BARS = ("#3f8f5b", "#d9962b", "#c23b2e")


def tracing(case: Case, side: float) -> Any:
    """Lines and labels are vectors. An edited point is a square, to tell it on a grey print."""
    grey, points, per_unit = overlay.backdrop(case)
    drawing, scale, film = Drawing(side, side), side / overlay.SIDE, case.picture is not None
    colours = (overlay.AUTOMATIC, overlay.EDITED, overlay.LINES) if film else _ON_PAPER
    automatic, edited, lines = map(HexColor, colours)
    ink, ground = (white, black) if film else (black, white)
    drawing.add(Rect(0, 0, side, side, fillColor=None, strokeWidth=0.4))
    places = overlay.label_places(points * scale * 2.8)
    at = (points + 0.5) * [scale, -scale] + [0, side]
    for ends in overlay.tracing_lines(at):
        drawing.add(Line(*ends.ravel().tolist(), strokeColor=lines, strokeWidth=0.5))
    for row, place in places.items():
        (x, y), by_hand = at[row].tolist(), case.landmarks.edited[row]
        colour, (left, top) = edited if by_hand else automatic, (place / 2.8).tolist()
        looks = {"fillColor": colour, "strokeColor": ground, "strokeWidth": 0.3}
        drawing.add(Rect(x - 2, y - 2, 4, 4, **looks) if by_hand else Circle(x, y, 1.4, **looks))
        half = 2.1 * len(SYMBOLS[row])
        if film:
            shade = {"fillColor": ground, "fillOpacity": 0.45, "strokeColor": None}
            drawing.add(Rect(left - half, side - top - 3, 2 * half, 6.2, **shade))
        drawing.add(_label(left, side - top - 2, SYMBOLS[row], colour))
    if case.assessment.to_scale:
        length = 20 * per_unit * scale
        drawing.add(Rect(6, 6, length + 8, 17, fillColor=ground, strokeColor=None))
        drawing.add(Line(10, 10, 10 + length, 10, strokeColor=ink, strokeWidth=1.5))
        drawing.add(_label(10 + length / 2, 14, "20 mm", ink))
    if not film:
        return drawing
    file = io.BytesIO()
    grey.save(file, "JPEG", quality=92)
    return Table([[Image(file, side, side)], [drawing]], side, (side, 0), style=_LAYERS)


def deviation_bar(row: Row) -> Any:
    """From the norm's mean to the value, over a band of one SD, with the value's 95% interval."""
    if row.norm is None or row.measured.value is None or (deviation := row.deviation) is None:
        return ""
    reach = Z_95 * (row.measured.sd or 0)
    ends = [row.norm.deviation(row.measured.value + by) or 0 for by in (-reach, reach)]
    marks = np.clip([-1, 0, 1, deviation, *ends], -_REACH, _REACH)
    low, mean, high, value, start, end = ((marks / _REACH + 1) * BAR_WIDTH / 2).tolist()
    colour = HexColor(_BARS[(abs(deviation) > 1) + (abs(deviation) > 2)])
    if ends[0] < -1 and ends[1] > 1:
        colour = HexColor("#a3a9af")
    drawing = Drawing(BAR_WIDTH, 7)
    drawing.add(Rect(low, 0, high - low, 7, fillColor=HexColor("#e2e6ea"), strokeColor=None))
    drawing.add(
        Rect(min(mean, value), 1.2, abs(value - mean), 4.6, fillColor=colour, strokeColor=None)
    )
    drawing.add(Line(mean, 0, mean, 7, strokeWidth=0.4))
    drawing.add(Line(start, 3.5, end, 3.5, strokeWidth=0.4))
    drawing.add(Circle(value, 3.5, 1, fillColor=black, strokeColor=None))
    return drawing


def _label(x: float, y: float, text: str, colour: Any) -> Any:
    return String(x, y, text, fontName=REGULAR, fontSize=5.8, fillColor=colour, textAnchor="middle")
