"""A picture of the normalised shape over the reference shape."""

import math
from typing import Any

import numpy as np
import qt

from cephalo.classification.normalise import align
from cephalo.core.anatomy import COMMON, TRACING, rows
from cephalo.core.shapes import Array, present
from CephCommon.scene import tracker

_SIDE, _SHARPNESS = 220, 2
_DRAG_DELAY_MS = 50
_BACKGROUND, _REFERENCE, _SUBJECT = "#181818", "#8c8c8c", "#ffe14d"


class ShapeBox:
    """In a drag it is drawn only so often, which leaves the time to the numbers."""

    def __init__(self, label: Any) -> None:
        self._label = label
        label.setFixedSize(_SIDE, _SIDE)  # Or each picture has the panel laid out again.
        self._due: tuple[Array, Array] | None = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.connect("timeout()", self._show_due)

    def show(self, points: Array, reference: Array) -> None:
        waiting, self._due = self._due is not None, (points, reference)
        if not tracker.dragging():
            self._show_due()
        elif not waiting:
            self._timer.start(_DRAG_DELAY_MS)

    def _show_due(self) -> None:
        if self._due is not None:
            (points, reference), self._due = self._due, None
            self._label.setPixmap(_picture(align(points, reference), reference))


def _picture(aligned: Array, reference: Array) -> Any:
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
    pairs = at[np.array(TRACING)]
    for ends in pairs[present(pairs).all(axis=1)].reshape(-1, 4).tolist():
        painter.drawLine(qt.QLineF(*ends))
    for symbol, (x, y) in zip(COMMON, at[rows(COMMON)].tolist(), strict=True):
        if math.isfinite(x + y):
            painter.drawEllipse(qt.QRectF(x - 2, y - 2, 4.0, 4.0))
            if labels:
                painter.drawText(
                    qt.QPointF(x + 5, y + (12 if symbol in ("A", "Me") else 0)), symbol
                )
