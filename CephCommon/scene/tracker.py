"""Follows every Cephalo point list in the scene, whichever module is open.

It redraws the tracing during a drag, puts a finished edit back on the image, and keeps the
history for undo.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache

import numpy as np
import slicer

from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError
from cephalo.io.labels import identify
from CephCommon.scene import lines, points, records, state, views, volumes
from CephCommon.scene.records import Node

_MARKUPS = slicer.vtkMRMLMarkupsNode
POINT_EVENTS = (
    _MARKUPS.PointModifiedEvent,
    _MARKUPS.PointAddedEvent,
    _MARKUPS.PointRemovedEvent,
    _MARKUPS.PointPositionDefinedEvent,
    _MARKUPS.TransformModifiedEvent,
)
listeners: list[Callable[[], None]] = []
"""Called when a history has changed, or a drag has ended."""
changing = False
"""Whether a list's events may be passed over, because the listeners are about to be called."""
_trackers: dict[Node, "Tracker"] = {}


class Tracker(slicer.util.VTKObservationMixin):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self.node = node
        self.past: list[Tracing] = []
        self.future: list[Tracing] = []
        self._now: Tracing | None = None
        self._held = False
        self.dragged: str | None = None
        for event in POINT_EVENTS:
            self.addObserver(node, event, self._on_points)
        self.addObserver(node, _MARKUPS.PointStartInteractionEvent, self._on_grab)
        self.addObserver(node, _MARKUPS.PointEndInteractionEvent, self._on_drop)
        if records.has(node, "Placing"):  # The scene was saved with a point on its way.
            records.erase(node, "Placing")
            self.revert()
        self._on_points()

    @property
    def apart(self) -> bool:
        """Whether the list as a whole has been moved off its image."""
        try:
            points.read_tracing(self.node)
        except CephaloError as error:
            return error.code == points.APART
        return False

    def write(self, tracing: Tracing) -> None:
        """Change the list, in one step that can be undone."""
        if self._now is not None:
            self.past.append(self._now)
        self.future.clear()
        self._show(tracing)

    def translate(self, now: Tracing, convert: Callable[[Tracing], Tracing]) -> None:
        """Move the list to another projection, and its history too."""
        self.past, self.future = [*map(convert, self.past)], [*map(convert, self.future)]
        self._show(convert(now))

    def undo(self) -> None:
        if self.apart:
            self.revert()
        else:
            self._step(self.past, self.future)

    def redo(self) -> None:
        self._step(self.future, self.past)

    def hold(self) -> None:
        """Until ``release``, all changes are one edit."""
        self._held = True

    def release(self) -> None:
        self._held, self.dragged = False, None
        self._on_points()

    def revert(self) -> None:
        """Back to the last state that was noted."""
        self._show(self._now or points.stored_tracing(self.node))

    def _on_grab(self, *event: object) -> None:
        self.hold()
        n = self.node.GetDisplayNode().GetActiveControlPoint()
        match = identify(self.node.GetNthControlPointLabel(n)) if n >= 0 else None
        self.dragged = match and match[0]

    def _on_drop(self, *event: object) -> None:
        with _one_change():
            self.release()
            if self.apart:  # Panning that starts on a point drags the whole list.
                self.revert()

    def _step(self, source: list[Tracing], target: list[Tracing]) -> None:
        if source and self._now is not None:
            target.append(self._now)
            self._show(source.pop())

    def _show(self, tracing: Tracing) -> None:
        if tracing.picture is not None:  # The history need not keep an image alive.
            tracing = replace(tracing, picture=replace(tracing.picture, pixels=points.NO_PIXELS))
        self._now, self._held = tracing, True
        with _one_change():
            try:
                points.write_tracing(self.node, tracing)
            finally:
                self._held = self.dragged is not None

    def _on_points(self, *event: object) -> None:
        if slicer.mrmlScene.IsBatchProcessing() or not records.in_scene(self.node):
            return
        with suppress(CephaloError):  # The panels say what is wrong with a list.
            lines.draw(self.node, points.read_placed([self.node]).positions)
            if not self._held and points.is_tracing(self.node):
                self._note(points.read_tracing(self.node))

    def _note(self, tracing: Tracing) -> None:
        positions = tracing.landmarks.positions
        if self._now is None:
            self._now = tracing
        elif not np.allclose(positions, self._now.landmarks.positions, 0, 1e-3, equal_nan=True):
            if tracing.picture is not None:  # A point off the plane is hidden in its view.
                geometry = tracing.picture.geometry
                positions = geometry.on_plane(geometry.project(positions))
            self.write(replace(tracing, landmarks=replace(tracing.landmarks, positions=positions)))


def of(node: Node) -> Tracker:
    watch_scene()
    if node not in _trackers:
        _trackers[node] = Tracker(node)
    return _trackers[node]


def dragging() -> bool:
    return any(each.dragged for each in _trackers.values())


@contextmanager
def _one_change() -> Iterator[None]:
    global changing
    nested, changing = changing, True
    try:
        yield
    finally:
        changing = nested
        for listener in [] if nested else list(listeners):
            listener()


@cache
def watch_scene() -> None:
    scene = slicer.mrmlScene
    scene.AddObserver(scene.EndBatchProcessEvent, _on_batch_end)
    scene.AddObserver(scene.NodeRemovedEvent, _follow_scene)
    _follow_scene()


def _on_batch_end(*event: object) -> None:
    before = {*_trackers}
    _follow_scene()
    if before & _trackers.keys() and _trackers.keys() - before:  # Another scene was imported.
        with suppress(CephaloError):
            views.show(state.chosen("Image"), state.chosen("Points"))


def _follow_scene(*event: object) -> None:
    if slicer.mrmlScene.IsBatchProcessing():
        return
    lists = records.all_with("Tracing", points.KIND)
    for node in [node for node in _trackers if node not in lists]:
        _trackers.pop(node).removeObservers()
    for node in lists:
        if node not in _trackers:
            _trackers[node] = Tracker(node)
            views.redraw()
    for name, kind in (("Lines", lines.KIND), ("Heatmaps", volumes.KIND)):
        orphans = records.all_with(name, kind)
        records.remove(*(n for n in orphans if not records.in_scene(records.source_of(n))))
