"""This module holds the corrections that a button, a key or a script can make to a point list."""

from dataclasses import replace

import numpy as np
import slicer
from slicer.i18n import tr as _

from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.errors import CephaloError
from cephalo.core.shapes import present
from cephalo.io.labels import identify
from cephalo.pipeline import corrections
from cephalo.pipeline.linking import linked
from CephCommon.scene import patients, placement, points, records, tracker
from CephCommon.scene.records import Node


def doubtful(node: Node) -> list[str]:
    """Give the symbols of the automatic points, the least certain first."""
    marks = points.read_tracing(node).landmarks
    automatic = ~marks.edited & present(marks.positions) & np.isfinite(marks.sigma)
    return [SYMBOLS[row] for row in np.argsort(-marks.sigma) if automatic[row]]


def reset(node: Node, symbol: str) -> None:
    """Put a point back where the model placed it."""
    placement.stop()
    tracing = points.read_tracing(node)
    marks = corrections.reset(tracing.landmarks, INDEX[symbol])
    tracker.of(node).write(linked(tracing, replace(tracing, landmarks=marks)))


def mark_missing(node: Node, symbol: str) -> None:
    placement.stop()
    tracing = points.read_tracing(node)
    if points.position_of(node, symbol) is not None:
        positions = tracing.landmarks.positions.copy()
        positions[INDEX[symbol]] = np.nan
        removed = replace(tracing, landmarks=tracing.landmarks.moved_to(positions))
        tracker.of(node).write(linked(tracing, removed))


def add_own(node: Node, label: str) -> None:
    """Let the next click place a point of the user's own, or place anew one of that name."""
    if identify(label) is not None:
        message = _('"{label}" names one of the 29 landmarks; choose another name.')
        raise CephaloError("duplicate-landmark", message.format(label=label))
    placement.stop()
    if points.index_of(node, label) is None:
        tracker.of(node).hold()
        with slicer.util.NodeModify(node):
            node.SetFixedNumberOfControlPoints(False)
            node.AddControlPoint([0.0, 0.0, 0.0], label)
            node.SetFixedNumberOfControlPoints(True)
    placement.start(node, label)


def remove_own(node: Node, label: str) -> None:
    tracing = points.read_tracing(node)
    kept = {name: at for name, at in tracing.landmarks.own.items() if name != label}
    tracker.of(node).write(replace(tracing, landmarks=tracing.landmarks.with_own(kept)))


def undo(node: Node | None) -> None:
    """Take back a list's last change. With no list, bring back the one that was deleted."""
    if records.has(node, "Placing"):
        placement.stop()
    elif records.in_scene(node):
        tracker.of(node).undo()
    elif history := patients.deleted_list():
        patients.show_list(tracker.restore(history))


def redo(node: Node) -> None:
    placement.stop()
    tracker.of(node).redo()
