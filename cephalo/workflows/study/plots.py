"""Draw the study's figures as SVG and HTML elements."""

from xml.etree.ElementTree import Element

import numpy as np

from cephalo.classification.fitting import mean_points
from cephalo.core.anatomy import COMMON, rows
from cephalo.core.shapes import Array, present, radius
from cephalo.reporting.pages import Content, table, tag

_SIDE = 400
_INK = "#1c2128"
_COLOURS = (
    "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#7b52ab", "#0072b2",
    "#009e73", "#b8860b", "#cc79a7", "#d55e00", "#b8860b", "#3d9bd1",
)  # fmt: skip
_TRACING = ("N S Ar Go Me Pog B A ANS PNS", "Po Or")
MOST_OUTLINES = 20
"""More faces than this, one over another, can no longer be told apart."""


def outlines_figure(shapes: Array, outliers: Array, caption: str) -> Element:
    """Draw a sample of unaligned faces as outlines, to show how their size and tilt differ.

    Where a face lies in its scanner means nothing, so each is moved to a common sella.
    """
    common = shapes[:, rows(COMMON)]
    mean = np.nanmean(common, axis=1, keepdims=True)
    sella = shapes[:, rows(("S",))]
    moved = common - np.where(np.isnan(sella), mean, sella)
    by_size = np.argsort([radius(face) for face in moved])
    places = np.linspace(0, len(shapes) - 1, min(len(shapes), MOST_OUTLINES))
    sample = by_size[places.round().astype(int)]
    faces = _on_canvas(moved[sample])
    marks = [
        _outline(face, stroke="#d55e00" if odd else "#0072b2", opacity=0.4)
        for face, odd in zip(faces, outliers[sample], strict=True)
    ]
    middle = faces[len(faces) // 2]
    marks.append(_outline(middle, stroke=_INK, stroke_width=2))
    return _figure(marks, middle, caption)


def shapes_figure(shapes: Array, outliers: Array, caption: str) -> Element:
    """Draw all aligned faces' common landmarks about their mean, with outliers as rings."""
    points = _on_canvas(shapes[:, rows(COMMON)])
    marks = []
    for index, colour in enumerate(_COLOURS):
        at, there = points[:, index], present(points[:, index])
        dots = "".join(f"M{x:.1f} {y:.1f}h.01" for x, y in at[there & ~outliers])
        marks.append(tag("path", d=dots, stroke=colour, stroke_width=3.5, opacity=0.6))
        marks += [
            tag("circle", cx=f"{x:.1f}", cy=f"{y:.1f}", r=2.5, stroke=colour)
            for x, y in at[there & outliers]
        ]
    mean = mean_points(points, points[0])
    return _figure([*marks, _outline(mean, stroke=_INK)], mean, caption)


def _on_canvas(faces: Array) -> Array:
    """Scale and shift all faces together to fill the figure, whose y runs downward."""
    points = faces * [1, -1]
    low, high = np.nanmin(points, axis=(0, 1)), np.nanmax(points, axis=(0, 1))
    return np.asarray((points - (low + high) / 2) / (high - low).max() * 0.84 * _SIDE + _SIDE / 2)


def _outline(face: Array, **looks: object) -> Element:
    """Join the common landmarks that a face has."""
    at = dict(zip(COMMON, face, strict=True))
    lines = []
    for line in _TRACING:
        corners = [at[symbol] for symbol in line.split() if present(at[symbol])]
        if corners:
            lines.append("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in corners))
    return tag("path", d="".join(lines), **looks)


def _figure(marks: list[Element], named: Array, caption: str) -> Element:
    """Frame the marks, and write the landmarks' symbols beside the face ``named``."""
    names = [_name(s, at) for s, at in zip(COMMON, named, strict=True) if present(at)]
    drawing = tag("g", *marks, fill="none", stroke_linecap="round", stroke_linejoin="round")
    box = f"0 0 {_SIDE} {_SIDE}"
    picture = tag("svg", drawing, *names, viewBox=box, role="img", aria_label=caption)
    return tag("figure", picture, tag("figcaption", caption))


def _name(symbol: str, at: Array) -> Element:
    side = {"A": (16, 14), "ANS": (26, -4), "Me": (-8, 24), "B": (18, 0), "Pog": (26, 8)}
    x, y = at + side.get(symbol, (-16, -10))
    halo = {"stroke": "#fff", "stroke_width": 3, "paint_order": "stroke", "font_size": 15}
    return tag("text", symbol, x=f"{x:.0f}", y=f"{y:.0f}", text_anchor="middle", **halo)


def confusion_figure(matrix: list[list[int]], classes: list[str], caption: str) -> Element:
    """Draw a confusion table in which each cell is shaded by its share of its row."""

    def cell(count: int, share: float) -> Element:
        style = f"background:rgba(0,94,160,{share:.2f});color:{'#fff' if share > 0.6 else '#000'}"
        return tag("span", str(count), class_="count", style=style)

    body: list[list[Content]] = [
        [name, *(cell(count, count / sum(row)) for count in row)]
        for name, row in zip(classes, matrix, strict=True)
    ]
    grid = table(["Label \u2193 Predicted \u2192", *classes], body)
    return tag("figure", tag("h3", caption), grid, class_="confusion")
