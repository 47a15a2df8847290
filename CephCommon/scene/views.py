"""This module points Slicer's views at a radiograph. It touches only MRML, and needs no window."""

import numpy as np
import slicer

from cephalo.core.geometry import affine, transformed, unit
from cephalo.core.shapes import Array, present
from CephCommon.scene import points, records, state, volumes
from CephCommon.scene.records import Node

RADIOGRAPH = "Red"
"""The slice view that shows the radiograph. The others are the scan's."""
_HEAT_OPACITY = 0.5
_MARGIN = 0.14
"""The room about the landmarks, as a share of their extent."""
_CLOSE_UP = 0.3
"""The share of the face's extent that a close-up of one point shows."""
_CAMERA_DISTANCE = 5
"""In extents of the face."""


def slice_node() -> Node | None:
    return slicer.mrmlScene.GetSingletonNode(RADIOGRAPH, "vtkMRMLSliceNode")


def layers() -> Node | None:
    return slicer.mrmlScene.GetSingletonNode(RADIOGRAPH, "vtkMRMLSliceCompositeNode")


def background() -> Node | None:
    """Give the volume that the radiograph's view shows."""
    shown = layers()
    return shown and slicer.mrmlScene.GetNodeByID(shown.GetBackgroundVolumeID() or "")


def show_volumes(image: Node | None, scan: Node | None) -> None:
    """Put a patient's radiograph in its view and their scan in the others, and nobody else's."""
    for each in slicer.util.getNodesByClass("vtkMRMLSliceCompositeNode"):
        is_radiographs = each.GetLayoutName() == RADIOGRAPH
        volume = (image or scan) if is_radiographs else scan
        with slicer.util.NodeModify(each):
            each.SetBackgroundVolumeID(volume and volume.GetID())
            if is_radiographs:
                each.SetLabelVolumeID(None)
                each.SetForegroundVolumeID(None)
    show_heatmaps(image)


def show_scan(scan: Node) -> None:
    """Show a scan in every slice view, as Slicer does with one that it has loaded."""
    logic = slicer.app.applicationLogic()
    logic.GetSelectionNode().SetActiveVolumeID(scan.GetID())
    logic.PropagateVolumeSelection()


def show_heatmaps(image: Node | None) -> None:
    if (shown := layers()) is None:
        return
    maps = records.made_from(image, "Heatmaps", volumes.KIND) if image else []
    if maps and state.get("heatmaps") and points.list_on(image):
        shown.SetForegroundVolumeID(maps[0].GetID())
        shown.SetForegroundOpacity(_HEAT_OPACITY)
    elif records.has(slicer.mrmlScene.GetNodeByID(shown.GetForegroundVolumeID() or ""), "Heatmaps"):
        shown.SetForegroundVolumeID(None)


def face(image: Node, point_list: Node | None) -> None:
    """Show the image upright and unmirrored, also in 3D. Once traced, the face fills the views."""
    centre, extent = _framing(image, point_list)
    _look_at(image, centre, extent)
    _, up, towards = _axes(image).T
    if (camera := camera_of("1")) is not None:
        view = slicer.mrmlScene.GetSingletonNode("1", "vtkMRMLViewNode")
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
        with slicer.util.NodeModify(camera):
            camera.SetFocalPoint(*centre)
            camera.SetPosition(*(centre + _CAMERA_DISTANCE * extent.max() * towards))
            camera.SetViewUp(*up)
            camera.SetParallelScale(extent.max())
        camera.ResetClippingRange()


def zoom_to(point_list: Node, symbol: str) -> None:
    """Fill the radiograph's view with the surroundings of one point."""
    image, position = points.image_of(point_list), points.position_of(point_list, symbol)
    if image is not None and position is not None:
        _look_at(image, position, _CLOSE_UP * _framing(image, point_list)[1])


def stay_on(image: Node, point_list: Node | None) -> None:
    """Bring the view back if it has left the image's plane, where there is nothing to see."""
    view = slice_node()
    if view is None:
        return
    now, axes = slicer.util.arrayFromVTKMatrix(view.GetSliceToRAS()), _axes(image)
    centre, normal = _framing(image, point_list)[0], axes[:, 2]
    if abs(now[:3, 2] @ normal) < 1 - 1e-9:
        wanted = affine(axes, centre)
    else:
        wanted = affine(now[:3, :3], now[:3, 3] + normal * ((centre - now[:3, 3]) @ normal))
    if not np.allclose(wanted, now, rtol=0, atol=1e-4):
        # The view tells of a change from within UpdateMatrices, and ignores a second call to it.
        for matrix in (view.GetSliceToRAS(), view.GetXYToRAS(), view.GetUVWToRAS()):
            moved = wanted @ np.linalg.inv(now) @ slicer.util.arrayFromVTKMatrix(matrix)
            slicer.util.updateVTKMatrixFromArray(matrix, moved)
        view.Modified()


def camera_of(view_name: str | None) -> Node | None:
    """Find the camera of a 3D view; a slice view has none."""
    cameras = slicer.util.getNodesByClass("vtkMRMLCameraNode")
    return next((each for each in cameras if each.GetLayoutName() == view_name), None)


def _axes(image: Node) -> Array:
    """Give, as columns in RAS, the image's right, its up, and the way to its viewer."""
    right, down, away = unit((volumes.FLIP @ volumes.pixel_to_world(image))[:3, :3].T)
    return np.column_stack([right, -down, -away])


def _framing(image: Node, point_list: Node | None) -> tuple[Array, Array]:
    """Give the centre in RAS, and the width and height, of the face or else of the image."""
    matrix = volumes.pixel_to_world(image)
    size = [count for count in image.GetImageData().GetDimensions() if count > 1]
    low, high = np.zeros(2) - 0.5, np.array(size) - 0.5
    if point_list is not None:
        found = transformed(np.linalg.inv(matrix) @ volumes.FLIP, points.positions_of(point_list))
        if len(found := found[present(found), :2]) > 3:
            margin = _MARGIN * np.ptp(found, axis=0)
            low, high = found.min(axis=0) - margin, found.max(axis=0) + margin
    centre = transformed(volumes.FLIP @ matrix, np.append((low + high) / 2, 0))
    return centre, (high - low) * np.linalg.norm(matrix[:3, :2], axis=0)


def _look_at(image: Node, centre: Array, extent: Array) -> None:
    if (view := slice_node()) is None:
        return
    screen = np.array(view.GetDimensions()[:2])
    with slicer.util.NodeModify(view):
        slicer.util.updateVTKMatrixFromArray(view.GetSliceToRAS(), affine(_axes(image), centre))
        view.SetSliceOrigin(0, 0, 0)
        view.SetFieldOfView(*(screen * (extent / screen).max()), view.GetFieldOfView()[2])
        view.SetSliceVisible(True)
        view.SetSliceResolutionMode(view.SliceResolutionMatchVolumes)  # In 3D it stays whole.
        view.UpdateMatrices()
        view.Modified()  # A loaded scene's lines are projected only once their view changes.
