"""This module shows the selected point, and runs the buttons and keys that correct points."""

import math
from collections.abc import Callable
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cephalo.checks.of_face import unsure_landmarks
from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.landmarks import Landmarks
from cephalo.core.shapes import present
from cephalo.core.uncertainty import CIRCLE_95
from CephCommon.scene import (
    classifying,
    editing,
    patients,
    placement,
    points,
    records,
    ruler,
    solid,
    solid_editing,
    state,
    tracker,
    views,
)
from CephCommon.scene.definitions import definitions
from CephCommon.scene.records import Node
from CephCommon.ui import solid_bar, wiring


class PointBar:
    def __init__(self, ui: Any, form: Any) -> None:
        self.ui = ui
        self._visited: list[tuple[Node, str]] = []
        names = [f"{symbol}  {definitions()[symbol][0]}" for symbol in SYMBOLS]
        ui.pointBox.addItems([_("No point selected"), *names])
        wiring.on_input(ui.pointBox, "currentIndexChanged(int)", self._choose)
        wiring.on_click(ui.doubtfulButton, self._next_doubtful)
        wiring.on_click(ui.showButton, patients.show_current)
        wiring.on_click(ui.resetButton, lambda: _on_selected(editing.reset))
        wiring.on_click(ui.missingButton, lambda: _on_selected(editing.mark_missing))
        wiring.on_click(ui.placeButton, lambda: _on_selected(placement.start))
        wiring.on_click(ui.undoButton, _undo)
        wiring.on_click(ui.redoButton, _redo)
        keys = {"Ctrl+Z": _undo, "Ctrl+Y": _redo, "Ctrl+Shift+Z": _redo, "Esc": _escape}
        for key, action in (keys | {"Del": _delete, "Backspace": _delete}).items():
            # A shortcut works in the whole window, but only while its parent is in sight.
            qt.QShortcut(qt.QKeySequence(key), form).connect("activated()", wiring.slot(action))

    def refresh(self) -> None:
        ui, node = self.ui, patients.tracing()
        deleted = patients.deleted_list()
        ui.pointFrame.visible = node is not None or deleted is not None
        for widget in (ui.pointBox, ui.doubtfulButton):
            widget.enabled = node is not None
        for button in (ui.resetButton, ui.missingButton, ui.placeButton, ui.redoButton):
            button.enabled = False
        if node is None:
            ui.pointBox.currentIndex, ui.undoButton.enabled = 0, deleted is not None
            ui.definitionLabel.text = _("The point list was deleted. Undo brings it back.")
            return
        history = tracker.of(node)
        ui.undoButton.enabled = bool(history.past or history.problem)
        ui.redoButton.enabled = bool(history.future)
        if (symbol := history.selected) is None:
            ui.pointBox.currentIndex = 0
            ui.definitionLabel.text = _("Drag a point to correct it, or click it to read about it.")
            return
        row, marks = INDEX[symbol], points.read_tracing(node).landmarks
        ui.pointBox.currentIndex, ui.placeButton.enabled = row + 1, True
        ui.resetButton.enabled = bool(marks.edited[row])
        ui.missingButton.enabled = bool(present(marks.positions[row]))
        about = ", ± ".join(filter(None, describe(marks, row)))
        if records.has(node, "Placing"):
            about = _("click to place it")
        ui.definitionLabel.text = f"{': '.join(definitions()[symbol])} ({about})"

    def _choose(self) -> None:
        go_to((None, *SYMBOLS)[self.ui.pointBox.currentIndex])

    def _next_doubtful(self) -> None:
        """The points that a warning names come first, and then the least certain."""
        node = patients.tracing()
        named = unsure_landmarks(classifying.classify([node], state.path("classifier")))
        order = [(node, symbol) for symbol in named + editing.doubtful(node)]
        if all(each in self._visited for each in order):
            self._visited.clear()
        if unseen := [each for each in order if each not in self._visited]:
            self._visited.append(unseen[0])
            go_to(unseen[0][1])


def describe(marks: Landmarks, row: int) -> tuple[str, str]:
    """Give a point's state and, if it is automatic, the radius of the model's 95% circle."""
    if not present(marks.positions[row]):
        return _("missing"), ""
    if marks.edited[row] or math.isnan(marks.sigma[row]):
        return _("edited"), ""
    length = _("{radius:.1f} mm") if marks.in_mm else _("{radius:.0f} pixels")
    return _("automatic"), length.format(radius=CIRCLE_95 * marks.sigma[row])


def select(symbol: str | None) -> None:
    if (node := patients.tracing()) is not None:
        placement.stop()
        node.GetDisplayNode().SetActiveControlPoint(-1)  # Delete would take a hovered one first.
        tracker.of(node).select(symbol)


def go_to(symbol: str | None) -> None:
    """Select a point, and zoom to it."""
    select(symbol)
    if symbol is not None:
        views.zoom_to(patients.tracing(), symbol)


def _on_selected(action: Callable[[Node, str], None]) -> None:
    node = patients.tracing()
    if node is not None and (symbol := tracker.of(node).selected) is not None:
        action(node, symbol)


def _undo() -> None:
    editing.undo(patients.tracing())


def _redo() -> None:
    if (node := patients.tracing()) is not None:
        editing.redo(node)


def _escape() -> None:
    """Call off what is under way. With nothing under way, go back to the whole face."""
    node, image = patients.tracing(), state.chosen("Image")
    if ruler.current() is not None:
        ruler.stop()
    elif placement.is_under_way():
        placement.stop()
    elif node is not None and tracker.dragging():
        tracker.of(node).call_off_drag()
    elif image is not None:
        select(None)
        patients.show_whole_face(image, node)


def _delete() -> None:
    """Mark the point under the mouse as missing, or else the selected one."""
    if tracker.dragging() or placement.is_under_way():
        return
    if (in_3d := solid.list_of(patients.tracing())) and (key := solid.active_key(in_3d)):
        tracker.of(patients.tracing()).select(None, key)
        solid_editing.mark_missing(patients.tracing(), key)
        return
    for node in slicer.util.getNodesByClass("vtkMRMLMarkupsNode"):
        display = node.GetDisplayNode()
        if display and display.GetVisibility() and display.GetActiveControlPoint() >= 0:
            if not points.is_tracing(node):  # The key is Cephalo's now; do as Slicer would.
                node.RemoveNthControlPoint(display.GetActiveControlPoint())
                return
            if node is not None and points.hovered(node) is None:
                label = node.GetNthControlPointLabel(display.GetActiveControlPoint())
                editing.remove_own(node, label)
                return
            select(points.hovered(node))
    _on_selected(editing.mark_missing)
    solid_bar.on_selected(solid_editing.mark_missing)
