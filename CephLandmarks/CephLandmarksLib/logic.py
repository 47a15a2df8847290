"""CephLandmarks without its panel. ``pointList`` is a list that ``detect`` or ``openCase`` gave."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.shapes import present
from cephalo.pipeline import corrections
from CephCommon.logic import Logic, PathLike, optional_path
from CephCommon.scene import cases, detecting, placement, points, tracker
from CephCommon.scene.records import Node
from CephCommon.worker.tasks import Task


class CephLandmarksLogic(Logic):
    def detect(
        self,
        image: Node,
        *,
        model: PathLike | None = None,
        spacing: float | None = None,
        keepCorrections: bool = True,
    ) -> Task[Node]:
        """A DRR or a film to its point list, which ``wait()`` gives.

        ``spacing`` is a film's pixel size in mm, or 0 if unknown; by default the node's own.
        """
        return Task(detecting.detect(image, optional_path(model), spacing, keepCorrections))

    def openCase(self, folder: PathLike) -> Node:
        return cases.open_case(Path(folder))

    def doubtfulPoints(self, pointList: Node) -> list[str]:
        """The automatic points' symbols, the least certain first."""
        marks = points.read_tracing(pointList).landmarks
        automatic = ~marks.edited & present(marks.positions) & np.isfinite(marks.sigma)
        return [SYMBOLS[row] for row in np.argsort(-marks.sigma) if automatic[row]]

    def resetPoint(self, pointList: Node, symbol: str) -> None:
        placement.stop()
        tracing = points.read_tracing(pointList)
        marks = corrections.reset(tracing.landmarks, INDEX[symbol])
        tracker.of(pointList).write(replace(tracing, landmarks=marks))

    def markMissing(self, pointList: Node, symbol: str) -> None:
        placement.stop()
        tracing = points.read_tracing(pointList)
        positions = tracing.landmarks.positions.copy()
        positions[INDEX[symbol]] = np.nan
        tracker.of(pointList).write(
            replace(tracing, landmarks=tracing.landmarks.moved_to(positions))
        )

    def placePoint(self, pointList: Node, symbol: str) -> None:
        """The next click in a view places it."""
        placement.start(pointList, symbol)

    def undo(self, pointList: Node) -> None:
        placement.stop()
        tracker.of(pointList).undo()

    def redo(self, pointList: Node) -> None:
        placement.stop()
        tracker.of(pointList).redo()
