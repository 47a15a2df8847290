"""Point lists to and from landmarks.

A list's ``Tracing`` record holds the points as Cephalo last wrote them, so any that differ have
been edited, by whatever tool. They are read relative to their image, and so the two may be
moved or transformed together.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.case import Picture, Tracing
from cephalo.core.errors import CephaloError
from cephalo.core.geometry import transformed
from cephalo.core.landmarks import Landmarks
from cephalo.core.shapes import Array, present
from cephalo.io.labels import identify
from cephalo.io.landmark_files import merge_points
from cephalo.storage import result
from CephCommon.scene import records, state, volumes
from CephCommon.scene.definitions import definitions
from CephCommon.scene.records import Node

KIND = "vtkMRMLMarkupsFiducialNode"
NO_PIXELS = np.empty((0, 0))
APART = "moved-apart"
_AUTOMATIC, _EDITED = (1.0, 0.88, 0.3), (1.0, 0.48, 0.85)


def is_tracing(node: Node | None) -> bool:
    """False for other people's lists."""
    return records.has(node, "Tracing")


def image_of(node: Node | None) -> Node | None:
    """None for a case without one, for a copy of a list, and once the image is deleted."""
    image = node and records.source_of(node)
    return image if image and volumes.is_flat(image) else None


def lists_on(image: Node) -> list[Node]:
    return records.made_from(image, "Tracing", KIND)


def list_on(image: Node) -> Node | None:
    """The current list if it is one of the image's, and else the newest."""
    lists, chosen = lists_on(image), state.chosen("Points")
    return chosen if chosen in lists else next(reversed(lists), None)


def add_list(name: str, image: Node | None) -> Node:
    node = records.add(KIND, _("{name} landmarks").format(name=name), image)
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    display.SetSelectedColor(*_AUTOMATIC)
    display.SetColor(*_EDITED)
    display.SetGlyphScale(1.3)
    display.SetTextScale(2.2)
    display.SetOccludedVisibility(True)  # In 3D they lie inside the head.
    display.SetOccludedOpacity(0.8)
    return node


def read_placed(nodes: Sequence[Node]) -> Landmarks:
    """The placed points of any markups, matched by label."""
    placed = tuple(
        (node.GetName(), node.GetNthControlPointLabel(n), *_world(node, n))
        for node in nodes
        for n in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(n) == node.PositionDefined
    )
    return _merged(placed)


def stored_tracing(node: Node, pixels: Array = NO_PIXELS) -> Tracing:
    tracing = _parsed(records.text_of(node, "Tracing"), node.GetName())
    picture = tracing.picture and replace(tracing.picture, pixels=pixels)
    return replace(tracing, picture=picture if image_of(node) else None)


def read_tracing(node: Node, with_pixels: bool = False) -> Tracing:
    image = image_of(node)
    pixels = volumes.read_pixels(image) if with_pixels and image else NO_PIXELS
    stored = stored_tracing(node, pixels)
    from_world = np.linalg.inv(to_world(node, stored.picture))
    now = transformed(from_world, read_placed([node]).positions)
    if stored.picture is not None and _moved_as_a_whole(stored.landmarks.positions, now):
        message = _(
            "{name} and its image have been moved apart; give both the same transform, or press "
            "Undo in CephLandmarks to put the points back on the image."
        )
        raise CephaloError(APART, message.format(name=node.GetName()))
    return replace(stored, landmarks=stored.landmarks.moved_to(now))


def write_tracing(node: Node, tracing: Tracing) -> None:
    tracing = tracing if image_of(node) else replace(tracing, picture=None)
    marks, texts, matrix = tracing.landmarks, definitions(), to_world(node, tracing.picture)
    world = transformed(volumes.FLIP @ matrix, marks.positions)
    with slicer.util.NodeModify(node):
        node.SetFixedNumberOfControlPoints(False)
        for symbol, position, edited in zip(SYMBOLS, world, marks.edited, strict=True):
            if (n := index_of(node, symbol)) is None:
                n = node.AddControlPoint([0.0, 0.0, 0.0], symbol)
                node.SetNthControlPointDescription(n, ": ".join(texts[symbol]))
            if present(position):
                node.SetNthControlPointPositionWorld(n, position.tolist())
            else:
                node.SetNthControlPointPositionMissing(n)
            node.SetNthControlPointSelected(n, not edited)
        node.SetFixedNumberOfControlPoints(True)  # Or Delete would remove the hovered point.
        records.write(node, "Tracing", result.to_record(tracing) | {"to_world": matrix.tolist()})


def index_of(node: Node, symbol: str) -> int | None:
    labels = map(node.GetNthControlPointLabel, range(node.GetNumberOfControlPoints()))
    return next((n for n, label in enumerate(labels) if identify(label) == (symbol, None)), None)


def to_world(node: Node, picture: Picture | None) -> Array:
    """From the space of a list's record to where its image lies now, or last lay."""
    if picture is None:
        return np.array(records.read(node, "Tracing").get("to_world", np.eye(4)))
    image = volumes.pixel_to_world(records.source_of(node))
    return np.asarray(image @ np.linalg.inv(picture.geometry.matrix))


def _moved_as_a_whole(before: Array, now: Array) -> bool:
    """Whether one affine map has moved most of the points; the others may have been dragged."""
    moved = np.linalg.norm(now - before, axis=1) > 1e-3
    most = max(8, present(now).sum() // 2)
    while moved.sum() >= most:
        given = np.column_stack([before[moved], np.ones(moved.sum())])
        fitted = given @ np.linalg.lstsq(given, now[moved], rcond=1e-6)[0]
        misses = np.linalg.norm(fitted - now[moved], axis=1)
        if misses.max() < 2e-3:
            return True
        moved[np.flatnonzero(moved)[misses.argmax()]] = False
    return False


def _world(node: Node, n: int) -> list[float]:
    ras = [0.0, 0.0, 0.0]
    node.GetNthControlPointPositionWorld(n, ras)
    return ras


@lru_cache(maxsize=2)
def _parsed(record: str, node_name: str) -> Tracing:
    """A record stays the same throughout a drag."""
    return result.tracing_of(records.parse(record, node_name), NO_PIXELS)


@lru_cache(maxsize=2)
def _merged(placed: tuple[tuple[Any, ...], ...]) -> Landmarks:
    """Each step of a drag has several readers. The key is all that the answer rests on."""
    lps = transformed(volumes.FLIP, np.reshape([each[2:] for each in placed], (-1, 3)))
    return merge_points((each[0], each[1], point) for each, point in zip(placed, lps, strict=True))
