"""This module draws a tracing's lines and anatomical outlines, as one model node."""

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
_VIEWS = ("vtkMRMLSliceNodeRed", "vtkMRMLViewNode1")
_LINE_COLOUR, _OUTLINE_COLOUR = (77, 210, 255), (255, 90, 60)


class Drawing:
    """The tracing of one point list. A drag draws anew only the outlines that it moves."""

    def __init__(self, point_list: Node) -> None:
        self._list = point_list
        self._pixels: Array | None = None
        self._outlines: list[outlines.Outline] = []

    def draw(self, positions: Array, in_drag: bool) -> None:
        """Draw the tracing through 29 points, which are in the world's LPS."""
        in_ras = transformed(volumes.FLIP, positions)
        straight, curves = list(tracing_lines(in_ras)), []
        if present(positions).sum() >= 3 and points.is_tracing(self._list):
            spans = points.stored_tracing(self._list).pair_spans
            face = to_sagittal(positions, spans, outlines.average_face())
            self._outlines = outlines.traced(face, self._image(positions), self._outlines)
            curves = [each.points for each in outlines.carried(self._outlines, face, in_ras)]
        if not in_drag:  # The image may change before the next one.
            self._pixels, self._outlines = None, []
        node = next(iter(records.made_from(self._list, "Lines", KIND)), None) or _add(self._list)
        _fill(node, straight, curves)

    def _image(self, positions: Array) -> tuple[Array, Array] | None:
        if (image := points.image_of(self._list)) is None:
            return None
        if self._pixels is None:
            self._pixels = volumes.read_pixels(image)
        to_pixels = np.linalg.inv(volumes.pixel_to_world(image))
        return self._pixels, transformed(to_pixels, positions)[:, :2]


def _fill(node: Node, straight: list[Array], curves: list[Array]) -> None:
    """Replace a model's strokes, and colour the two kinds."""
    strokes = [*straight, *curves]
    starts = np.cumsum([0, *map(len, strokes)], dtype=np.int64)
    corners, cells = vtk.vtkPoints(), vtk.vtkCellArray()
    corners.SetData(numpy_to_vtk(np.vstack([np.empty((0, 3)), *strokes]), deep=True))
    cells.SetData(
        *(numpy_to_vtk(ids, True, vtk.VTK_ID_TYPE) for ids in (starts, np.arange(starts[-1])))
    )
    rgb = np.full((starts[-1], 3), _OUTLINE_COLOUR, np.uint8)
    rgb[: starts[len(straight)]] = _LINE_COLOUR
    colours = numpy_to_vtk(rgb, deep=True)
    colours.SetName("colours")
    mesh, display = node.GetPolyData(), node.GetDisplayNode()
    with slicer.util.NodeModify(node):  # The views hear of it once.
        mesh.SetPoints(corners)
        mesh.SetLines(cells)
        mesh.GetPointData().SetScalars(colours)
        mesh.Modified()
    if not display.GetScalarVisibility():  # It is new, or from a scene of an earlier release.
        display.SetActiveScalar("colours", vtk.vtkAssignAttribute.POINT_DATA)
        display.SetScalarRangeFlag(display.UseDirectMapping)
        display.SetScalarVisibility(True)


def _add(point_list: Node) -> Node:
    node = records.add(KIND, _("{name} tracing").format(name=point_list.GetName()), point_list)
    records.write(node, "Lines", {})
    node.SetAndObservePolyData(vtk.vtkPolyData())
    node.SetSelectable(False)  # A point dragged in 3D would snap to them.
    node.CreateDefaultDisplayNodes()
    display = node.GetDisplayNode()
    with slicer.util.NodeModify(display):
        display.SetLighting(False)
        display.SetVisibility2D(True)
        display.SetSliceDisplayModeToProjection()  # Lines in a slice's plane do not cut it.
        for view in _VIEWS:
            display.AddViewNodeID(view)
    return node
