"""This module draws a tracing's lines and its anatomical outlines, as two model nodes."""

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _
from vtk.util.numpy_support import numpy_to_vtk

from cephalo.classification.normalise import to_sagittal
from cephalo.core.geometry import transformed
from cephalo.core.shapes import Array, present
from cephalo.reporting import outlines
from cephalo.reporting.overlay import tracing_lines
from CephCommon.scene import points, records, volumes
from CephCommon.scene.records import Node

KIND = "vtkMRMLModelNode"
_LINE_COLOUR, _OUTLINE_COLOUR = (0.3, 0.82, 1.0), (1.0, 0.35, 0.24)


class Drawing:
    """This object draws the tracing of one point list."""

    def __init__(self, point_list: Node) -> None:
        self._list = point_list
        self._drawn = b""

    def draw(self, positions: Array, in_drag: bool) -> None:
        """Draw the tracing through 29 points, which are in the world's LPS.

        The outlines go during a drag: they would hide the very edge that the user aims at.
        """
        if in_drag and positions.tobytes() == self._drawn:  # Slicer tells of each move twice.
            return
        self._drawn = positions.tobytes()
        in_ras = transformed(volumes.FLIP, positions)
        _fill(self._model(of_outlines=False), list(tracing_lines(in_ras)))
        model = self._model(of_outlines=True)
        if not in_drag:
            _fill(model, self._outlines(positions))
        elif model.GetPolyData().GetNumberOfPoints():
            _fill(model, [])

    def _outlines(self, positions: Array) -> list[Array]:
        """Fit the outlines to the points, and give each as a row of points in RAS."""
        if present(positions).sum() < 3 or not points.is_tracing(self._list):
            return []
        spans = points.stored_tracing(self._list).pair_spans
        face = to_sagittal(positions, spans, outlines.average_face())
        fitted = outlines.traced(face, self._image(positions))
        in_ras = transformed(volumes.FLIP, positions)
        return [each.points for each in outlines.carried(fitted, face, in_ras)]

    def _model(self, of_outlines: bool) -> Node:
        for node in records.made_from(self._list, "Lines", KIND):
            if records.read(node, "Lines").get("outlines", False) == of_outlines:
                return node
        return _add(self._list, of_outlines)

    def _image(self, positions: Array) -> tuple[Array, Array] | None:
        if (image := points.image_of(self._list)) is None:
            return None
        to_pixels = np.linalg.inv(volumes.pixel_to_world(image))
        return volumes.read_pixels(image), transformed(to_pixels, positions)[:, :2]


def _fill(node: Node, strokes: list[Array]) -> None:
    """Replace a model's strokes, each of which is a row of points in RAS."""
    corners, cells = vtk.vtkPoints(), vtk.vtkCellArray()
    corners.SetData(numpy_to_vtk(np.vstack([np.empty((0, 3)), *strokes]), deep=True))
    starts = np.cumsum([0, *map(len, strokes)], dtype=np.int64)
    indices = np.arange(starts[-1], dtype=np.int64)
    cells.SetData(numpy_to_vtk(starts, deep=True), numpy_to_vtk(indices, deep=True))
    mesh = node.GetPolyData()
    with slicer.util.NodeModify(node):  # The views hear of it once.
        mesh.SetPoints(corners)
        mesh.SetLines(cells)
        mesh.Modified()


def _add(point_list: Node, of_outlines: bool) -> Node:
    name = _("{name} outlines (fitted)") if of_outlines else _("{name} tracing")
    node = records.add(KIND, name.format(name=point_list.GetName()), point_list)
    records.write(node, "Lines", {"outlines": of_outlines})
    node.SetAndObservePolyData(vtk.vtkPolyData())
    node.SetSelectable(False)  # A point dragged in 3D would snap to them.
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetColor(_OUTLINE_COLOUR if of_outlines else _LINE_COLOUR)
        display.SetLighting(False)
        display.SetVisibility2D(True)
        display.SetSliceDisplayModeToProjection()  # Lines in a slice's plane do not cut it.
        for view in points.VIEWS:
            display.AddViewNodeID(view)
    return node
