"""This module keeps a drag on the radiograph quick, also where there is no graphics card.

Left alone, Slicer handles each move twice, since VTK reports Qt's hover event as a second move. It
also waits for a timer before it renders, and then renders every view that shows the point.
"""

from functools import cache
from typing import Any

import qt
import slicer
import vtk

from CephCommon.scene import tracker, views

_BEFORE_SLICERS_OWN_OBSERVERS = 100.0


class QuickDrag:
    """While a point is dragged in a view, that view renders at once and the others wait."""

    def __init__(self, view: Any) -> None:
        self._view = view
        self._position: tuple[int, int] | None = None
        self._unrendered = False
        self._waiting_views: list[Any] = []
        interactor, first = view.interactor(), _BEFORE_SLICERS_OWN_OBSERVERS
        observer = interactor.AddObserver(vtk.vtkCommand.MouseMoveEvent, self._on_move, first)
        self._move_command = interactor.GetCommand(observer)
        tracker.listeners.append(self._resume_after_drag)

    def _on_move(self, interactor: Any, event: object) -> None:
        repeated = interactor.GetEventPosition() == self._position
        self._position = interactor.GetEventPosition()
        if not tracker.dragging():
            self._resume_after_drag()
        elif repeated:
            self._move_command.AbortFlagOn()
            self._render_move()  # Now, so that it reaches the screen together with the panel.
        elif not self._unrendered:
            self._pause_other_views()
            self._unrendered = True
            self._view.setRenderPaused(True)
            qt.QTimer.singleShot(0, self._render_move)  # In case no repeat comes.

    def _render_move(self) -> None:
        """Render, once, all that Slicer and Cephalo have changed in answer to a move."""
        if self._unrendered:
            self._unrendered = False
            self._view.forceRender()
            self._view.setRenderPaused(False)

    def _pause_other_views(self) -> None:
        if self._waiting_views:
            return
        for view in slicer.util.mainWindow().findChildren("ctkVTKAbstractView"):
            if view != self._view:
                view.setRenderPaused(True)
                self._waiting_views.append(view)

    def _resume_after_drag(self) -> None:
        while self._waiting_views and not tracker.dragging():
            self._waiting_views.pop().setRenderPaused(False)


@cache
def install() -> QuickDrag:
    """Start to speed up the drags in the radiograph's view."""
    return QuickDrag(slicer.app.layoutManager().sliceWidget(views.RADIOGRAPH).sliceView())
