"""This module holds a loaded volume to what the command makes of the same files.

Slicer guesses where a file is silent or damaged. The library refuses such a file, and its verdict
stays on the node, in the ``File`` record, since a saved scene no longer has the file.
"""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np
import slicer
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from cephalo.core.geometry import affine
from cephalo.core.images import Radiograph, Volume
from cephalo.core.shapes import Array
from CephCommon.scene import records, volumes, warps
from CephCommon.scene.records import Node
from CephCommon.worker import rereading
from CephCommon.worker.rereading import Reading

_LEAST_CORRELATION = 0.99
_COMPARED_PER_AXIS = 40


def reader_for(node: Node) -> Callable[[], Reading] | None:
    """Give the call that reads a node's files, unless it has none or they were checked before."""
    storage = node.GetStorageNode()
    name = storage and storage.GetFullNameFromFileName()
    if records.has(node, "File") or not name or not Path(name).is_file():
        return None
    others = map(storage.GetFullNameFromNthFileName, range(storage.GetNumberOfFileNames()))
    return partial(rereading.read, [*dict.fromkeys(map(Path, [name, *others]))])


def take(node: Node, reading: Reading) -> None:
    """Note the library's verdict on a node, and correct the node where Slicer read otherwise."""
    image, refusal = reading.image, reading.refusal
    if image is not None and not node.GetModifiedSinceRead():
        if not _holds(node, image):
            message = _("{name} is not the image that its file holds now; load it again.")
            raise CephaloError("unreadable", message.format(name=node.GetName()))
        if not warps.is_warped(node):  # Such a transform already corrects Slicer's reading.
            _adopt(node, image)
    elif isinstance(image, Volume) and image.size.tolist() == [
        *node.GetImageData().GetDimensions()
    ]:
        # The user's changes count, but not a guess of Slicer's beside them.
        own = np.array(node.GetSpacing())
        node.SetSpacing(*np.where(own == 1, image.spacing, own))
    record: dict[str, object] = {"refusal": refusal and [refusal.code, refusal.message]}
    if image is not None:
        record["observed"] = asdict(image.notes)
    if isinstance(image, Volume):
        record["series"] = image.series
    records.write(node, "File", record)


def require_accepted(node: Node) -> None:
    """Raise the library's refusal of a node's files. A spacing typed in Volumes lifts its lack."""
    record = records.read(node, "File")
    if not record.get("refusal"):
        return
    code, message = record["refusal"]
    if code != "no-spacing":
        raise CephaloError(code, message)
    if not node.GetModifiedSinceRead() or 1 in node.GetSpacing():
        advice = _(
            "In Slicer, type the true sizes as Image Spacing in the Volumes module. Exactly 1 mm "
            "counts as Slicer's guess; type 1.001 for a true one."
        )
        raise CephaloError(code, f"{message}\n\n{advice}")
    records.write(node, "File", record | {"refusal": None})


def _holds(node: Node, image: Volume | Radiograph) -> bool:
    """Tell whether a node shows this image, on any grey scale and however Slicer arranged it."""
    if isinstance(image, Volume):
        middle = image.voxels[len(image.voxels) // 2]
        slices = slicer.util.arrayFromVolume(node)
        return any(_alike(own, middle) for own in (slices[len(slices) // 2], *slices))
    if not volumes.is_flat(node):
        return False
    own = volumes.read_pixels(node)
    turns = (np.rot90(side, quarters) for side in (own, own.T) for quarters in range(4))
    return any(_alike(turned, image.pixels) for turned in turns)


def _alike(first: Array, second: Array) -> bool:
    if first.shape != second.shape:
        return False
    some = tuple(slice(None, None, size // _COMPARED_PER_AXIS + 1) for size in first.shape)
    ours, theirs = (np.nan_to_num(each[some]).ravel().astype(float) for each in (first, second))
    if np.ptp(ours) == 0 or np.ptp(theirs) == 0:
        return np.array_equal(ours, theirs)
    return bool(abs(np.corrcoef(ours, theirs)[0, 1]) > _LEAST_CORRELATION)


def _adopt(node: Node, image: Volume | Radiograph) -> None:
    own = slicer.util.arrayFromVolume(node)
    if isinstance(image, Volume):
        matrix = volumes.FLIP @ affine(image.axes, image.origin)
        if not np.allclose(matrix, volumes.index_to_parent(node), atol=1e-4):
            node.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(matrix))
        if not np.array_equal(own, image.voxels):
            slicer.util.updateVolumeFromArray(node, image.voxels)
    elif own.ndim == 3 and not np.array_equal(own.squeeze(), image.pixels):
        slicer.util.updateVolumeFromArray(node, image.pixels[None])
    elif not _alike(volumes.read_pixels(node), image.pixels):  # A camera's photo, held sideways.
        coloured = np.repeat(image.pixels[None, ..., None], own.shape[-1], axis=-1)
        slicer.util.updateVolumeFromArray(node, coloured.astype(own.dtype))
