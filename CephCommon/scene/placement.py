"""Place one point of a list anew, with the next click in a view."""

from functools import cache

import slicer

from CephCommon.scene import points, records, tracker
from CephCommon.scene.records import Node


def start(node: Node, symbol: str) -> None:
    """If the user leaves place mode without a click, the point goes back to where it was."""
    stop()
    history, n = tracker.of(node), points.index_of(node, symbol)
    if n is None:  # The list was unlocked, and the point deleted.
        history.revert()
        n = points.index_of(node, symbol)
    history.hold()
    records.write(node, "Placing", {})
    node.UnsetNthControlPointPosition(n)
    node.SetControlPointPlacementStartIndex(n)
    selection = slicer.app.applicationLogic().GetSelectionNode()
    selection.SetReferenceActivePlaceNodeClassName(points.KIND)
    selection.SetActivePlaceNodeID(node.GetID())
    interaction = _interaction()
    interaction.SetPlaceModePersistence(False)
    interaction.SetCurrentInteractionMode(interaction.Place)

    def finish(*event: object) -> None:
        if interaction.GetCurrentInteractionMode() == interaction.Place:
            return
        interaction.RemoveObserver(tag)
        records.erase(node, "Placing")
        placed = node.GetNthControlPointPositionStatus(n) == node.PositionDefined
        if placed or not records.in_scene(node):
            history.release()
        else:
            history.revert()

    tag = interaction.AddObserver(interaction.InteractionModeChangedEvent, finish)


def stop() -> None:
    """Leave place mode, so that a point on its way is not taken for a missing one."""
    if _interaction().GetCurrentInteractionMode() == _interaction().Place:
        _interaction().SwitchToViewTransformMode()


@cache
def _interaction() -> Node:
    """Held for good: VTK crashes if Python collects a wrapper that has an observer."""
    return slicer.app.applicationLogic().GetInteractionNode()
