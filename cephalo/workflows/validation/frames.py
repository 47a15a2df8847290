"""Tell a reference that was given wrongly from a model that erred.

The fits here only name a fault. Errors are always scored with no alignment.
"""

import numpy as np

from cephalo.checks import of_references
from cephalo.classification.normalise import misfit
from cephalo.core.errors import Notice
from cephalo.core.landmarks import Side
from cephalo.core.shapes import Array, present, radius
from cephalo.workflows.validation.reading import median_distance
from cephalo.workflows.validation.views import IN_3D, KEYS, LABELS, SAGITTAL, Views

_MIDLINE = np.array([key.side is Side.MIDLINE for key in KEYS])
_LEFTWARD = np.array([{Side.LEFT: 1, Side.RIGHT: -1}.get(key.side, 0) for key in KEYS])
_FEWEST_TO_FIT = 5
_CLEARLY_ASIDE_MM = 8.0
_ALIKE = 0.03
"""Two faces whose misfits differ by less than this share of the face's radius are as likely."""


def frame_fault(detected: Views, reader: Views, axes: Array, average_face: Array) -> Notice | None:
    """Name what is wrong with the way that a reader's points were given, if anything is."""
    ours, theirs = _comparable(detected, reader)
    apart = median_distance(ours, theirs)
    faults = []
    if ours.shape[1] == 3:
        turned = (theirs @ axes.T * [-1, -1, 1]) @ axes
        faults += of_references.ras_for_lps(apart, median_distance(ours, turned))
    faults += of_references.other_frame(apart, _apart_if_fitted(ours, theirs))
    faults += of_references.sides_exchanged(_on_wrong_side(detected[IN_3D], reader[IN_3D]))
    if far := _far_labels(detected, reader):
        both = present(detected[SAGITTAL] + reader[SAGITTAL])[:, None]
        of_ours, of_theirs = (
            misfit(np.where(both, each[SAGITTAL], np.nan), average_face)
            for each in (detected, reader)
        )
        likelier = of_ours < of_theirs + _ALIKE * radius(average_face)
        faults += of_references.partly_other_frame(far, likelier)
    return faults[0] if faults else None


def is_shifted(detected: Views, reader: Views) -> bool:
    """Tell whether most of a subject's error is one movement of all its points."""
    ours, theirs = _comparable(detected, reader)
    return of_references.is_shifted(median_distance(ours, theirs), _apart_if_fitted(ours, theirs))


def _comparable(detected: Views, reader: Views) -> tuple[Array, Array]:
    """Pick the points that both have, and that exchanged sides would not move."""
    both = present(detected[IN_3D] + reader[IN_3D]) & _MIDLINE
    in_plane = present(detected[SAGITTAL] + reader[SAGITTAL])
    if both.sum() >= min(_FEWEST_TO_FIT, in_plane.sum()):
        return detected[IN_3D][both], reader[IN_3D][both]
    return detected[SAGITTAL][in_plane], reader[SAGITTAL][in_plane]


def _apart_if_fitted(ours: Array, theirs: Array) -> float | None:
    """Give the median distance that no shift, turn, mirroring or scaling takes away."""
    if len(ours) < _FEWEST_TO_FIT:
        return None
    ours, theirs = ours - ours.mean(axis=0), theirs - theirs.mean(axis=0)
    left, strengths, right = np.linalg.svd(theirs.T @ ours)
    scale = strengths.sum() / max((theirs**2).sum(), 1e-12)
    return median_distance(ours, scale * theirs @ left @ right)


def _on_wrong_side(detected: Array, reader: Array) -> list[str]:
    midline = reader[present(reader) & _MIDLINE]
    if not len(midline):
        midline = detected[present(detected) & _MIDLINE]
    if not len(midline):
        return []
    centre, left = np.median(midline, axis=0), np.array([1.0, 0.0, 0.0])
    sided = present(detected) & (_LEFTWARD != 0)
    if sided.any():  # Two files may share a frame that is not the patient's.
        pointing_left = _LEFTWARD[sided] @ (detected[sided] - centre)
        left = left * np.sign(pointing_left[0])
    wrong = _LEFTWARD * ((reader - centre) @ left) < -_CLEARLY_ASIDE_MM
    return [key.label for key, is_wrong in zip(KEYS, wrong, strict=True) if is_wrong]


def _far_labels(detected: Views, reader: Views) -> list[str]:
    """List the points that are far off, in the view that has more of them."""
    found = []
    for view, labels in LABELS.items():
        distances = np.linalg.norm(detected[view] - reader[view], axis=1)
        found.append(
            [labels[i] for i in np.flatnonzero(distances > of_references.FURTHEST_POINT_MM)]
        )
    return max(found, key=len)
