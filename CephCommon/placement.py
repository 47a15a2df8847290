"""Place one point of a list anew, with the next click in a view."""

import slicer

from CephCommon import points, records, tracker
from CephCommon.records import Node


def start(node: Node, symbol: str) -> None:
    """If the user leaves place mode without a click, the point goes back to where it was."""
    stop()
    history, n = tracker.of(node), points.index_of(node, symbol)
    if n is None:  # The list was unlocked, and the point deleted.
        history.revert()
        n = points.index_of(node, symbol)
    history.hold()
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
        if (
            not records.in_scene(node)
            or not points.is_tracing(node)
            or node.GetNthControlPointPositionStatus(n) == node.PositionDefined
        ):
            history.release()
        else:
            history.revert()

    tag = interaction.AddObserver(interaction.InteractionModeChangedEvent, finish)


def stop() -> None:
    """Leave place mode, so that a point on its way is not taken for a missing one."""
    if _interaction().GetCurrentInteractionMode() == _interaction().Place:
        _interaction().SwitchToViewTransformMode()


def _interaction() -> Node:
    return slicer.app.applicationLogic().GetInteractionNode()
