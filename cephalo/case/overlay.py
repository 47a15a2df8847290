"""``overlay.png``: the landmarks and their tracing on the radiograph, with the result below."""

import textwrap
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cephalo.anatomy import SYMBOLS, TRACING
from cephalo.case.image_files import to_picture
from cephalo.case.model import Case
from cephalo.case.summary import headline, remarks
from cephalo.shapes import Array, present

_SIDE = 1100
_AUTOMATIC, _EDITED, _TRACING, _WARNING = "#ffe14d", "#ff7ad9", "#4dd2ff", "#ffb066"


def draw_overlay(case: Case, result: dict[str, Any]) -> Image.Image:
    picture, points, per_unit = _backdrop(case)
    draw = ImageDraw.Draw(picture)
    for ends in points[np.array(TRACING)]:
        if present(ends).all():
            draw.line(ends.ravel().tolist(), fill=_TRACING, width=1)
    _draw_points(draw, points, case.landmarks.edited)
    if case.landmarks.in_mm and all(w["code"] != "implausible-size" for w in result["warnings"]):
        draw.line([20, _SIDE - 20, 20 + 20 * per_unit, _SIDE - 20], fill="white", width=3)
        _write(draw, (20, _SIDE - 44), "20 mm", 16, "white")
    return _with_caption(picture, result)


def _backdrop(case: Case) -> tuple[Image.Image, Array, float]:
    """The square around the face, the points in it, and its pixels per unit of length."""
    if case.picture is None:
        points, spacing = case.sagittal * [1, -1], 1.0
    else:
        points = case.picture.geometry.project(case.landmarks.positions)
        spacing = case.picture.geometry.spacing
    low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
    side = 1.4 * max(float((high - low).max()), 1e-3)
    corner = (low + high - side) / 2
    if case.picture is None:
        picture = Image.new("L", (_SIDE, _SIDE), 24)
    else:
        box = (*(corner + 0.5), *(corner + 0.5 + side))
        picture = to_picture(case.picture.pixels, clip_percent=0.2).transform(
            (_SIDE, _SIDE), Image.Transform.EXTENT, box, Image.Resampling.BICUBIC
        )
    return picture.convert("RGB"), (points - corner) * _SIDE / side - 0.5, _SIDE / side / spacing


def _draw_points(draw: ImageDraw.ImageDraw, points: Array, edited: Array) -> None:
    """Each label goes to the side with the most room."""
    taken = list(points[present(points)])
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    for symbol, point, by_hand in zip(SYMBOLS, points, edited, strict=True):
        if not present(point):
            continue
        colour = _EDITED if by_hand else _AUTOMATIC
        draw.ellipse([*(point - 4), *(point + 4)], fill=colour, outline="black")
        places = point + np.column_stack(
            [(12 + 5 * len(symbol)) * np.cos(turns), 17 * np.sin(turns)]
        )
        others = np.array([other for other in taken if (other != point).any()] or [point])
        room = np.linalg.norm((places[:, None] - others) / [1.8, 1], axis=2).min(axis=1)
        taken.append(places[np.minimum(room, 30).argmax()])
        _write(draw, tuple(taken[-1]), symbol, 16, colour, anchor="mm")


def _with_caption(picture: Image.Image, result: dict[str, Any]) -> Image.Image:
    lines = [(text, 26, "white") for text in headline(result)]
    for remark in remarks(result):
        colour = _WARNING if remark.startswith("Review") else "#c8c8c8"
        lines += [(text, 17, colour) for text in textwrap.wrap(remark, 115)]
    page = Image.new("RGB", (_SIDE, _SIDE + 28 + sum(size + 8 for _, size, _ in lines)))
    page.paste(picture)
    draw, top = ImageDraw.Draw(page), _SIDE + 14
    for text, size, colour in lines:
        _write(draw, (20, top), text, size, colour)
        top += size + 8
    return page


def _write(
    draw: ImageDraw.ImageDraw,
    at: tuple[float, float],
    text: str,
    size: int,
    colour: str,
    anchor: str = "la",
) -> None:
    font = ImageFont.load_default(size)
    draw.text(at, text, colour, font, anchor, stroke_width=2, stroke_fill="black")
