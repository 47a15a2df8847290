"""Reading and moving points as a test would see them, apart from the product's own code."""

import numpy as np
import slicer
import vtk
from host import user

from cephalo.core.anatomy import INDEX


def position(node, symbol):
    ras = [0.0, 0.0, 0.0]
    node.GetNthControlPointPositionWorld(INDEX[symbol], ras)
    return np.array(ras)


def nudge(node, symbol, by=(0, 4, 0)):
    node.SetNthControlPointPositionWorld(INDEX[symbol], (position(node, symbol) + by).tolist())
    return position(node, symbol)


def sources(panel, node):
    """The state of each point that is not automatic."""
    found = panel.logic.classify(node)["landmarks"]
    return {symbol: e["source"] for symbol, e in found.items() if e["source"] != "automatic"}


def value(panel, node, name):
    return panel.logic.classify(node)["measurements"][name]["value"]


def ijk_to_ras(node):
    matrix = vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(matrix)
    return slicer.util.arrayFromVTKMatrix(matrix)


def add_picture(picture, name, spacing):
    """As Slicer loads a colour picture; slicer-core has no reader for one."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLVectorVolumeNode", name)
    slicer.util.updateVolumeFromArray(node, np.asarray(picture)[None])
    node.SetIJKToRASDirections(-1, 0, 0, 0, -1, 0, 0, 0, 1)
    node.SetSpacing(spacing, spacing, 1)
    node.CreateDefaultDisplayNodes()
    node.AddDefaultStorageNode(name)
    return user.show_volume(node)


def add_transform(degrees, axis, shift):
    motion = vtk.vtkTransform()
    motion.Translate(*shift)
    motion.RotateWXYZ(degrees, *axis)
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(motion.GetMatrix())
    return node, lambda point: np.array(motion.TransformPoint(*point))


def tracing_corners():
    (model,) = [
        n
        for n in slicer.util.getNodesByClass("vtkMRMLModelNode")
        if n.GetName().endswith("landmarks tracing")
    ]
    return slicer.util.arrayFromModelPoints(model)


def touches(corners, point):
    return np.linalg.norm(corners - point, axis=1).min() < 1e-3
