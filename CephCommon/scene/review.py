"""This module steps through a batch's cases, the doubtful ones first."""

from pathlib import Path

from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from cephalo.storage.folder import is_case
from cephalo.workflows.batch import summary
from CephCommon.scene import cases, state
from CephCommon.scene.records import Node


def open_folder(folder: Path) -> Node:
    """Open a case, or the first of a batch."""
    if is_case(folder):
        return cases.open_case(folder)
    if not (order := summary.review_order(folder) if _is_batch(folder) else []):
        message = _("{folder} holds no result; choose a case folder, or the output of a batch.")
        raise CephaloError("unreadable", message.format(folder=folder))
    node = cases.open_case(order[0])
    # Kept as it is now: corrections change which cases are doubtful.
    state.put(review=[str(case.resolve()) for case in order])
    return node


def position(node: Node | None) -> tuple[int, int] | None:
    """Give a list's index in the batch under review, and the number of cases."""
    order, folder = state.get("review", []), str(cases.folder_of(node))
    return (order.index(folder), len(order)) if folder in order else None


def step(node: Node, by: int) -> Node:
    """Open a neighbouring case. This one leaves the scene, unless it has unsaved changes."""
    place = position(node)
    if place is None or not 0 <= place[0] + by < place[1]:
        return node
    order = state.get("review")
    try:
        opened = cases.open_case(Path(order[place[0] + by]))
    except CephaloError:
        del order[place[0] + by]  # Or it would block the way to the rest.
        state.put(review=order)
        raise
    if not cases.has_unsaved_changes(node):
        cases.close_case(node)
    return opened


def note_saved(folder: Path) -> None:
    """Bring a batch's summary up to date with one of its cases."""
    if _is_batch(batch := folder.resolve().parent):
        summary.refresh(batch)


def _is_batch(folder: Path) -> bool:
    return (folder / "summary.csv").is_file()
