"""This code runs inside desktop Slicer for ``desktop_drag.py``, and times each move of the mouse.

A move starts when the view receives it. It ends when Qt has put the window on the screen, after the
last view has rendered and the numbers have changed.
"""

import time
from collections.abc import Callable
from typing import Any

import slicer
import vtk

_BEFORE_SLICERS_OWN_OBSERVERS = 1000.0


class DragProbe:
    """This object notes, for each move, its cost and the numbers that it left on the screen."""

    def __init__(self, dragged_view: Any, read_numbers: Callable[[], str]) -> None:
        self.moves: list[dict[str, Any]] = []
        self._read_numbers = read_numbers
        self._started = (0.0, 0.0)
        self._rendered = False
        self._position: tuple[int, int] | None = None
        dragged_view.interactor().AddObserver(
            vtk.vtkCommand.MouseMoveEvent, self._on_move, _BEFORE_SLICERS_OWN_OBSERVERS
        )
        for view in slicer.util.mainWindow().findChildren("ctkVTKAbstractView"):
            view.renderWindow().AddObserver(vtk.vtkCommand.EndEvent, self._on_render)
        dragged_view.renderWindow().AddObserver(vtk.vtkCommand.StartEvent, self._before_render)
        (canvas,) = dragged_view.findChildren("QOpenGLWidget")
        canvas.connect("frameSwapped()", self._on_screen)

    def _on_move(self, interactor: Any, event: object) -> None:
        if interactor.GetEventPosition() == self._position:  # VTK reports each move twice.
            return
        self._position = interactor.GetEventPosition()
        self.moves.append({"numbers": self._read_numbers(), "rendered": False})
        self._rendered = False
        self._started = time.perf_counter(), time.process_time()

    def _before_render(self, *event: object) -> None:
        if self.moves:
            spent_ms = 1000 * (time.process_time() - self._started[1])
            self.moves[-1].setdefault("computing_ms", spent_ms)

    def _on_render(self, *event: object) -> None:
        self._rendered = True

    def _on_screen(self) -> None:
        if not self.moves:
            return
        now, processor_now = time.perf_counter(), time.process_time()
        move, numbers = self.moves[-1], self._read_numbers()
        if self._rendered or numbers != move["numbers"]:
            move["wall_ms"] = 1000 * (now - self._started[0])
            move["processor_ms"] = 1000 * (processor_now - self._started[1])
            move["numbers"] = numbers
            move["rendered"] |= self._rendered
        self._rendered = False
