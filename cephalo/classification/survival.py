"""How often a class survives the landmarks' uncertainty."""

import numpy as np

from cephalo.classification.classifier import Classifier
from cephalo.classification.normalise import without
from cephalo.classification.rule import CLASSES, rule_index
from cephalo.core.anatomy import COMMON, rows
from cephalo.core.shapes import Array, as_complex, as_points, present
from cephalo.core.uncertainty import draw_numbers


def class_shares(points: Array, sigma: Array, classifier: Classifier) -> dict[str, float]:
    """The share of the faces within the errors that gets each class; seeded, so repeatable."""
    used = without(points, classifier.unused)
    common = rows(COMMON)
    faces, known = draw_numbers(used, sigma, common), present(used[common])
    faces -= faces[known].mean(axis=0)
    own, target = faces[known], as_complex(classifier.reference)[common][known, None]
    # What ``align`` does, for all the faces at once.
    factors = (own.conjugate() * target).sum(axis=0) / (np.abs(own) ** 2).sum(axis=0)
    chosen = classifier.scores(as_points((factors * faces + target.mean()).T)).argmax(axis=1)
    return _shares(chosen, classifier.classes)


def rule_shares(trial_angles: list[Array]) -> dict[str, float]:
    """Give the share of trials in each of the rule's classes, from their SNA, SNB and ANB."""
    return _shares(rule_index(*trial_angles), CLASSES)


def _shares(chosen: Array, classes: tuple[str, ...]) -> dict[str, float]:
    shares = np.bincount(chosen, minlength=len(classes)) / len(chosen)
    return dict(zip(classes, shares.tolist(), strict=True))
