"""The steps in order: from an image or from landmarks to a case."""

from dataclasses import replace
from typing import Any

import numpy as np

from cephalo.classification.classifier import Classifier
from cephalo.classification.normalise import to_sagittal
from cephalo.core.anatomy import SYMBOLS, TEETH, rows
from cephalo.core.case import Case, Landmarks, Picture, Projection, Tracing
from cephalo.core.errors import Notice
from cephalo.core.geometry import ANTERIOR, INFERIOR, Geometry
from cephalo.core.images import Radiograph, Volume
from cephalo.core.shapes import present
from cephalo.core.view import View
from cephalo.detection.detector import Detection, detect
from cephalo.detection.heatmaps import Heatmaps
from cephalo.detection.model import Model
from cephalo.io.landmark_files import LandmarkSet
from cephalo.pipeline.assess import assess
from cephalo.pipeline.in_scan import detect_in_scan
from cephalo.pose.asymmetry import asymmetry_of_points
from cephalo.pose.levels import Levels, estimate_levels

_BACKWARDS = Notice(
    "faces-backwards",
    "The face points to the back of the scan's own patient space, so its orientation is "
    "mislabelled; angles hold, but check the export.",
)


def case_from_scan(volume: Volume, view: View, model: Model, classifier: Classifier) -> Case:
    tracing, _ = trace_projection(project(volume, view), volume, model)
    return case_from_corrections(tracing, classifier)


def case_from_film(film: Radiograph, model: Model, classifier: Classifier) -> Case:
    return case_from_corrections(trace_film(film, model)[0], classifier)


def case_from_landmarks(given: LandmarkSet, classifier: Classifier) -> Case:
    landmarks = Landmarks(
        given.positions,
        detected=np.full_like(given.positions, np.nan),
        sigma=np.full(len(SYMBOLS), np.nan),
        edited=np.zeros(len(SYMBOLS), bool),
        in_patient_space=given.in_patient_space,
        in_mm=given.in_mm,
    )
    notices = []
    if given.unknown_labels:
        labels = ", ".join(given.unknown_labels)
        message = f"These labels were not used: {labels}; rename any that is one of the 29."
        notices.append(Notice("unknown-labels", message))
    spans = {"pair_spans": given.pair_spans.tolist()} if len(given.pair_spans) else {}
    return case_from_corrections(Tracing(landmarks, None, tuple(notices), spans), classifier)


def case_from_corrections(tracing: Tracing, classifier: Classifier) -> Case:
    landmarks, picture = tracing.landmarks, tracing.picture
    positions = landmarks.positions
    if picture is not None:  # A point dragged off the plane counts where its ray meets it.
        positions = picture.geometry.on_plane(picture.geometry.project(positions))
    pair_spans = np.reshape(tracing.provenance.get("pair_spans", []), (-1, 3))
    sagittal = to_sagittal(positions, pair_spans, classifier.reference)
    sigma = np.where(landmarks.edited, np.nan, landmarks.sigma)
    outside = tracing.provenance.get("outside_field", ())
    assessment = assess(sagittal, landmarks.in_mm, classifier, sigma, outside)
    if chin := asymmetry_of_points(positions, pair_spans, assessment.to_scale):
        assessment = replace(assessment, notices=(*assessment.notices, chin))
    provenance = tracing.provenance | {"classifier": classifier.training}
    notices = tracing.input_notices
    if present(positions[rows(TEETH)]).all():  # A person has found what the check did not.
        notices = tuple(notice for notice in notices if notice.code != "teeth-absent")
    return Case(landmarks, picture, notices, provenance, sagittal, assessment)


def project(volume: Volume, view: View, through: Geometry | None = None) -> Projection:
    from cephalo.pipeline import projection  # Loads numba, which a film does not need.

    return projection.project(volume, view, through)


def trace_projection(
    projection: Projection, volume: Volume | None, model: Model
) -> tuple[Tracing, Heatmaps]:
    """With the scan at hand, points outside its field or on absent teeth are left out."""
    picture, geometry = projection.picture, projection.picture.geometry
    if volume is None:
        found, notices = detect(picture.pixels, model), projection.notices
    else:
        known = projection.settings.get("levels")
        levels = Levels(**known) if known else estimate_levels(volume)
        found, of_scan = detect_in_scan(picture, volume, levels, model)
        notices = projection.notices + of_scan
    notices += (_BACKWARDS,) * found.faces_left
    landmarks = _placed(found, geometry, in_patient_space=True, in_mm=True)
    provenance = {"drr": projection.settings} | _record(found, model)
    latest = {notice.code: notice for notice in notices}  # An opened case brings its own along.
    return Tracing(landmarks, picture, tuple(latest.values()), provenance), found.heatmaps


def trace_film(film: Radiograph, model: Model) -> tuple[Tracing, Heatmaps]:
    """A film has no patient space, so it is laid at l = 0 with the face to the front."""
    found = detect(film.pixels, model)
    rows, columns = film.pixels.shape
    right = -ANTERIOR if found.faces_left else ANTERIOR
    geometry = Geometry(np.zeros(3), right, INFERIOR, (columns, rows), film.spacing or 1.0)
    landmarks = _placed(found, geometry, in_patient_space=False, in_mm=film.spacing is not None)
    picture = Picture(film.pixels, geometry)
    return Tracing(landmarks, picture, (), _record(found, model)), found.heatmaps


def _placed(found: Detection, geometry: Geometry, in_patient_space: bool, in_mm: bool) -> Landmarks:
    positions, sigma = geometry.on_plane(found.points), found.sigma * geometry.spacing
    edited = np.zeros(len(SYMBOLS), bool)
    return Landmarks(positions, positions, sigma, edited, in_patient_space, in_mm)


def _record(found: Detection, model: Model) -> dict[str, Any]:
    outside = np.array(SYMBOLS)[found.outside].tolist()
    return {"model": {"name": model.name, "sha256": model.sha256}, "outside_field": outside}
