"""A picture of the normalised shape over the reference shape."""

from typing import Any

import numpy as np
import qt

from cephalo.anatomy import COMMON, INDEX, TRACING
from cephalo.shapes import Array, present

_SIDE, _SHARPNESS = 220, 2
_BACKGROUND, _REFERENCE, _SUBJECT = "#181818", "#8c8c8c", "#ffe14d"


def draw_shapes(aligned: Array, reference: Array) -> Any:
    """Both are 29 x 2 with y superior. The frame follows the reference, so a drag leaves it be."""
    low, high = reference.min(axis=0), reference.max(axis=0)
    scale = 0.85 * _SIDE / (high - low).max()
    pixmap = qt.QPixmap(_SIDE * _SHARPNESS, _SIDE * _SHARPNESS)
    pixmap.setDevicePixelRatio(_SHARPNESS)
    pixmap.fill(qt.QColor(_BACKGROUND))
    painter = qt.QPainter(pixmap)
    try:
        painter.setRenderHint(qt.QPainter.Antialiasing)
        for shape, colour in ((reference, _REFERENCE), (aligned, _SUBJECT)):
            at = (shape - (low + high) / 2) * [scale, -scale] + _SIDE / 2
            _draw(painter, np.clip(at, -_SIDE, 2 * _SIDE), colour, labels=shape is aligned)
    finally:
        painter.end()
    return pixmap


def _draw(painter: Any, at: Array, colour: str, labels: bool) -> None:
    painter.setPen(qt.QPen(qt.QColor(colour)))
    painter.setBrush(qt.QBrush(qt.QColor(colour)))
    for ends in at[np.array(TRACING)]:
        if present(ends).all():
            painter.drawLine(qt.QLineF(*ends.ravel().tolist()))
    for symbol in COMMON:
        if present(at[INDEX[symbol]]):
            x, y = at[INDEX[symbol]].tolist()
            painter.drawEllipse(qt.QRectF(x - 2, y - 2, 4.0, 4.0))
            if labels:
                painter.drawText(
                    qt.QPointF(x + 5, y + (12 if symbol in ("A", "Me") else 0)), symbol
                )
