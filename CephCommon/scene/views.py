"""What the red slice view shows. Only MRML is touched, so this also works with no window."""

import numpy as np
import slicer

from cephalo.core.geometry import affine, transformed, unit
from cephalo.core.shapes import Array
from CephCommon.scene import lines, points, records, state, volumes
from CephCommon.scene.records import Node

_HEAT_OPACITY = 0.5


def show(image: Node | None, point_list: Node | None) -> None:
    """Make these the current image and list, and face the red view to the image."""
    with slicer.util.NodeModify(state.node()):
        state.choose("Image", image)
        if point_list is not state.chosen("Points"):
            state.choose("MorePoints")
        state.choose("Points", point_list)
    for other in records.all_with("Tracing", points.KIND):
        for node in (other, *records.made_from(other, "Lines", lines.KIND)):
            node.SetDisplayVisibility(other is point_list)
    view, layers = _red("vtkMRMLSliceNode"), _red("vtkMRMLSliceCompositeNode")
    if image is None or view is None or layers is None or not volumes.is_flat(image):
        return
    new = not is_shown(image)
    layers.SetBackgroundVolumeID(image.GetID())
    layers.SetLabelVolumeID(None)
    show_heatmaps(image)
    manager = slicer.app.layoutManager()
    if manager is not None and not view.IsViewVisibleInLayout():
        manager.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
    _face(view, image, point_list)
    if manager is not None and new:
        manager.resetThreeDViews()


def redraw() -> None:
    """A loaded scene's tracing is projected only once its view changes."""
    if (view := _red("vtkMRMLSliceNode")) is not None:
        view.Modified()


def is_shown(image: Node) -> bool:
    layers = _red("vtkMRMLSliceCompositeNode")
    return layers is not None and layers.GetBackgroundVolumeID() == image.GetID()


def show_scan(scan: Node) -> None:
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetActiveVolumeID(scan.GetID())
    logic.PropagateVolumeSelection()


def show_heatmaps(image: Node) -> None:
    if (layers := _red("vtkMRMLSliceCompositeNode")) is not None:
        maps = records.made_from(image, "Heatmaps", volumes.KIND)
        layers.SetForegroundVolumeID(maps[0].GetID() if maps and state.get("heatmaps") else None)
        layers.SetForegroundOpacity(_HEAT_OPACITY)


def centre_on(point_list: Node, symbol: str) -> None:
    """Light a point up, and bring it to the middle of the view."""
    n = points.index_of(point_list, symbol)
    if n is None or point_list.GetNthControlPointPositionStatus(n) != point_list.PositionDefined:
        return
    point_list.GetDisplayNode().SetActiveControlPoint(n)
    if (view := _red("vtkMRMLSliceNode")) is not None:
        ras = [0.0, 0.0, 0.0]
        point_list.GetNthControlPointPositionWorld(n, ras)
        view.SetSliceOrigin(0, 0, 0)
        view.JumpSliceByCentering(*ras)


def _face(view: Node, image: Node, point_list: Node | None) -> None:
    """The image upright and unmirrored; the face fills the view once it has landmarks."""
    matrix = volumes.pixel_to_world(image)
    size = [n for n in image.GetImageData().GetDimensions() if n > 1]
    box: Array = np.array([[0, 0], size]) - 0.5
    if point_list is not None:
        found = transformed(np.linalg.inv(matrix), points.read_placed([point_list]).positions)
        if np.isfinite(found[:, 0]).sum() > 3:
            low, high = np.nanmin(found[:, :2], axis=0), np.nanmax(found[:, :2], axis=0)
            box = np.array([low, high]) + 0.2 * np.outer([-1, 1], high - low)
    right, down, away = unit(matrix[:3, :3].T)
    centre = transformed(matrix, np.append(box.mean(axis=0), 0))
    to_ras = volumes.FLIP @ affine(np.column_stack([right, -down, -away]), centre)
    extent = (box[1] - box[0]) * np.linalg.norm(matrix[:3, :2], axis=0)
    screen = np.array(view.GetDimensions()[:2])
    with slicer.util.NodeModify(view):
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), to_ras)
        view.SetSliceOrigin(0, 0, 0)
        view.SetFieldOfView(*(screen * (extent / screen).max()), view.GetFieldOfView()[2])
        view.SetSliceVisible(True)
        view.UpdateMatrices()


def _red(kind: str) -> Node | None:
    return slicer.mrmlScene.GetSingletonNode("Red", kind)
