"""What becomes of a person's corrections when landmarks are reset, found again or re-projected."""

from dataclasses import replace

import numpy as np

from cephalo.core.case import Landmarks, Projection, Tracing
from cephalo.core.errors import Notice
from cephalo.core.geometry import Plane, transformed
from cephalo.core.shapes import Array, present

_OF_PROJECTION = ("not-hounsfield", "oblique-view", "not-levelled")
ADRIFT = Notice(
    "scan-changed",
    "The scan was cropped or resampled after these points were placed, so they may not have "
    "followed it; detect again, without keeping corrections that are off their anatomy.",
)


def reset(landmarks: Landmarks, row: int) -> Landmarks:
    positions, edited = landmarks.positions.copy(), landmarks.edited.copy()
    positions[row], edited[row] = landmarks.detected[row], False
    return replace(landmarks, positions=positions, edited=edited)


def without_corrections(landmarks: Landmarks) -> Landmarks:
    return replace(landmarks, positions=landmarks.detected, edited=np.zeros_like(landmarks.edited))


def without_unseen(new: Tracing, old: Tracing) -> Tracing:
    """A new detection, less the points that the old one left out, and with its reasons."""
    marks = new.landmarks
    keep = np.where(present(old.landmarks.detected) | old.landmarks.edited, 1, np.nan)
    positions = marks.positions * keep[:, None]
    marks = replace(marks, positions=positions, detected=positions, sigma=marks.sigma * keep)
    codes = {ADRIFT.code, *(notice.code for notice in new.input_notices)}
    notices = new.input_notices + tuple(n for n in old.input_notices if n.code not in codes)
    outside = {*new.provenance["outside_field"], *old.provenance.get("outside_field", ())}
    return Tracing(marks, new.picture, notices, new.provenance | {"outside_field": sorted(outside)})


def with_corrections(new: Tracing, old: Tracing) -> Tracing:
    """Of two tracings of one image, the new one with the old one's edits, pixel for pixel."""
    assert new.picture is not None and old.picture is not None
    theirs = new.picture.geometry.on_plane(old.picture.geometry.project(old.landmarks.positions))
    edited = old.landmarks.edited
    positions = np.where(edited[:, None], theirs, new.landmarks.positions)
    marks = replace(new.landmarks, positions=positions, edited=edited)
    adrift = (ADRIFT,) if ADRIFT in old.input_notices and edited.any() else ()
    return replace(new, landmarks=marks, input_notices=new.input_notices + adrift)


def with_spacing(film: Tracing, spacing: float | None) -> Tracing:
    """A film's tracing at another pixel size, or at none."""
    assert film.picture is not None
    geometry, marks = replace(film.picture.geometry, spacing=spacing or 1.0), film.landmarks
    scale = geometry.spacing / film.picture.geometry.spacing  # A film's centre is the origin.
    scaled = {name: scale * getattr(marks, name) for name in ("positions", "detected", "sigma")}
    marks = replace(marks, in_mm=spacing is not None, **scaled)
    return replace(film, landmarks=marks, picture=replace(film.picture, geometry=geometry))


def carry(old: Tracing, projection: Projection, motion: Array) -> Tracing:
    """A tracing moved to another projection of its scan, which ``motion`` (4 x 4) has displaced.

    Points take their depth from the head's fitted plane, which is the same in every pose. Taken
    from each image's own plane, they would draw together with every change.
    """
    assert old.picture is not None
    before, after = old.picture, projection.picture.geometry
    if fitted := old.provenance["drr"].get("fitted_plane"):
        before = replace(
            before, midplane=Plane(*map(np.array, (fitted["point"], fitted["normal"])))
        )
    places = before.in_patient(np.array([old.landmarks.positions, old.landmarks.detected]))
    positions, detected = after.on_plane(after.project(transformed(motion, places)))
    notices = tuple(notice for notice in old.input_notices if notice.code not in _OF_PROJECTION)
    return Tracing(
        replace(old.landmarks, positions=positions, detected=detected),
        projection.picture,
        projection.notices + notices,
        old.provenance | {"drr": projection.settings},
    )
