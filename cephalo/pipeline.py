"""The steps in order: from an image or from landmarks to a case."""

from dataclasses import replace
from typing import Any

import numpy as np

from cephalo.anatomy import SYMBOLS
from cephalo.case.model import Case, Landmarks, Picture, Projection, Tracing
from cephalo.classification.assess import assess
from cephalo.classification.classifier import Classifier
from cephalo.classification.normalise import to_sagittal
from cephalo.detection.detector import Detection, detect
from cephalo.detection.heatmaps import Heatmaps
from cephalo.detection.model import Model
from cephalo.detection.teeth import absent_teeth
from cephalo.drr.view import View
from cephalo.errors import Notice
from cephalo.geometry import ANTERIOR, INFERIOR, Geometry
from cephalo.images import Radiograph, Volume
from cephalo.pose.head import find_pose
from cephalo.pose.levels import Levels, estimate_levels
from cephalo.reading.landmark_files import LandmarkSet
from cephalo.shapes import Array

_BACKWARDS = Notice(
    "faces-backwards",
    "The face points to the back of the scan's own patient space, so its orientation is "
    "mislabelled; angles hold, but check the export.",
)
_TOOTHLESS = Notice(
    "teeth-absent",
    "The scan shows no teeth where some belong, so their landmarks are missing; check A and B, "
    "which recede without teeth.",
)


def case_from_scan(volume: Volume, preset: str, model: Model, classifier: Classifier) -> Case:
    tracing, _ = trace_projection(project(volume, View.of(preset)), volume, model)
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
    assessment = assess(sagittal, landmarks.in_mm, classifier)
    provenance = tracing.provenance | {"classifier": classifier.training}
    return Case(landmarks, picture, tracing.input_notices, provenance, sagittal, assessment)


def project(volume: Volume, view: View) -> Projection:
    from cephalo.drr.presets import render  # Loads numba, which a film does not need.

    drr = render(volume, view)
    midplane = drr.midplane or find_pose(volume, estimate_levels(volume)).midplane
    picture = Picture(drr.radiograph.pixels, drr.geometry, midplane)
    return Projection(picture, drr.notices, drr.settings)


def trace_projection(
    projection: Projection, volume: Volume | None, model: Model
) -> tuple[Tracing, Heatmaps]:
    """With the scan at hand, points outside its field or on absent teeth are left out."""
    picture, geometry = projection.picture, projection.picture.geometry

    def in_patient(pixels: Array) -> Array:
        return picture.in_patient(geometry.on_plane(pixels))

    in_field = None if volume is None else lambda at: volume.contains(in_patient(at))
    found = detect(picture.pixels, model, in_field)
    notices = projection.notices + (_BACKWARDS,) * found.faces_left
    if volume is not None:
        known = projection.settings.get("levels")
        levels = Levels(**known) if known else estimate_levels(volume)
        left = picture.midplane.normal if picture.midplane else geometry.beam
        toothless = absent_teeth(volume, levels, in_patient(found.points), left)
        keep = np.where(toothless, np.nan, 1)
        found = replace(found, points=found.points * keep[:, None], sigma=found.sigma * keep)
        notices += (_TOOTHLESS,) * bool(toothless.any())
    landmarks = _placed(found, geometry, in_patient_space=True, in_mm=True)
    provenance = {"drr": projection.settings} | _model_record(model)
    return Tracing(landmarks, picture, notices, provenance), found.heatmaps


def trace_film(film: Radiograph, model: Model) -> tuple[Tracing, Heatmaps]:
    """A film has no patient space, so it is laid at l = 0 with the face to the front."""
    found = detect(film.pixels, model)
    rows, columns = film.pixels.shape
    right = -ANTERIOR if found.faces_left else ANTERIOR
    geometry = Geometry(np.zeros(3), right, INFERIOR, (columns, rows), film.spacing or 1.0)
    landmarks = _placed(found, geometry, in_patient_space=False, in_mm=film.spacing is not None)
    picture = Picture(film.pixels, geometry)
    return Tracing(landmarks, picture, (), _model_record(model)), found.heatmaps


def _placed(found: Detection, geometry: Geometry, in_patient_space: bool, in_mm: bool) -> Landmarks:
    positions, sigma = geometry.on_plane(found.points), found.sigma * geometry.spacing
    edited = np.zeros(len(SYMBOLS), bool)
    return Landmarks(positions, positions, sigma, edited, in_patient_space, in_mm)


def _model_record(model: Model) -> dict[str, Any]:
    return {"model": {"name": model.name, "sha256": model.sha256}}
