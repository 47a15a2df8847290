"""This module draws the lines of a tracing between its points, as a model node."""

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from cephalo.core.anatomy import TRACING
from cephalo.core.geometry import transformed
from cephalo.core.shapes import Array, present
from CephCommon.scene import records, volumes
from CephCommon.scene.records import Node

KIND = "vtkMRMLModelNode"
_VIEWS = ("vtkMRMLSliceNodeRed", "vtkMRMLViewNode1")


def draw(point_list: Node, positions: Array) -> None:
    """Draw a list's lines anew. ``positions`` are in the world's LPS."""
    corners, cells = vtk.vtkPoints(), vtk.vtkCellArray()
    pairs = transformed(volumes.FLIP, positions)[np.array(TRACING)]
    for ends in pairs[present(pairs).all(axis=1)].tolist():
        cells.InsertNextCell(2, [corners.InsertNextPoint(*end) for end in ends])
    node = next(iter(records.made_from(point_list, "Lines", KIND)), None) or _add(point_list)
    mesh = node.GetPolyData()
    with slicer.util.NodeModify(node):  # The views hear of it once.
        mesh.SetPoints(corners)
        mesh.SetLines(cells)
        mesh.Modified()


def _add(point_list: Node) -> Node:
    node = records.add(KIND, _("{name} tracing").format(name=point_list.GetName()), point_list)
    records.write(node, "Lines", {})
    node.SetAndObservePolyData(vtk.vtkPolyData())
    node.SetSelectable(False)  # A point dragged in 3D would snap to them.
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetColor(0.3, 0.82, 1.0)
        display.SetLighting(False)
        display.SetVisibility2D(True)
        display.SetSliceDisplayModeToProjection()  # Lines in a slice's plane do not cut it.
        for view in _VIEWS:
            display.AddViewNodeID(view)
    return node
