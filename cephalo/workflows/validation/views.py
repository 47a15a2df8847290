"""Turn landmarks into the two arrays that are scored: in 3D, and in the sagittal plane."""

from dataclasses import dataclass

import numpy as np

from cephalo.classification.normalise import sagittal_axes
from cephalo.core.anatomy import BILATERAL, SYMBOLS
from cephalo.core.case import Tracing
from cephalo.core.geometry import ANTERIOR, INFERIOR, LEFT
from cephalo.core.landmarks import KEYS_3D, LATERAL, Key, Side
from cephalo.core.shapes import Array, present

_SIDES = (Side.RIGHT, Side.LEFT)
_SIDED = [Key(symbol, side) for symbol in BILATERAL for side in _SIDES]
KEYS = tuple(dict.fromkeys([*KEYS_3D, *_SIDED, *LATERAL]))
"""The rows of an array of points in 3D."""

IN_3D, SAGITTAL = "3d", "sagittal"
LABELS = {IN_3D: tuple(key.label for key in KEYS), SAGITTAL: SYMBOLS}
AXES = {IN_3D: ("left", "forward", "up"), SAGITTAL: ("forward", "up")}
Views = dict[str, Array]
"""This holds one set of points in 3D and in the sagittal plane, with NaN for a missing one."""


@dataclass(frozen=True, eq=False)
class HeadFrame:
    """The directions in which a subject's errors are split. No point is moved by it."""

    detected: Tracing
    axes: Array
    """The patient's left, forward and up, as columns."""

    @classmethod
    def of(cls, detected: Tracing, reference: Tracing, average_face: Array) -> "HeadFrame":
        """Take the axes of the case's radiograph, or else those of the reference's own planes."""
        marks = detected.landmarks
        if not (marks.in_patient_space and reference.landmarks.in_patient_space):
            return cls(detected, np.column_stack([LEFT, ANTERIOR, -INFERIOR]))
        if detected.picture is not None:
            forward, up = detected.picture.geometry.right, -detected.picture.geometry.down
        else:
            enough = present(reference.landmarks.positions).sum() >= 5
            face = reference if enough else detected
            forward, up = sagittal_axes(face.landmarks.positions, face.pair_spans, average_face).T
        return cls(detected, np.column_stack([np.cross(up, forward), forward, up]))

    def views(self, tracing: Tracing) -> Views:
        """Give a set's points as they lie. Those that were placed on a flat image have no 3D."""
        positions, picture = tracing.landmarks.positions, self.detected.picture
        if picture is not None and tracing.landmarks.in_patient_space:
            positions = picture.geometry.on_plane(picture.geometry.project(positions))
        on_image = picture is not None and not tracing.landmarks.differ_from(positions).any()
        is_traced = on_image and tracing is not self.detected and tracing.landmarks3d is None
        if tracing.landmarks.in_patient_space and not is_traced:
            in_3d = _points_in_3d(tracing) @ self.axes
        else:
            in_3d = np.full((len(KEYS), 3), np.nan)
        return {IN_3D: in_3d, SAGITTAL: positions @ self.axes[:, 1:]}

    def asked_in_3d(self) -> Array:
        """Tell which KEYS the detected points could have had, so that their absence counts."""
        detected = self.detected
        if not detected.landmarks.in_patient_space:
            return np.zeros(len(KEYS), dtype=bool)
        if detected.picture is not None:
            midline = [key for key in LATERAL if key.side is Side.MIDLINE]
            return np.array([key in (KEYS_3D if detected.landmarks3d else midline) for key in KEYS])
        given = present(_points_in_3d(detected))
        known = {key.symbol for key, there in zip(KEYS, given, strict=True) if there}
        return np.asarray(given | [key.symbol in {*SYMBOLS} - known for key in KEYS])


def _points_in_3d(tracing: Tracing) -> Array:
    """List a set's points by KEYS. A pair's one point counts only where a file gave no sides."""
    marks, solid, picture = tracing.landmarks, tracing.landmarks3d, tracing.picture
    at = {}
    if picture is None:
        sided = {key.symbol for key in marks.points if key.side in _SIDES}
        for key, point in marks.points.items():
            if not (key.side is Side.BOTH and key.symbol in sided):
                at[key] = point.position
    elif solid is None:
        places = zip(LATERAL, picture.in_patient(marks.positions), strict=True)
        at = {key: place for key, place in places if key.side is Side.MIDLINE}
    if solid is not None:
        at |= {key: point.position for key, point in solid.points.items()}
    nowhere = np.full(3, np.nan)
    return np.array([at.get(key, nowhere) for key in KEYS])
