"""This module brings case folders into the scene, and writes them from it."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from cephalo.checks.of_face import other_classifier
from cephalo.core.case import Projection
from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.storage import folder as case_folder
from cephalo.storage.overwriting import case_digest, check_case
from CephCommon.scene import (
    classifying,
    patients,
    placement,
    points,
    records,
    rendering,
    solid,
    tracker,
    tree,
    volumes,
)
from CephCommon.scene.records import Node


def open_case(folder: Path) -> Node:
    """Load and show a case, and return its point list."""
    folder = folder.resolve()
    tracing, image = case_folder.read_case(folder), None
    if (picture := tracing.picture) is not None:
        image = records.add(volumes.KIND, _("{name} radiograph").format(name=folder.name))
        if (record := tracing.projection) is not None:
            rendering.write_projection(image, Projection(picture, record, tracing.file_notes))
        else:
            volumes.write(image, picture.pixels, picture.geometry.matrix)
            volumes.set_window(image, picture.pixels)
    node = points.add_list(folder.name, image)
    tracker.of(node).write(tracing)
    _remember(node, folder)
    patients.show(image, node)
    return node


def save_case(
    nodes: Sequence[Node], folder: Path, classifier: Path | None, overwrite: bool
) -> dict[str, Any]:
    """Write the lists' case into a folder, by the library's rule on what may be replaced."""
    placement.stop()
    folder = folder.resolve()
    case = classifying.classify(nodes, classifier, with_pixels=True)
    seen = case_folder.snapshot(folder)
    if not overwrite:
        for notice in other_classifier(case):
            raise CephaloError(notice.code, notice.message)
        check_case(folder, case, opened_as=records.read(nodes[0], "Folder").get("digest"))
    result = case_folder.write_case(case, folder, seen=seen)
    _remember(nodes[0], folder)
    return result


def close_case(node: Node) -> None:
    """Remove a list and its image, and with them their tracing and heatmaps."""
    image = records.source_of(node)
    is_last = image is not None and points.lists_on(image) == [node]
    tree.remove(node, image if is_last else None)
    tracker.deleted[:] = [each for each in tracker.deleted if each.node is not node]


def folder_of(node: Node | None) -> Path | None:
    return Path(records.read(node, "Folder")["path"]) if records.has(node, "Folder") else None


def has_unsaved_changes(node: Node) -> bool:
    return records.read(node, "Folder").get("points") != _fingerprint(node)


def _remember(node: Node, folder: Path) -> None:
    record = {"path": str(folder), "digest": case_digest(folder), "points": _fingerprint(node)}
    records.write(node, "Folder", record)


def _fingerprint(node: Node) -> str:
    positions: Array = np.nan_to_num(points.read_placed([node]).positions, nan=1e9)
    if (in_3d := solid.list_of(node)) is not None:
        positions = np.vstack([positions, np.nan_to_num(points.positions_of(in_3d), nan=1e9)])
    return hashlib.sha256(np.round(positions * 1e3 + 0.123).astype("<i8").tobytes()).hexdigest()
