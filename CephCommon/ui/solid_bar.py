"""This module shows the selected point in 3D, and lends it the buttons that correct a point."""

from collections.abc import Callable
from typing import Any

import qt
import slicer
import vtk
from slicer.i18n import tr as _

from cephalo.core.landmarks import KEYS_3D, Key, Side
from cephalo.core.shapes import present
from CephCommon.scene import (
    own_scan,
    patients,
    placement,
    points,
    records,
    solid,
    solid_dragging,
    solid_editing,
    solid_views,
    tracker,
)
from CephCommon.scene.definitions import definitions
from CephCommon.scene.records import Node
from CephCommon.ui import wiring
from CephCommon.worker import tasks


class SolidBar:
    """This bar is refreshed after the point bar, whose labels and buttons it then takes over."""

    def __init__(self, ui: Any) -> None:
        self.ui = ui
        self._centred_on: object = None
        self._later = qt.QTimer()  # The layout cannot change while a view handles the mouse.
        self._later.setSingleShot(True)
        self._later.connect("timeout()", wiring.slot(lambda: on_selected(self._show_slices)))
        self._sought_for: object = None
        self._back_to_frontal = qt.QTimer()
        self._back_to_frontal.setSingleShot(True)
        self._back_to_frontal.connect(
            "timeout()", lambda: solid_views.stay_on_frontal(patients.tracing())
        )
        self._frontal_view = slicer.util.VTKObservationMixin()
        ui.point3dBox.addItems([_("In 3D"), *(key.label for key in KEYS_3D)])
        wiring.on_input(ui.point3dBox, "currentIndexChanged(int)", self._choose)
        wiring.on_click(ui.resetButton, lambda: on_selected(solid_editing.reset))
        wiring.on_click(ui.missingButton, lambda: on_selected(solid_editing.mark_missing))
        wiring.on_click(ui.placeButton, lambda: on_selected(solid_editing.place))

    def refresh(self) -> None:
        ui, node = self.ui, patients.tracing()
        ui.point3dBox.visible = solid.list_of(node) is not None
        self._frontal_view.removeObservers()
        if (view := solid_views.frontal_view()) is not None:
            self._frontal_view.addObserver(
                view, vtk.vtkCommand.ModifiedEvent, self._on_frontal_view
            )
        key = tracker.of(node).selected_3d if solid.list_of(node) is not None else None
        marks = points.read_tracing(node).landmarks3d if key is not None else None
        if key is None or marks is None:
            ui.point3dBox.currentIndex, self._centred_on = 0, None
            return
        point = marks[key]
        ui.point3dBox.currentIndex, ui.placeButton.enabled = KEYS_3D.index(key) + 1, True
        ui.resetButton.enabled = point.edited
        ui.missingButton.enabled = bool(present(point.position))
        states = {"automatic": _("automatic"), "edited": _("edited"), "missing": _("missing")}
        about = states[point.source]
        if records.has(node, "Placing"):
            about = _("click in a slice to place it")
        elif solid_dragging.scan_of(node) is None:
            about += _("; for slices, put the scan beside the case's folder")
        ui.definitionLabel.text = f"{_definition(key)} ({about})"
        wanted = node, key, point.position.round(3).tobytes()
        if wanted != self._centred_on and not records.has(node, "Placing"):
            self._centred_on = wanted
            self._later.start(0)

    def _on_frontal_view(self, *event: object) -> None:
        self._back_to_frontal.start(0)

    def _show_slices(self, node: Node, key: Key) -> None:
        """A case folder holds no scan, so that is looked for, once for each point."""
        if solid_dragging.scan_of(node) is not None:
            solid_views.centre_slices(node, key)
        elif (node, key) != self._sought_for and points.image_of(node) and tasks.current is None:
            self._sought_for = node, key
            wiring.follow(tasks.Task(own_scan.load(node)), lambda scan: self._later.start(0))

    def _choose(self) -> None:
        placement.stop()
        tracker.of(patients.tracing()).select(
            None, (None, *KEYS_3D)[self.ui.point3dBox.currentIndex]
        )


def on_selected(action: Callable[[Node, Key], None]) -> None:
    node = patients.tracing()
    if solid.list_of(node) is not None and (key := tracker.of(node).selected_3d) is not None:
        action(node, key)


def _definition(key: Key) -> str:
    in_3d = {
        "Ba": (_("Basion"), _("The lowest midline point of the foramen magnum's front rim.")),
        "Co": (_("Condylion"), _("The top of the condyle.")),
        "Po": (_("Porion"), _("The top of the bony ear canal's outer opening.")),
        "UIT": (_("Upper incisor tip"), _("Between the upper central incisors' edges.")),
        "LIT": (_("Lower incisor tip"), _("Between the lower central incisors' edges.")),
    }
    name, text = (definitions() | in_3d)[key.symbol]
    side = {Side.RIGHT: _(", right"), Side.LEFT: _(", left")}.get(key.side, "")
    return f"{name}{side}: {text}"
