"""The landmarks as the rows of the panel's table."""

import math

from slicer.i18n import tr as _

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.landmarks import Landmarks
from cephalo.core.shapes import present
from cephalo.core.uncertainty import CIRCLE_95
from CephCommon.scene.definitions import definitions


def table_rows(marks: Landmarks) -> list[tuple[str, str, str, str]]:
    """Symbol, state, uncertainty and name."""
    texts, rows = definitions(), []
    for symbol, there, edited, sigma in zip(
        SYMBOLS, present(marks.positions), marks.edited, marks.sigma, strict=True
    ):
        radius = ""
        if not there:
            source = _("missing")
        elif edited or math.isnan(sigma):
            source = _("edited")
        else:
            source = _("automatic")
            length = _("{radius:.1f} mm") if marks.in_mm else _("{radius:.0f} pixels")
            radius = length.format(radius=CIRCLE_95 * sigma)
        rows.append((symbol, source, radius, texts[symbol][0]))
    return rows
