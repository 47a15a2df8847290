"""The study's figures, as SVG and HTML elements."""

from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from cephalo.classification.fitting import mean_points
from cephalo.core.anatomy import COMMON, rows
from cephalo.core.shapes import Array, present
from cephalo.reporting.pages import Content, table, tag

_SIDE = 400
_COLOURS = (
    "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#7b52ab", "#0072b2",
    "#009e73", "#b8860b", "#cc79a7", "#d55e00", "#b8860b", "#3d9bd1",
)  # fmt: skip
_TRACING = ("N S Ar Go Me Pog B A ANS PNS", "Po Or")


def shapes_figure(shapes: Array, outliers: Array, caption: str) -> Element:
    """Every subject's common landmarks and their mean. An outlier's points are rings."""
    points = shapes[:, rows(COMMON)] * [1, -1]
    low, high = np.nanmin(points, axis=(0, 1)), np.nanmax(points, axis=(0, 1))
    points = (points - (low + high) / 2) / (high - low).max() * 0.84 * _SIDE + _SIDE / 2
    mean = dict(zip(COMMON, mean_points(points, points[0]), strict=True))
    marks, names = [], []
    for index, (symbol, colour) in enumerate(zip(COMMON, _COLOURS, strict=True)):
        at, there = points[:, index], present(points[:, index])
        dots = "".join(f"M{x:.1f} {y:.1f}h.01" for x, y in at[there & ~outliers])
        marks.append(tag("path", d=dots, stroke=colour, stroke_width=3.5, opacity=0.6))
        marks += [
            tag("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=2.5, stroke=colour)
            for x, y in at[there & outliers]
        ]
        if there.any():
            names.append(_name(symbol, mean[symbol]))
    for line in _TRACING:
        for (x1, y1), (x2, y2) in pairwise(mean[s] for s in line.split() if present(mean[s])):
            marks.append(tag("path", d=f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}", stroke="#1c2128"))
    drawing = tag("g", *marks, fill="none", stroke_linecap="round")
    box = f"0 0 {_SIDE} {_SIDE}"
    picture = tag("svg", drawing, *names, viewBox=box, role="img", aria_label=caption)
    return tag("figure", picture, tag("figcaption", caption))


def _name(symbol: str, at: Array) -> Element:
    side = {"A": (16, 14), "ANS": (26, -4), "Me": (-8, 24), "B": (18, 0), "Pog": (26, 8)}
    x, y = at + side.get(symbol, (-16, -10))
    halo = {"stroke": "#fff", "stroke_width": 3, "paint_order": "stroke", "font_size": 15}
    return tag("text", symbol, x=f"{x:.0f}", y=f"{y:.0f}", text_anchor="middle", **halo)


def confusion_figure(matrix: list[list[int]], classes: list[str], caption: str) -> Element:
    """Each cell is shaded by its share of its row."""

    def cell(count: int, share: float) -> Element:
        style = f"background:rgba(0,94,160,{share:.2f});color:{'#fff' if share > 0.6 else '#000'}"
        return tag("span", str(count), class_="count", style=style)

    body: list[list[Content]] = [
        [name, *(cell(count, count / sum(row)) for count in row)]
        for name, row in zip(classes, matrix, strict=True)
    ]
    grid = table(["Label \u2193 Predicted \u2192", *classes], body)
    return tag("figure", tag("h3", caption), grid, class_="confusion")
