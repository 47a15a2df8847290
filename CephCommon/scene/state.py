"""This module holds the user's choices, which the three modules share and the scene saves."""

from pathlib import Path
from typing import Any

import slicer

from CephCommon.scene import records
from CephCommon.scene.records import Node

_KIND, _TAG = "vtkMRMLScriptedModuleNode", "Cephalo"


def node() -> Node:
    scene = slicer.mrmlScene
    if (found := scene.GetSingletonNode(_TAG, _KIND)) is None:
        new = slicer.vtkMRMLScriptedModuleNode()
        new.SetSingletonTag(_TAG)
        new.SetName(_TAG)
        found = scene.AddNode(new)
    return found


def get(key: str, default: Any = None) -> Any:
    return records.read(node(), "Settings").get(key, default)


def put(**values: Any) -> None:
    records.write(node(), "Settings", records.read(node(), "Settings") | values)


def path(key: str) -> Path | None:
    return Path(text) if (text := get(key)) else None


def chosen(role: str) -> Node | None:
    """Give the current patient's node of a role: Scan, Image or Points."""
    return node().GetNodeReference(role)


def all_chosen(role: str) -> list[Node]:
    count = node().GetNumberOfNodeReferences(role)
    return [found for n in range(count) if (found := node().GetNthNodeReference(role, n))]


def choose(role: str, *nodes: Node | None) -> None:
    wanted = [each for each in nodes if each is not None]
    if wanted != all_chosen(role):
        with slicer.util.NodeModify(node()) as own:
            own.RemoveNodeReferenceIDs(role)
            for each in wanted:
                own.AddNodeReferenceID(role, each.GetID())
            own.Modified()
