"""An image's node to its point list, keeping the corrections that it has."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError
from cephalo.core.images import Radiograph
from cephalo.core.records import Origin
from cephalo.core.shapes import Array
from cephalo.pipeline.corrections import with_corrections, without_unseen
from CephCommon.scene import placement, points, records, rendering, tracker, views, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies, jobs
from CephCommon.worker.tasks import Job, Steps


def detect(
    image: Node, model: Path | None, spacing: float | None, keep_corrections: bool
) -> Steps[Node]:
    """``spacing`` is a film's pixel size in mm: None for ``pixel_size``'s, and 0 for unknown."""
    if records.has(image, "Projection"):
        call = _projection_job(image, model)
    else:
        call = partial(jobs.trace_film, _film(image, spacing), model)
    dependencies.require()
    tracing, heat = yield Job(_("Finding the landmarks"), call)
    records.require(image)
    placement.stop()
    synthetic = records.has(records.source_of(image), "Synthetic")
    origin = Origin(synthetic=synthetic)
    node = points.list_on(image)
    if node is None:
        node = points.add_list((records.source_of(image) or image).GetName(), image)
    else:  # Read only now: the user may have gone on correcting.
        earlier = points.read_tracing(node)
        origin = earlier.origin
        if records.has(image, "Projection") and rendering.scan_matrix(image) is None:
            # Only the scan could show that a tooth is absent, or a point outside its field.
            tracing = without_unseen(tracing, earlier)
        tracing = with_corrections(tracing, earlier) if keep_corrections else tracing
    tracker.of(node).write(replace(tracing, origin=origin))
    _write_heatmaps(image, heat)
    views.show(image, node)
    return node


def pixel_size(image: Node) -> float | None:
    """What a film was last measured with, or else what its node states."""
    if (node := points.list_on(image)) is None:
        return volumes.stated_spacing(image)
    tracing = points.stored_tracing(node)
    return tracing.picture.geometry.spacing if tracing.picture and tracing.landmarks.in_mm else None


def _film(image: Node, spacing: float | None) -> Radiograph:
    pixels = volumes.read_pixels(image)
    across, down = np.linalg.norm(volumes.pixel_to_world(image)[:3, :2], axis=0)
    if abs(across / down - 1) > 1e-3:
        message = _("The pixels of {name} are not square; resample it.")
        raise CephaloError("unsupported", message.format(name=image.GetName()))
    if spacing is not None and not 0 <= spacing < np.inf:
        raise ValueError(f"spacing must be a number of mm, or 0 for unknown, not {spacing}")
    return Radiograph(pixels, pixel_size(image) if spacing is None else spacing or None)


def _projection_job(image: Node, model: Path | None) -> "partial[tuple[Tracing, Array]]":
    projection, matrix = rendering.read_projection(image), rendering.scan_matrix(image)
    scan = None if matrix is None else volumes.read_scan(records.source_of(image), matrix)
    if scan is None and jobs.is_partial(projection):
        message = _(
            "A slab or MIP needs its scan for detection; load the scan and render it again."
        )
        raise CephaloError("unsupported", message)
    return partial(jobs.trace_projection, projection, scan, model)


def _write_heatmaps(image: Node, heat: Array) -> None:
    records.remove(*records.made_from(image, "Heatmaps", volumes.KIND))
    name = _("{name} heatmaps").format(name=image.GetName())
    node = records.add(volumes.KIND, name, image, hidden=True)
    records.write(node, "Heatmaps", {})
    volumes.write(node, np.round(255 * heat).astype(np.uint8), volumes.pixel_to_world(image))
    display = node.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeIron")
    display.SetAutoWindowLevel(False)
    display.SetWindowLevelMinMax(0, 255)
    display.SetThreshold(12, 255)
    display.SetApplyThreshold(True)
