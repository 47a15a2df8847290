"""This module writes the points' symbols over the radiograph, each where it hides no other.

Slicer's own labels all stand to the upper right of their points, and pile up about the teeth.
"""

from functools import cache
from typing import Any

import numpy as np
import slicer
import vtk

from cephalo.core.geometry import transformed
from cephalo.core.shapes import Array
from CephCommon.scene import points, state, tracker, views

_FONT_SIZE = 13
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_GAPS = (0.4, 0.9, 1.5)
"""The distances from a point at which its label is tried, in label heights."""
_DOT = 0.3
"""The radius that is kept free about each point, in label heights."""
_SELECTED = (1.0, 1.0, 1.0)


def arrange(dots: Array, sizes: Array) -> Array:
    """Give the centre of each dot's label, or NaN where there is no room. All are in pixels."""
    height, halves = sizes[:, 1].max(), sizes / 2
    sides = np.tile(_SIDES, (len(_GAPS), 1))
    gaps = np.repeat(_GAPS, len(_SIDES)) * height / np.linalg.norm(sides, axis=1)
    places = dots[:, None] + sides * (halves[:, None] + gaps[:, None])  # Label, place, xy.
    to_dots = np.abs(places[:, :, None] - dots) - halves[:, None, None]
    distances = np.linalg.norm(to_dots.clip(min=0), axis=-1)  # Label, place, dot.
    own = np.eye(len(dots), dtype=bool)[:, None]
    nearest_other = np.where(own, np.inf, distances).min(axis=-1)
    # A label should be near its own dot, and nearer to it than to any other.
    nearest_own = np.where(own, distances, np.inf).min(axis=-1)
    crowding = (nearest_own + 0.7 * height - nearest_other).clip(min=0)
    cost = nearest_own + crowding + 0.2 * np.arange(len(sides))
    cost[nearest_other < _DOT * height] = np.inf
    centres = np.full(dots.shape, np.nan)
    for label in range(len(dots)):
        best = cost[label].argmin()
        if np.isfinite(cost[label, best]):
            centres[label] = places[label, best]
            reach = halves[:, None] + halves[label] + 1
            cost[(np.abs(places - centres[label]) < reach).all(axis=-1)] = np.inf
    return centres


def install() -> None:
    """Start to draw labels, if there is a window."""
    manager = slicer.app.layoutManager()
    if manager is not None and manager.sliceWidget(views.RADIOGRAPH) is not None:
        overlay()


class _Circles:
    """This actor draws circles of one colour about some pixels."""

    def __init__(self, renderer: Any, colour: tuple[float, float, float]) -> None:
        self._circle, self._centres = vtk.vtkRegularPolygonSource(), vtk.vtkPolyData()
        self._circle.SetNumberOfSides(24)
        self._circle.GeneratePolygonOff()
        copies, mapper, self.actor = vtk.vtkGlyph3D(), vtk.vtkPolyDataMapper2D(), vtk.vtkActor2D()
        copies.SetSourceConnection(self._circle.GetOutputPort())
        copies.SetInputData(self._centres)
        mapper.SetInputConnection(copies.GetOutputPort())
        self.actor.SetMapper(mapper)
        self.actor.GetProperty().SetColor(colour)
        renderer.AddViewProp(self.actor)

    def show(self, centres: Array, radius: float) -> None:
        corners = vtk.vtkPoints()
        for x, y in centres.tolist():
            corners.InsertNextPoint(x, y, 0)
        self._centres.SetPoints(corners)
        self._circle.SetRadius(radius)
        self.actor.SetVisibility(True)


class Overlay:
    """The overlay brings its labels up to date just before its view is rendered."""

    def __init__(self, view: Any) -> None:
        self.texts: dict[str, Any] = {}
        self._renderer = view.renderWindow().GetRenderers().GetFirstRenderer()
        self._drawn: object = None
        self._offsets: dict[str, Array] = {}
        self._rims = _Circles(self._renderer, (0.0, 0.0, 0.0))  # For points on white bone.
        self._ring = _Circles(self._renderer, _SELECTED)
        self._renderer.AddObserver(vtk.vtkCommand.StartEvent, self._update)
        tracker.listeners.append(lambda: view.scheduleRender())

    def _update(self, *event: object) -> None:
        node = None if slicer.mrmlScene.IsBatchProcessing() else state.chosen("Points")
        history = tracker.find(node)
        shown = _in_view(node) if history is not None and points.image_of(node) else {}
        selected = history and history.selected
        if (wanted := (shown, selected, tracker.dragging())) != self._drawn:
            self._drawn = wanted
            self._draw(shown, selected)
        if self._renderer.GetViewProps().GetLastProp() not in self.texts.values():
            for text in self.texts.values():  # What was added later would be drawn over them.
                self._renderer.RemoveViewProp(text)
                self._renderer.AddViewProp(text)

    def _draw(self, shown: dict[str, tuple[float, float, bool]], selected: str | None) -> None:
        for actor in (self._rims.actor, self._ring.actor, *self.texts.values()):
            actor.SetVisibility(False)
        if not shown:
            return
        symbols = sorted(shown, key=lambda symbol: symbol != selected)
        dots = np.array([shown[symbol][:2] for symbol in symbols])
        sizes = np.array([self._size(symbol) for symbol in symbols])
        if not tracker.dragging() or self._offsets.keys() != shown.keys():  # No jumping in a drag.
            self._offsets = dict(zip(symbols, arrange(dots, sizes) - dots, strict=True))
        for symbol, dot in zip(symbols, dots, strict=True):
            if np.isfinite(centre := (dot + self._offsets[symbol]).round()).all():
                text, colour = self.texts[symbol], points.EDITED
                if symbol == selected:
                    colour = _SELECTED
                elif shown[symbol][2]:
                    colour = points.AUTOMATIC
                text.GetTextProperty().SetColor(colour)
                text.SetPosition(*centre)
                text.SetVisibility(True)
        self._rims.show(dots, _DOT * sizes[0, 1])
        if selected in shown:
            self._ring.show(dots[:1], 2 * _DOT * sizes[0, 1])

    @cache  # noqa: B019 (the one overlay lives as long as Slicer)
    def _size(self, symbol: str) -> tuple[float, ...]:
        """Make a symbol's text, and measure it."""
        text = self.texts[symbol] = vtk.vtkTextActor()
        text.SetInput(symbol)
        text.SetVisibility(False)
        font = text.GetTextProperty()
        font.SetFontSize(_FONT_SIZE)
        font.BoldOn()
        font.SetBackgroundOpacity(0.45)
        font.SetJustificationToCentered()
        font.SetVerticalJustificationToCentered()
        self._renderer.AddViewProp(text)
        size = [0.0, 0.0]
        text.GetSize(self._renderer, size)
        return tuple(size)


@cache
def overlay() -> Overlay:
    return Overlay(slicer.app.layoutManager().sliceWidget(views.RADIOGRAPH).sliceView())


def _in_view(node: Any) -> dict[str, tuple[float, float, bool]]:
    """Give the pixel of each point that lies in the view's plane, and whether it is automatic."""
    view = views.slice_node()
    if view is None or not node.GetDisplayVisibility():
        return {}
    to_pixels = np.linalg.inv(slicer.util.arrayFromVTKMatrix(view.GetXYToRAS()))
    return {
        node.GetNthControlPointLabel(n): (x, y, node.GetNthControlPointSelected(n))
        for n, (x, y, depth) in enumerate(
            transformed(to_pixels, points.positions_of(node)).tolist()
        )
        if abs(depth) < 0.5 and node.GetNthControlPointVisibility(n)
    }
