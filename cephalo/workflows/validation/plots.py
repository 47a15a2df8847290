"""Draw the plots of ``validation.pdf``, as vectors that a paper can take over."""

import math
from typing import Any

import numpy as np
from reportlab.graphics.shapes import Drawing, Group, Line, Path, PolyLine, Rect, String
from reportlab.lib.colors import HexColor, black, white

from cephalo.core.shapes import Array
from cephalo.reporting.fonts import BOLD, REGULAR
from cephalo.reporting.layout import GREY, RULE, WIDTH
from cephalo.workflows.validation.scores import Errors
from cephalo.workflows.validation.views import LABELS
from cephalo.workflows.validation.wording import VIEW_NAMES

BLUE, ORANGE = HexColor("#0072b2"), HexColor("#d55e00")
_LEFT, _BOTTOM, _RIGHT, _TOP = 32, 26, 8, 13
"""The room around a plot's area, in points."""
Range = tuple[float, float]


class _Plot:
    """A drawing with two linear axes. Its methods take the data's own units."""

    def __init__(self, width: float, height: float, xs: Range, ys: Range) -> None:
        self.drawing = Drawing(width, height)
        self.xs, self.ys = xs, ys
        self._size = np.array([width - _LEFT - _RIGHT, height - _BOTTOM - _TOP])
        self.drawing.add(
            Rect(_LEFT, _BOTTOM, *self._size.tolist(), fillColor=None, strokeWidth=0.4)
        )

    def at(self, x: Any, y: Any) -> Any:
        """Give the place on the drawing of one point, or of each of many."""
        low, high = np.transpose([self.xs, self.ys])
        shares = (np.stack([x, y], axis=-1) - low) / (high - low)
        return (shares * self._size + [_LEFT, _BOTTOM]).tolist()

    def line(self, start: Range, end: Range, **looks: Any) -> None:
        self.drawing.add(Line(*self.at(*start), *self.at(*end), **{"strokeWidth": 0.6} | looks))

    def level(self, y: float, **looks: Any) -> None:
        self.line((self.xs[0], y), (self.xs[1], y), **looks)

    def dots(self, x: Array, y: Array, colour: Any) -> None:
        """Mark points, the smaller the more there are."""
        size = 3.0 if len(x) < 150 else 1.5
        path = Path(strokeColor=colour, strokeWidth=size, strokeLineCap=1, fillColor=None)
        for left, up in self.at(x, y):
            path.moveTo(left, up)
            path.lineTo(left + 0.01, up)
        self.drawing.add(path)

    def write(self, x: float, y: float, words: str, anchor: str = "middle", **looks: Any) -> None:
        """Write at a place on the drawing, in points."""
        font = {"fontName": REGULAR, "fontSize": 6.5, "textAnchor": anchor}
        self.drawing.add(String(x, y, words, **font | looks))

    def name_axes(self, below: str, beside: str, title: str = "", x_ticks: bool = True) -> None:
        for value in _ticks(self.ys):
            left, up = self.at(self.xs[0], value)
            self.drawing.add(Line(left - 2, up, left, up, strokeWidth=0.4))
            self.write(left - 3.5, up - 2.2, f"{value:zg}", "end")
        for value in _ticks(self.xs) if x_ticks else []:
            left, up = self.at(value, self.ys[0])
            self.drawing.add(Line(left, up - 2, left, up, strokeWidth=0.4))
            self.write(left, up - 9, f"{value:zg}")
        across, upward = (self._size / 2 + [_LEFT, _BOTTOM]).tolist()
        self.write(across, 6, below)
        upright = String(0, 0, beside, fontName=REGULAR, fontSize=6.5, textAnchor="middle")
        self.drawing.add(Group(upright, transform=(0, 1, -1, 0, 8, upward)))
        self.write(_LEFT, self.drawing.height - 9, title, "start", fontName=BOLD, fontSize=7)


def _ticks(ends: Range) -> list[float]:
    """Choose at most six round values for an axis."""
    rough = (ends[1] - ends[0]) / 6
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power > rough)
    return [n * step for n in range(math.ceil(ends[0] / step), math.floor(ends[1] / step) + 1)]


