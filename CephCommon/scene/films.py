"""This module keeps a film's pixel size, which Cephalo and Slicer's own ruler then share."""

from pathlib import Path
from typing import Any

import numpy as np

from cephalo.core.images import Radiograph
from cephalo.io import pictures
from cephalo.io.grids import check_square
from cephalo.pipeline.corrections import with_spacing
from CephCommon.scene import files, points, records, tracker, volumes
from CephCommon.scene.records import Node
from CephCommon.worker import dependencies

_COMMON_DPI = (72, 96, 100, 120, 144, 150, 180, 192, 220, 240, 300, 400, 600)


def read(film: Node, spacing: float | None) -> Radiograph:
    """Read a film's node. ``spacing`` is in mm: None for the film's own, and 0 for unknown."""
    if spacing is not None and not 0 <= spacing < np.inf:
        raise ValueError(f"spacing must be a number of mm, or 0 for unknown, not {spacing}")
    own = pixel_size(film)
    _require_measurable(film)
    size = own if spacing is None else spacing or None
    return Radiograph(volumes.read_pixels(film), size, volumes.file_notes(film))


def pixel_size(film: Node) -> float | None:
    """Give the size that a film was traced with, or else typed, or else stated by its file."""
    if (node := points.list_on(film)) is not None:
        tracing = points.stored_tracing(node)
        known = tracing.picture is not None and tracing.landmarks.in_mm
        return tracing.picture.geometry.spacing if tracing.picture and known else None
    _check_file(film)
    size: float | None = _noted(film).get("pixel_mm", _stated_by_node(film))
    return size


def set_pixel_size(film: Node, size: float | None) -> None:
    """Measure a film at another pixel size, or at none. Its points stay on their pixels."""
    _require_measurable(film)
    if (node := points.list_on(film)) is not None:
        tracker.of(node).write(with_spacing(points.read_tracing(node), size))
    else:
        volumes.set_pixel_size(film, size or 1.0)
    _note(film, size)


def _check_file(film: Node) -> None:
    reader = files.reader_for(film)
    if reader is not None and not dependencies.missing():  # Detection first installs them.
        reading = reader()
        across, down = volumes.pixel_sides(film)
        by_user = film.GetModifiedSinceRead() and _believable(across)
        files.take(film, reading)
        if by_user:
            if np.isclose(across, down):
                _note(film, across)
        elif isinstance(reading.image, Radiograph):
            _note(film, reading.image.spacing)


def _require_measurable(film: Node) -> None:
    files.require_accepted(film)
    if not _noted(film):  # Slicer takes a picture's DPI for its sides, and they may differ.
        across, down = np.linalg.norm(volumes.pixel_to_world(film)[:3, :2], axis=0)
        check_square(Path(film.GetName()), across / down)


def _note(film: Node, size: float | None) -> None:
    records.write(film, "Film", {"pixel_mm": size, "sides": volumes.pixel_sides(film)})


def _noted(film: Node) -> dict[str, Any]:
    """Give the ``Film`` record, unless the node's spacing has been changed since."""
    record = records.read(film, "Film")
    return record if record and np.allclose(record["sides"], volumes.pixel_sides(film)) else {}


def _stated_by_node(film: Node) -> float | None:
    size, storage = volumes.pixel_sides(film)[0], film.GetStorageNode()
    if records.has(film, "Film"):  # The user has changed it since, in the Volumes module.
        return None if size == 1 else size
    is_picture = storage and (storage.GetFileName() or "").lower().endswith(pictures.SUFFIXES)
    return size if _believable(size) and not is_picture else None


def _believable(size: float) -> bool:
    """Readers fall back on 1 mm, and a picture's DPI seldom means the patient's size."""
    return not np.isclose(size, 1) and not np.isclose(25.4 / size, _COMMON_DPI, 5e-4).any()
