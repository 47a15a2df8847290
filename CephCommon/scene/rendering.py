"""This module projects a scan's node to a radiograph's, and takes any landmarks along."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import numpy as np
from slicer.i18n import tr as _

from cephalo import pipeline
from cephalo.core.case import Projection, Tracing
from cephalo.core.shapes import Array
from cephalo.core.view import View
from cephalo.pipeline.corrections import carry, without_corrections
from cephalo.pipeline.linking import without_corrections_3d
from cephalo.storage import result
from CephCommon.scene import files, origins, patients, placement, points, records, tracker, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies
from CephCommon.worker.tasks import Job, Steps

_VIEW_FORMAT = 2


def render(scan: Node, view: View, keep_corrections: bool) -> Steps[Node]:
    """Project a scan, and show its radiograph."""
    image = yield from project(scan, view, keep_corrections)
    patients.show_volume(image)
    return image


def project(scan: Node, view: View, keep_corrections: bool) -> Steps[Node]:
    """Give a scan its radiograph, or bring the one that it has up to date."""
    volumes.require_scan(scan)
    dependencies.require()
    yield from check_files(scan)
    volume, matrix = volumes.read_scan(scan), volumes.index_to_world(scan)
    made_from = origins.describe(scan)
    projection = yield Job(_("Projecting the head"), partial(pipeline.project, volume, view))
    records.require(scan)
    origins.require_frame(scan, made_from)
    placement.stop()
    name = _("{name} DRR").format(name=scan.GetName())
    image = patients.radiograph_of(scan) or records.add(volumes.KIND, name, scan)
    deleted = tracker.deleted_from(image)
    revived = deleted and tracker.restore(deleted)  # For a moment, so that its history goes along.
    # Read first: a list that cannot be read stops this before anything has changed.
    lists = [
        (tracker.of(node), points.read_tracing(node), _carrier(node, projection, matrix))
        for node in points.lists_on(image)
    ]
    if lists and not np.allclose(volumes.pixel_to_world(image), projection.picture.geometry.matrix):
        records.remove(*records.made_from(image, "Heatmaps", volumes.KIND))
    write_projection(image, projection)
    link(image, scan, matrix)
    write_view(scan, view)
    for history, tracing, convert in lists:
        history.translate(tracing, convert)
        if not keep_corrections:
            tracing = points.read_tracing(history.node)
            tracing = replace(tracing, landmarks=without_corrections(tracing.landmarks))
            history.write(without_corrections_3d(tracing))
    records.remove(revived)
    return image


def check_files(scan: Node) -> Steps[None]:
    """Refuse a scan whose files the library would refuse."""
    if (reader := files.reader_for(scan)) is not None:
        reading = yield Job(_("Checking the scan's files"), reader)
        records.require(scan)
        files.take(scan, reading)
    files.require_accepted(scan)


def write_projection(image: Node, projection: Projection) -> None:
    picture = projection.picture
    volumes.write(image, picture.pixels, picture.geometry.matrix)
    volumes.set_window(image, picture.pixels)
    records.write(image, "Projection", result.projection_to_record(projection))


def read_projection(image: Node) -> Projection:
    return result.projection_of(records.read(image, "Projection"), volumes.read_pixels(image))


def link(image: Node, scan: Node, matrix: Array) -> None:
    """Note which scan an image shows, and where that scan lay."""
    image.SetNodeReferenceID(records.SOURCE, scan.GetID())
    size = scan.GetImageData().GetDimensions()
    records.write(image, "Scan", {"matrix": matrix.tolist(), "size": list(size)})
    records.write(image, "Origin", origins.describe(scan))


def scan_matrix(image: Node) -> Array | None:
    """Give where the image's scan lay, or None if that scan is gone or has changed since."""
    scan, record = records.source_of(image), records.read(image, "Scan")
    voxels = scan and scan.GetImageData()
    unchanged = voxels and list(voxels.GetDimensions()) == record.get("size")
    return np.array(record["matrix"]) if unchanged and not origins.has_changed(image) else None


def _carrier(node: Node, projection: Projection, matrix: Array) -> Callable[[Tracing], Tracing]:
    """Give what takes a list's tracings to a new projection, of a scan now at ``matrix``."""
    if (before := scan_matrix(records.source_of(node))) is not None:
        return partial(carry, projection=projection, motion=matrix @ np.linalg.inv(before))
    stored = points.stored_tracing(node)
    motion = points.to_world(node, stored.picture)
    return lambda tracing: replace(carry(tracing, projection, motion), scan_changed=True)


def read_view(node: Node) -> View:
    view = View(**records.parse(records.text_of(node, "View"), node.GetName(), _VIEW_FORMAT))
    return view if records.version_of(node, "View") == _VIEW_FORMAT else view.upgraded()


def write_view(node: Node, view: View) -> None:
    records.write(node, "View", asdict(view), _VIEW_FORMAT)
