"""This module finds the landmarks on an image's node, and keeps the corrections that it has."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from slicer.i18n import tr as _

from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError
from cephalo.core.records import Origin
from cephalo.core.shapes import Array
from cephalo.core.threads import without_algebra_threads
from cephalo.pipeline.corrections import with_corrections, without_unseen
from CephCommon.scene import (
    films,
    origins,
    patients,
    placement,
    points,
    records,
    rendering,
    tracker,
    volumes,
)
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies, jobs
from CephCommon.worker.tasks import Job, Steps


def detect(
    image: Node, model: Path | None, spacing: float | None, keep_corrections: bool
) -> Steps[Node]:
    """Give an image its point list. ``spacing`` is for a film, as ``films.read`` takes it."""
    volumes.require_image(image)
    dependencies.require()
    if records.has(image, "Projection"):
        call = _projection_job(image, model)
    else:
        call = partial(jobs.trace_film, films.read(image, spacing), model)
    made_from = origins.describe(image)
    tracing, heat = yield Job(_("Finding the landmarks"), call)
    records.require(image)
    origins.require_frame(image, made_from)
    placement.stop()
    synthetic = records.has(records.source_of(image), "Synthetic")
    origin = Origin(synthetic=synthetic)
    node = points.list_on(image)
    if node is None and (deleted := tracker.deleted_from(image)):
        node = tracker.restore(deleted)  # The new points replace it, and Undo goes back to it.
    elif node is None:
        node = points.add_list((records.source_of(image) or image).GetName(), image)
    else:  # Read only now: the user may have gone on correcting.
        earlier = points.read_tracing(node)
        origin = earlier.origin
        if records.has(image, "Projection") and rendering.scan_matrix(image) is None:
            # Only the scan could show that a tooth is absent, or a point outside its field.
            tracing = without_unseen(tracing, earlier)
        corrected = with_corrections(tracing, earlier)
        only_own = replace(tracing, landmarks=tracing.landmarks.with_own(corrected.landmarks.own))
        tracing = corrected if keep_corrections else only_own
    tracker.of(node).write(replace(tracing, origin=origin))
    if volumes.is_film(image):
        records.write(node, "Origin", made_from)
    _write_heatmaps(image, heat)
    with without_algebra_threads():  # They would spin on while the views render.
        patients.show(image, node)
    return node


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
