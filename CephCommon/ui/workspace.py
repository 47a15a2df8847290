"""This module holds the part of the panel that all three modules show, and keeps it up to date.

There is one workspace, and it moves to whichever module is open.
"""

from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import qt
import slicer
import vtk

from cephalo.core.errors import CephaloError
from CephCommon.scene import classifying, patients, ruler, state, tracker, views
from CephCommon.scene.records import Node
from CephCommon.ui import advice, wiring
from CephCommon.ui.case_bar import CaseBar
from CephCommon.ui.film_bar import FilmBar
from CephCommon.ui.point_bar import PointBar
from CephCommon.ui.report_bar import ReportBar
from CephCommon.ui.result_box import ResultBox
from CephCommon.ui.solid_bar import SolidBar
from CephCommon.ui.task_bar import TaskBar
from CephCommon.worker import tasks

_FORM = Path(__file__).parents[1] / "Resources" / "UI" / "Workspace.ui"


class Workspace:
    """The workspace watches the scene, and sets its own widgets and every panel's from it."""

    def __init__(self) -> None:
        patients.watch_scene()
        self._form = slicer.util.loadUI(str(_FORM))
        self.ui = ui = slicer.util.childWidgetVariables(self._form)
        self._panels: list[Any] = []
        self._open_panel: Any = None
        self._followed: list[Node] = []
        self._node_observers = slicer.util.VTKObservationMixin()
        self.results, self.points = ResultBox(ui, self.refresh), PointBar(ui, self._form)
        self._bars = (
            TaskBar(ui),
            self.points,
            SolidBar(ui),
            CaseBar(ui),
            ReportBar(ui, self.results),
            FilmBar(ui),
        )
        self._later = qt.QTimer()  # A node is added before it is filled.
        self._later.setSingleShot(True)
        self._later.connect("timeout()", self.refresh)
        scene = slicer.mrmlScene
        scene.AddObserver(scene.EndBatchProcessEvent, self.refresh, -1.0)
        scene.AddObserver(scene.NodeAddedEvent, lambda *event: self._later.start(0))
        scene.AddObserver(scene.NodeAboutToBeRemovedEvent, self._before_removal, 100.0)
        scene.AddObserver(scene.NodeRemovedEvent, self._after_removal, -100.0)
        tasks.listeners.append(self._after_step)
        tracker.listeners.append(self.refresh)

    def add(self, panel: Any) -> None:
        self._panels.append(panel)

    def remove(self, panel: Any) -> None:
        self._panels.remove(panel)
        if panel is self._open_panel:
            self.leave()

    def leave(self) -> None:
        """Rest while another module than Cephalo's is open."""
        self._open_panel = None
        self._form.setParent(None)  # A panel that is reloaded would take the form with it.

    def move_to(self, panel: Any) -> None:
        self._open_panel = panel
        panel.ui.workspacePlace.layout().addWidget(self._form)
        self._form.visible = True
        if state.chosen("Image") not in (None, views.background()):
            with suppress(CephaloError):
                patients.show_current()
        self.refresh()

    def refresh(self, *event: object) -> None:
        """Show the scene as it is. In a drag, only what the drag changes is looked at."""
        busy = wiring.refreshing or wiring.removing or slicer.mrmlScene.IsBatchProcessing()
        if busy or tracker.changing or tasks.stepping or self._open_panel is None:
            return
        with wiring.refresh():
            problems = [] if tracker.dragging() else self._show_scene()
            case = None
            try:
                if lists := patients.lists():
                    case = classifying.classify(lists, state.path("classifier"))
                self.results.show(case)
            except CephaloError as error:
                case = None
                problems.append(error.message)
            finally:  # Whatever goes wrong, no earlier number may stay on show.
                self.ui.resultFrame.visible = case is not None
            for panel in [self._open_panel] if tracker.dragging() else self._panels:
                panel.showCase(case)
            shown = map(advice.for_window, dict.fromkeys(problems))
            wiring.show_text(self.ui.problemLabel, "\n".join(shown))

    def _show_scene(self) -> list[str]:
        """Set all that is no measurement, and give the reasons for what could not be shown."""
        problems = []
        bars, panels = (bar.refresh for bar in self._bars), (p.showScene for p in self._panels)
        for show in (patients.take_newest, self._follow_nodes, *bars, *panels):
            try:
                show()
            except CephaloError as error:
                problems.append(error.message)
        self.ui.hintLabel.visible = not patients.is_anyone_current()
        return problems

    def _follow_nodes(self) -> None:
        chosen = (state.chosen("Scan"), state.chosen("Image"), ruler.current())
        nodes = [state.node(), *filter(None, chosen), *patients.lists()]
        if nodes != self._followed:
            self._node_observers.removeObservers()
            self._followed = nodes
            for node in nodes:
                observe = partial(self._node_observers.addObserver, node, priority=-1.0)
                observe(vtk.vtkCommand.ModifiedEvent, self._on_modified)
                for event in tracker.POINT_EVENTS:
                    observe(event, self.refresh)

    def _on_modified(self, *event: object) -> None:
        if not tracker.dragging():  # Each move of a point also comes as one of the point events.
            self.refresh()

    def _after_step(self) -> None:
        self._later.stop()  # The nodes that the step added are filled by now.
        self.refresh()

    def _before_removal(self, *event: object) -> None:
        wiring.removing = True

    def _after_removal(self, *event: object) -> None:
        wiring.removing = False
        self._later.start(0)


@cache
def shared() -> Workspace:
    return Workspace()
