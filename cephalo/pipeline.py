"""The steps in order: from an image or from landmarks to a case."""

from dataclasses import replace
from typing import Any

import numpy as np

from cephalo.anatomy import SYMBOLS
from cephalo.case.folder import StoredCase
from cephalo.case.model import Case, Landmarks, Picture
from cephalo.classification.assess import assess
from cephalo.classification.classifier import Classifier
from cephalo.classification.normalise import to_sagittal
from cephalo.detection.detector import Detection, detect
from cephalo.detection.model import Model
from cephalo.detection.teeth import absent_teeth
from cephalo.errors import Notice
from cephalo.geometry import ANTERIOR, INFERIOR, Geometry
from cephalo.images import Radiograph, Volume
from cephalo.pose.head import find_pose
from cephalo.pose.levels import estimate_levels
from cephalo.reading.landmark_files import LandmarkSet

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
    from cephalo.drr.presets import render  # Loads numba, which a film does not need.

    drr = render(volume, preset)
    levels = drr.levels or estimate_levels(volume)
    midplane = drr.midplane or find_pose(volume, levels).midplane
    picture = Picture(drr.radiograph.pixels, drr.geometry, midplane)
    found = detect(
        picture.pixels, model, lambda at: volume.contains(drr.geometry.meet(at, midplane))
    )
    landmarks = _placed(found, drr.geometry, in_patient_space=True, in_mm=True)
    toothless = absent_teeth(
        volume, levels, drr.geometry.meet(found.points, midplane), midplane.normal
    )
    keep = np.where(toothless, np.nan, 1)
    positions, sigma = landmarks.positions * keep[:, None], landmarks.sigma * keep
    landmarks = replace(landmarks, positions=positions, sigma=sigma)
    notices = drr.notices + (_BACKWARDS,) * found.faces_left + (_TOOTHLESS,) * bool(toothless.any())
    provenance = {"drr": drr.settings} | _model_record(model)
    return _case(landmarks, picture, classifier, notices, provenance)


def case_from_film(film: Radiograph, model: Model, classifier: Classifier) -> Case:
    """A film has no patient space, so it is laid at l = 0 with the face to the front."""
    found = detect(film.pixels, model)
    rows, columns = film.pixels.shape
    right = -ANTERIOR if found.faces_left else ANTERIOR
    geometry = Geometry(np.zeros(3), right, INFERIOR, (columns, rows), film.spacing or 1.0)
    landmarks = _placed(found, geometry, in_patient_space=False, in_mm=film.spacing is not None)
    return _case(landmarks, Picture(film.pixels, geometry), classifier, (), _model_record(model))


def case_from_landmarks(given: LandmarkSet, classifier: Classifier) -> Case:
    sigma, edited = np.full(len(SYMBOLS), np.nan), np.zeros(len(SYMBOLS), bool)
    landmarks = Landmarks(given.positions, sigma, edited, given.in_patient_space, given.in_mm)
    notices = []
    if given.unknown_labels:
        labels = ", ".join(given.unknown_labels)
        message = f"These labels were not used: {labels}; rename any that is one of the 29."
        notices.append(Notice("unknown-labels", message))
    spans = {"pair_spans": given.pair_spans.tolist()} if len(given.pair_spans) else {}
    return _case(landmarks, None, classifier, tuple(notices), spans)


def case_from_corrections(stored: StoredCase, classifier: Classifier) -> Case:
    return _case(
        stored.landmarks, stored.picture, classifier, stored.input_notices, stored.provenance
    )


def _placed(found: Detection, geometry: Geometry, in_patient_space: bool, in_mm: bool) -> Landmarks:
    positions, sigma = geometry.on_plane(found.points), found.sigma * geometry.spacing
    return Landmarks(positions, sigma, np.zeros(len(SYMBOLS), bool), in_patient_space, in_mm)


def _model_record(model: Model) -> dict[str, Any]:
    return {"model": {"name": model.name, "sha256": model.sha256}}


def _case(
    landmarks: Landmarks,
    picture: Picture | None,
    classifier: Classifier,
    notices: tuple[Notice, ...],
    provenance: dict[str, Any],
) -> Case:
    positions = landmarks.positions
    if picture is not None:  # A point dragged off the plane counts where its ray meets it.
        positions = picture.geometry.on_plane(picture.geometry.project(positions))
    pair_spans = np.reshape(provenance.get("pair_spans", []), (-1, 3))
    sagittal = to_sagittal(positions, pair_spans, classifier.reference)
    assessment = assess(sagittal, landmarks.in_mm, classifier)
    provenance = provenance | {"classifier": classifier.training}
    return Case(landmarks, sagittal, picture, assessment, notices, provenance)
