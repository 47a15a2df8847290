"""What becomes of a person's corrections when landmarks are reset, found again or re-projected."""

from dataclasses import replace

import numpy as np

from cephalo.case.model import Landmarks, Projection, Tracing
from cephalo.geometry import transformed
from cephalo.shapes import Array

_OF_PROJECTION = ("not-hounsfield",)


def reset(landmarks: Landmarks, row: int) -> Landmarks:
    positions, edited = landmarks.positions.copy(), landmarks.edited.copy()
    positions[row], edited[row] = landmarks.detected[row], False
    return replace(landmarks, positions=positions, edited=edited)


def without_corrections(landmarks: Landmarks) -> Landmarks:
    return replace(landmarks, positions=landmarks.detected, edited=np.zeros_like(landmarks.edited))


def with_corrections(new: Tracing, old: Tracing) -> Tracing:
    """Of two tracings of one image, the new one with the old one's edits, pixel for pixel."""
    assert new.picture is not None and old.picture is not None
    theirs = new.picture.geometry.on_plane(old.picture.geometry.project(old.landmarks.positions))
    edited = old.landmarks.edited
    positions = np.where(edited[:, None], theirs, new.landmarks.positions)
    return replace(new, landmarks=replace(new.landmarks, positions=positions, edited=edited))


def carry(
    old: Tracing, anchors: Array | None, projection: Projection, motion: Array
) -> tuple[Tracing, Array]:
    """A tracing moved to another projection of its scan, which ``motion`` (4 x 4) has displaced.

    Also returns the points' places in the head, to be given back as ``anchors``: projecting from
    one plane to the next, and back again, would draw the points together.
    """
    assert old.picture is not None
    before, after = old.picture.geometry, projection.picture.geometry
    points = np.array([old.landmarks.positions, old.landmarks.detected])
    places = old.picture.in_patient(points)
    if anchors is not None:
        for known in anchors:  # A point that was reset takes its detected twin's place.
            unmoved = np.linalg.norm(before.project(known) - before.project(points), axis=-1) < 0.01
            places = np.where(unmoved[..., None], known, places)
    places = transformed(motion, places)
    positions, detected = after.on_plane(after.project(places))
    notices = tuple(notice for notice in old.input_notices if notice.code not in _OF_PROJECTION)
    tracing = Tracing(
        replace(old.landmarks, positions=positions, detected=detected),
        projection.picture,
        projection.notices + notices,
        old.provenance | {"drr": projection.settings},
    )
    return tracing, places
