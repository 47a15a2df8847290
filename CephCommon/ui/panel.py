"""A module's panel: it shows the scene, and holds no state of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import qt
import slicer
import vtk
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from cephalo.core.errors import CephaloError
from CephCommon.scene import records, state, tracker
from CephCommon.scene.records import Node
from CephCommon.ui import actions
from CephCommon.worker import tasks

T = TypeVar("T")
SHARED_UI = Path(__file__).parents[1] / "Resources" / "UI"


class Panel(ScriptedLoadableModuleWidget):
    """Subclasses give ``connectWidgets``, ``showScene`` and the lists that they follow."""

    def __init__(self, parent: Any = None) -> None:
        self._refreshing = False
        self._scene_observers = slicer.util.VTKObservationMixin()
        self._node_observers = slicer.util.VTKObservationMixin()
        self._followed: list[Node] = []
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        self.ui = self.addForm(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.status = self.addForm(str(SHARED_UI / "Status.ui"), self.ui.statusPlace.layout())
        self.onClick(self.status.cancelButton, tasks.cancel)
        self.connectWidgets()
        self.layout.addStretch(1)
        scene = slicer.mrmlScene
        # A node is added before it is filled, so that is looked at a moment later.
        self._later = qt.QTimer()
        self._later.setSingleShot(True)
        self._later.connect("timeout()", self.refresh)
        observe = partial(self._scene_observers.addObserver, scene)
        observe(scene.EndBatchProcessEvent, self.refresh)
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            observe(event, lambda *event: self._later.start(0))
        tasks.listeners.append(self.refresh)
        tracker.listeners.append(self.refresh)
        self.refresh()

    def cleanup(self) -> None:
        self._later.stop()
        self._scene_observers.removeObservers()
        self._node_observers.removeObservers()
        for listeners in (tasks.listeners, tracker.listeners):
            listeners[:] = [each for each in listeners if each != self.refresh]

    def enter(self) -> None:
        self.refresh()

    def addForm(self, path: str, layout: Any = None) -> Any:
        form = slicer.util.loadUI(path)
        (self.layout if layout is None else layout).addWidget(form)
        return slicer.util.childWidgetVariables(form)

    def connectWidgets(self) -> None:
        raise NotImplementedError

    def showScene(self) -> None:
        raise NotImplementedError

    def followedLists(self) -> list[Node]:
        return []

    def onClick(self, button: Any, action: Callable[[], object]) -> None:
        button.connect("clicked()", actions.slot(action))

    def onInput(self, widget: Any, signal: str, action: Callable[[], object]) -> None:
        """For the user's changes alone: not the panel's own, nor those of a scene that loads."""
        run = actions.slot(action)

        def slot() -> None:
            if not self._refreshing and not slicer.mrmlScene.IsBatchProcessing():
                run()

        widget.connect(signal, slot)

    def onNodeChosen(self, selector: Any, action: Callable[[Node | None], object]) -> None:
        selector.setMRMLScene(slicer.mrmlScene)
        signal = "currentNodeChanged(vtkMRMLNode*)"
        self.onInput(selector, signal, lambda: action(selector.currentNode()))

    def onPathChosen(self, edit: Any, key: str) -> None:
        signal = "currentPathChanged(QString)"
        self.onInput(edit, signal, lambda: state.put(**{key: edit.currentPath}))

    def showPath(self, edit: Any, key: str) -> None:
        if edit.currentPath != state.get(key, ""):
            edit.currentPath = state.get(key, "")

    def follow(self, task: tasks.Task[T], then: Callable[[T], object] = lambda _: None) -> None:
        def finish() -> None:
            if task.error is not None:
                actions.report(task.error)
            else:
                then(task.wait())

        task.on_done = finish

    def refresh(self, *event: object) -> None:
        if self._refreshing or slicer.mrmlScene.IsBatchProcessing():
            return
        with self._quietly():
            self._showTask()
            try:
                lists = self.followedLists()
                self._follow([state.node(), *lists, *filter(None, map(records.source_of, lists))])
                self.showScene()
                self.status.problemLabel.text = ""
            except CephaloError as error:
                self.status.problemLabel.text = error.message
            self.status.problemLabel.visible = bool(self.status.problemLabel.text)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        self._refreshing = True
        try:
            yield
        finally:
            self._refreshing = False

    def _follow(self, nodes: list[Node]) -> None:
        if nodes != self._followed:
            self._node_observers.removeObservers()
            self._followed = nodes
            for node in nodes:
                for event in (vtk.vtkCommand.ModifiedEvent, *tracker.POINT_EVENTS):
                    self._node_observers.addObserver(node, event, self._onNodeEvent)

    def _onNodeEvent(self, *event: object) -> None:
        """Out of sight, a panel waits for the end of a drag."""
        if not tracker.changing and (self.parent.visible or not tracker.dragging()):
            self.refresh()

    def _showTask(self) -> None:
        task = tasks.current
        self.status.taskFrame.visible = task is not None
        if task is not None:
            text = _("{label} (step {number} of {count})") if task.jobs > 1 else "{label}"
            self.status.taskLabel.text = text.format(
                label=task.label, number=task.started, count=task.jobs
            )
