"""How often a class survives the landmarks' uncertainty."""

import numpy as np

from cephalo.anatomy import COMMON, rows
from cephalo.classification.classifier import Classifier
from cephalo.classification.normalise import without
from cephalo.measurements.uncertainty import draw_faces
from cephalo.shapes import Array, as_complex, as_points, present


def class_shares(points: Array, sigma: Array, classifier: Classifier) -> dict[str, float]:
    """The share of the faces within the errors that gets each class; seeded, so repeatable."""
    used = without(points, classifier.unused)
    faces = as_complex(draw_faces(used, sigma))
    known = [row for row in rows(COMMON) if present(used[row])]
    faces -= faces[:, known].mean(axis=1, keepdims=True)
    own, target = faces[:, known], as_complex(classifier.reference)[known]
    factors = own.conjugate() @ target / (np.abs(own) ** 2).sum(axis=1)  # ``align``, for all.
    chosen = classifier.scores(as_points(factors[:, None] * faces + target.mean())).argmax(axis=1)
    shares = np.bincount(chosen, minlength=len(classifier.classes)) / len(chosen)
    return dict(zip(classifier.classes, shares.tolist(), strict=True))
