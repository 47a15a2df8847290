"""This module keeps each patient's nodes together in the Data module's tree."""

import slicer

from CephCommon.scene import records
from CephCommon.scene.records import Node

_POINT_MENU = "RefocusPointCameraAction"
"""All that a right-click on a point offers. Slicer's own menu would delete and rename."""


def group(name: str, nodes: list[Node]) -> None:
    """File the nodes where the first of them lies, which is under a new folder if it lay loose."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    top = tree.GetSceneItemID()
    items = [tree.GetItemByDataNode(node) or tree.CreateItem(top, node) for node in nodes]
    if (home := tree.GetItemParent(items[0])) == top:
        home = tree.CreateFolderItem(top, name)
    for node, item in zip(nodes, items, strict=True):
        if tree.GetItemParent(item) == top:
            tree.SetItemParent(item, home)
        if records.has(node, "Tracing") or records.has(node, "Points3D"):
            tree.SetItemAttribute(item, "allowedViewContextMenuActions", _POINT_MENU)


def remove(*nodes: Node | None) -> None:
    """Remove nodes from the scene, and their folder too if that leaves it empty."""
    tree = slicer.mrmlScene.GetSubjectHierarchyNode()
    items = [tree.GetItemByDataNode(node) for node in nodes if node is not None]
    homes = {tree.GetItemParent(item) for item in items if item} - {tree.GetSceneItemID()}
    records.remove(*nodes)
    for home in homes:
        if tree.GetNumberOfItemChildren(home) == 0:
            tree.RemoveItem(home)