def _around(values: Array) -> Range:
    """Give a range that holds the values with some room, also where they are all the same."""
    room = max(0.12 * float(np.ptp(values)), 0.25)
    return float(values.min()) - room, float(values.max()) + room


def box_plot(errors: Errors) -> Any:
    """Draw each landmark's errors: the median, the quartiles, and the 5th and 95th percentiles."""
    rows = np.flatnonzero(errors.scored.any(axis=0))
    marks = np.nanpercentile(errors.distances[:, rows], [5, 25, 50, 75, 95], axis=0).T
    plot = _Plot(WIDTH, 135, (-0.7, len(rows) - 0.3), (0, max(3.0, 1.08 * marks.max())))
    plot.level(2, strokeColor=ORANGE, strokeDashArray=[2, 2])
    for place, (low, lower, median, upper, high) in enumerate(marks.tolist()):
        plot.line((place, low), (place, high))
        (left, bottom), (right, top) = plot.at(place - 0.28, lower), plot.at(place + 0.28, upper)
        looks = {"fillColor": HexColor("#b9d9ec"), "strokeWidth": 0.4}
        plot.drawing.add(Rect(left, bottom, right - left, top - bottom, **looks))
        plot.line((place - 0.28, median), (place + 0.28, median), strokeWidth=1.1)
        drop = 16 if len(rows) > 24 and place % 2 else 9  # Long labels would touch in one row.
        plot.write((left + right) / 2, _BOTTOM - drop, LABELS[errors.view][rows[place]])
    plot.name_axes("", f"Error {VIEW_NAMES[errors.view]} (mm)", x_ticks=False)
    return plot.drawing


def success_curves(views: list[Errors]) -> Any:
    """Draw the share of points that lie within each distance, as one curve for each view."""
    plot = _Plot(WIDTH / 2, 140, (0, 6), (0, 100))
    for limit in (2, 4):
        plot.line((limit, 0), (limit, 100), strokeColor=RULE)
    limits = np.linspace(0, 6, 241)
    for number, (errors, colour) in enumerate(zip(views, (BLUE, ORANGE), strict=False)):
        distances = np.sort(errors.distances[errors.scored])
        shares = 100 * np.searchsorted(distances, limits, side="right") / len(distances)
        corners = np.ravel(plot.at(limits, shares)).tolist()
        plot.drawing.add(PolyLine(corners, strokeColor=colour, strokeWidth=1.2))
        left, up = plot.at(5.9, 18 - 10 * number)
        plot.write(left, up, VIEW_NAMES[errors.view], "end", fillColor=colour)
    plot.name_axes("Error (mm)", "Points within it (%)")
    return plot.drawing


def bland_altman(key: str, first: Array, second: Array, found: dict[str, Any]) -> Any:
    """Plot each subject's difference against its mean, with the bias and the limits."""
    both = np.isfinite(first + second)
    means, differences = (first + second)[both] / 2, (first - second)[both]
    levels = [found["bias"], *found["limits"]]
    plot = _Plot(WIDTH / 3, 150, _around(means), _around(np.append(differences, [0, *levels])))
    plot.level(0, strokeColor=RULE)
    plot.dots(means, differences, BLUE)
    plot.level(levels[0], strokeColor=black)
    for limit in levels[1:]:
        plot.level(limit, strokeColor=GREY, strokeDashArray=[3, 2])
    heights = [plot.at(plot.xs[1], level)[1] for level in levels]
    shown = 3 if heights[2] - heights[1] > 18 else 1  # Limits that close would cover the bias.
    for level, up in list(zip(levels, heights, strict=True))[:shown]:
        right = plot.drawing.width - _RIGHT - 2
        backing = {"fillColor": white, "fillOpacity": 0.75, "strokeColor": None}
        plot.drawing.add(Rect(right - 20, up + 1, 21, 6.5, **backing))
        plot.write(right, up + 2, f"{level:+z.2f}", "end", fontSize=6)
    unit = "°" if found["unit"] == "deg" else found["unit"]
    title = f"{key} (n = {found['subjects']})"
    plot.name_axes(f"Mean of both ({unit})", f"Automatic - reference ({unit})", title)
    return plot.drawing
