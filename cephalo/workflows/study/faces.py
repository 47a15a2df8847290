"""Read one subject's face for a study, and find what is doubtful about a cohort's faces."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cephalo.checks import of_jobs
from cephalo.checks.of_face import impossible_shape
from cephalo.classification.classifier import Classifier
from cephalo.classification.normalise import to_sagittal
from cephalo.core.anatomy import COMMON, INDEX, rows
from cephalo.core.errors import CephaloError, Notice, listing
from cephalo.core.shapes import Array, present
from cephalo.io.morphometric import PointOrder
from cephalo.pipeline.assess import case_from_face
from cephalo.storage.as_input import read_subject


@dataclass(frozen=True, eq=False)
class Face:
    """One subject's 29 points in the sagittal plane, with what was noticed about them."""

    points: Array
    in_3d: bool
    unknown_labels: tuple[str, ...]
    impossible: bool
    incomplete: bool
    """So much is missing that one case alone would get no class, and no check of its shape."""


def read_face(paths: Sequence[Path], shipped: Classifier, order: PointOrder | None = None) -> Face:
    """Read a subject's landmark files, and refuse points that cannot be aligned.

    The ``shipped`` classifier's mean shape tells from which side the face is seen, and whether
    it is a possible one.
    """
    tracing = read_subject(paths, order)
    given = tracing.landmarks
    common = given.positions[rows(COMMON)]
    if len(np.unique(common[present(common)], axis=0)) < 3:
        unknown = ""
        if given.unknown_labels:
            unknown = f" (unknown labels: {listing(given.unknown_labels)})"
        raise CephaloError(
            "too-few-landmarks",
            f"Fewer than three of {', '.join(COMMON)} are placed apart{unknown}; add the others.",
        )
    points = to_sagittal(given.positions, tracing.pair_spans, shipped.reference)
    for one, other in (("S", "N"), ("PNS", "ANS")):
        if np.linalg.norm(points[INDEX[one]] - points[INDEX[other]]) < 1e-9:
            raise CephaloError("bad-landmarks", f"{one} and {other} are one point; place both.")
    case = case_from_face(points, False, shipped)
    impossible = bool(impossible_shape(case))
    incomplete = case.assessment.classification is None and not impossible
    return Face(points, given.in_patient_space, given.unknown_labels, impossible, incomplete)


def face_notices(faces: dict[str, Face], column: str) -> list[Notice]:
    twins, gaps = defaultdict(list), Counter[str]()
    for subject, face in faces.items():
        twins[face.points.round(6).tobytes()].append(subject)
        gaps.update(symbol for symbol in COMMON if not present(face.points[INDEX[symbol]]))
    impossible = [subject for subject, face in faces.items() if face.impossible]
    incomplete = [subject for subject, face in faces.items() if face.incomplete]
    unknown = sorted({label for face in faces.values() for label in face.unknown_labels})
    return [
        *of_jobs.impossible_faces(column, impossible),
        *of_jobs.incomplete_faces(column, incomplete),
        *of_jobs.same_landmarks(column, list(twins.values())),
        *of_jobs.missing_in_cohort(column, dict(gaps.most_common()), len(faces)),
        *of_jobs.unknown_in_cohort(column, unknown),
    ]
