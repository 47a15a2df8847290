"""This module lets the next click in a view place one point of a list anew."""

from functools import cache

import slicer

from CephCommon.scene import points, records, tracker
from CephCommon.scene.records import Node


def start(node: Node, symbol: str) -> None:
    """Await the click. If the user leaves place mode without one, the point stays where it was."""
    stop()
    history, n = tracker.of(node), points.index_of(node, symbol)
    if n is None:  # The list was unlocked, and the point deleted.
        history.revert()
        n = points.index_of(node, symbol)
    assert n is not None
    start_at(node, node, n)


def start_at(node: Node, target: Node, n: int) -> None:
    """Await the click for a control point of a tracing's list, or of its list in 3D."""
    history = tracker.of(node)
    history.hold()
    records.write(node, "Placing", {})
    target.UnsetNthControlPointPosition(n)
    target.SetControlPointPlacementStartIndex(n)
    await_clicks(target)
    interaction = _interaction()

    def finish(*event: object) -> None:
        if interaction.GetCurrentInteractionMode() == interaction.Place:
            return
        interaction.RemoveObserver(tag)
        records.erase(node, "Placing")
        placed = target.GetNthControlPointPositionStatus(n) == target.PositionDefined
        if placed or not records.in_scene(node):
            history.release()
        else:
            history.revert()
            history.release()

    tag = interaction.AddObserver(interaction.InteractionModeChangedEvent, finish)


def await_clicks(node: Node) -> None:
    """Put Slicer in place mode for one markups node."""
    selection = slicer.app.applicationLogic().GetSelectionNode()
    selection.SetReferenceActivePlaceNodeClassName(node.GetClassName())
    selection.SetActivePlaceNodeID(node.GetID())
    _interaction().SetPlaceModePersistence(False)
    _interaction().SetCurrentInteractionMode(_interaction().Place)


def is_under_way() -> bool:
    return bool(_interaction().GetCurrentInteractionMode() == _interaction().Place)


def stop() -> None:
    """Leave place mode, so that a point on its way is not taken for a missing one."""
    if is_under_way():
        _interaction().SwitchToViewTransformMode()


@cache
def _interaction() -> Node:
    """This node is held for good: VTK crashes if Python collects a wrapper that has an observer."""
    return slicer.app.applicationLogic().GetInteractionNode()
