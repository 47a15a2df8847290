"""Volume nodes to and from scans and radiographs. Nodes are RAS; all else here is LPS."""

from functools import lru_cache

import numpy as np
import slicer
import vtk
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from cephalo.core.geometry import affine
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.io import pictures
from cephalo.io.values import finite
from CephCommon.scene import records
from CephCommon.scene.records import Node

KIND = "vtkMRMLScalarVolumeNode"
FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])
"""From RAS to LPS, and back."""
_DPI = (72, 96, 100, 120, 144, 150, 180, 192, 220, 240, 300, 400, 600)


def is_flat(node: Node) -> bool:
    return node.GetImageData() is not None and min(node.GetImageData().GetDimensions()) == 1


def is_scan(node: Node) -> bool:
    plain = node.GetClassName() == KIND and not node.GetHideFromEditors()
    return plain and node.GetImageData() is not None and not is_flat(node)


def index_to_world(node: Node) -> Array:
    """From voxel indices to LPS, through any parent transforms."""
    own, parent = vtk.vtkMatrix4x4(), vtk.vtkMatrix4x4()
    node.GetIJKToRASMatrix(own)
    transform = node.GetParentTransformNode()
    if transform is not None and not transform.GetMatrixTransformToWorld(parent):
        message = _("{name} is under a warping transform; harden or remove that transform.")
        raise CephaloError("unsupported", message.format(name=node.GetName()))
    to_array = slicer.util.arrayFromVTKMatrix
    return np.asarray(FLIP @ to_array(parent) @ to_array(own))


def pixel_to_world(node: Node) -> Array:
    """For a flat volume: from (column, row, pixels of depth) to LPS."""
    sizes = node.GetImageData().GetDimensions()
    return _flat_to_world(index_to_world(node).tobytes(), sizes).copy()


@lru_cache(maxsize=1)
def _flat_to_world(from_indices: bytes, sizes: tuple[int, ...]) -> Array:
    """Each step of a drag asks."""
    matrix, thin = np.frombuffer(from_indices).reshape(4, 4), 2 - int(np.argmin(sizes[::-1]))
    across, down = np.delete(matrix[:3, :3], thin, axis=1).T
    depth = np.cross(across, down) / np.linalg.norm(down)
    return affine(np.column_stack([across, down, depth]), matrix[:3, 3])


def read_scan(node: Node | None, matrix: Array | None = None) -> Volume:
    """``matrix`` places it otherwise than where it lies now."""
    if node is None or node.GetImageData() is None:
        raise CephaloError("unsupported", _("No scan is chosen; load a CBCT and choose it."))
    if is_flat(node) or node.GetImageData().GetNumberOfScalarComponents() != 1:
        message = _("{name} is no grey 3D scan; choose a CBCT, or give a film to CephLandmarks.")
        raise CephaloError("unsupported", message.format(name=node.GetName()))
    matrix = index_to_world(node) if matrix is None else matrix
    return Volume(finite(slicer.util.arrayFromVolume(node)), matrix[:3, 3], matrix[:3, :3])


def read_pixels(node: Node | None) -> Array:
    if node is None or node.GetImageData() is None:
        raise CephaloError("unsupported", _("No image is chosen; render a scan or load a film."))
    if not is_flat(node):
        message = _("{name} is a 3D scan; render it in CephDRR first.")
        raise CephaloError("unsupported", message.format(name=node.GetName()))
    image = node.GetImageData()
    values = slicer.util.arrayFromVolume(node).reshape(*image.GetDimensions()[::-1], -1)
    grey = values[..., :3].mean(axis=-1) if values.shape[-1] >= 3 else values[..., 0]
    thin = 2 - int(np.argmin(grey.shape))
    return finite(grey.squeeze(2 - thin).astype(np.float32))


def stated_spacing(node: Node) -> float | None:
    """A picture's DPI is no pixel size, and exactly 1 mm is what readers fall back on."""
    storage = node.GetStorageNode()
    name = (storage and storage.GetFileName()) or ""
    spacing = float(np.linalg.norm(pixel_to_world(node)[:3, 0]))
    # A saved scene turns a picture into NRRD, after which only the number tells.
    from_dpi = (
        name.lower().endswith(pictures.SUFFIXES) or np.isclose(25.4 / spacing, _DPI, 5e-4).any()
    )
    return None if from_dpi or abs(spacing - 1) < 1e-6 else spacing


def add_scan(volume: Volume, name: str) -> Node:
    node = records.add(KIND, name)
    write(node, volume.voxels, affine(volume.axes, volume.origin))
    return node


def write(node: Node, values: Array, matrix: Array) -> None:
    """Fill a node with a scan's or an image's values, placed in the world by ``matrix``."""
    with slicer.util.NodeModify(node):
        node.SetAndObserveTransformNodeID(None)
        node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(FLIP @ matrix))
        wide = values.dtype.itemsize > 4
        slicer.util.updateVolumeFromArray(node, values.astype(np.float32) if wide else values)
    node.CreateDefaultDisplayNodes()


def set_window(node: Node, pixels: Array) -> None:
    low, high = np.percentile(pixels, [0.2, 99.8])
    node.GetDisplayNode().SetAutoWindowLevel(False)
    node.GetDisplayNode().SetWindowLevelMinMax(low, high)
