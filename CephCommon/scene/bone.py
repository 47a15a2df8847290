"""This module makes a model of the face's bone, for the 3D view.

A surface is quick to draw on any computer, where a volume rendering needs a graphics card.
"""

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

from cephalo.core.geometry import affine, transformed
from cephalo.core.shapes import Array
from cephalo.lifting.blocks import Scan
from cephalo.lifting.sight import SURFACE_OF_BONE
from CephCommon.scene import records, solid, solid_dragging, volumes
from CephCommon.scene.records import Node

_MARGIN_MM, _STEP_MM = 18.0, 1.4
_COLOUR = (0.92, 0.88, 0.78)


def show(point_list: Node, scan: Node, axes: Array, centre: Array, extent: Array) -> None:
    """Model the bone in a box, whose axes are columns in RAS, unless that is done already."""
    made_from = {"changed": scan.GetImageData().GetMTime()}
    made_from["matrix"] = volumes.index_to_world(scan).round(4).tolist()
    if (node := solid.part_of(point_list, "Bone")) is None:
        node = solid.add_part(point_list, "Bone", _("bone"))
        node.CreateDefaultDisplayNodes()
        node.GetDisplayNode().SetColor(*_COLOUR)
        node.GetDisplayNode().AddViewNodeID(solid.VIEW_3D)
    if records.read(node, "Bone") != made_from:
        node.SetAndObserveTransformNodeID(None)
        node.SetAndObservePolyData(_surface(point_list, scan, axes, centre, extent))
        records.write(node, "Bone", made_from)


def _surface(point_list: Node, scan: Node, axes: Array, centre: Array, extent: Array) -> object:
    volume, levels = volumes.read_scan(scan), solid_dragging.levels_of(point_list)
    origin, directions = transformed(volumes.FLIP, centre), transformed(volumes.FLIP, axes.T)
    half = extent / 2 + _MARGIN_MM
    box = Scan(volume, levels, origin, directions, volume.contains).block(
        np.zeros(3), -half, half, _STEP_MM
    )
    image = vtk.vtkImageData()
    image.SetDimensions(*box.values.shape)
    image.SetSpacing(_STEP_MM, _STEP_MM, _STEP_MM)
    image.SetOrigin(*box.corner)
    image.GetPointData().SetScalars(numpy_to_vtk(box.values.ravel(order="F"), deep=True))
    contour = vtk.vtkFlyingEdges3D()
    contour.SetInputData(image)
    contour.SetValue(0, SURFACE_OF_BONE)
    contour.ComputeScalarsOff()
    to_ras, placed = vtk.vtkTransform(), vtk.vtkTransformPolyDataFilter()
    to_ras.SetMatrix(slicer.util.vtkMatrixFromArray(affine(axes, centre)))
    placed.SetTransform(to_ras)
    placed.SetInputConnection(contour.GetOutputPort())
    placed.Update()
    return placed.GetOutput()
