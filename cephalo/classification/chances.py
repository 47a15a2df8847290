"""Work out how probable each class is, once the landmarks' errors are allowed for.

A trial is the face with one random draw of those errors. The trials come as 29 x trials complex
numbers.
"""

import numpy as np
from scipy import special

from cephalo.classification.classifier import Classifier
from cephalo.classification.rule import CLASSES, rule_index
from cephalo.core.anatomy import COMMON, rows
from cephalo.core.shapes import Array, as_complex, as_points

_GROSS_ERRORS = 0.02
"""The share of tracings that are wrong in a way that no trial shows. So no class is certain."""


def trial_probabilities(trials: Array, classifier: Classifier) -> Array:
    """Give the classifier's probabilities for each trial, as trials x classes."""
    common = rows(COMMON)
    faces = np.where(np.isin(COMMON, classifier.unused)[:, None], np.nan, trials[common])
    known = np.isfinite(faces[:, 0])
    faces -= faces[known].mean(axis=0)
    own, target = faces[known], as_complex(classifier.reference)[common][known, None]
    # This is what ``align`` does, for all the faces at once.
    factors = (own.conjugate() * target).sum(axis=0) / (np.abs(own) ** 2).sum(axis=0)
    scores = classifier.scores(as_points((factors * faces + target.mean()).T))
    return np.asarray(special.softmax(scores, axis=1))


def shares_by_classifier(probabilities: Array) -> Array:
    """Give the share of the trials in which the classifier chooses each class."""
    trials, classes = probabilities.shape
    return np.asarray(np.bincount(probabilities.argmax(axis=1), minlength=classes) / trials)


def shares_by_rule(trial_angles: list[Array]) -> Array:
    """Give the share of the trials in each of the rule's classes, from their SNA, SNB and ANB."""
    chosen = rule_index(*trial_angles)
    return np.bincount(chosen, minlength=len(CLASSES)) / len(chosen)


def never_certain(shares: Array) -> Array:
    """Leave every class a small chance, for the errors that the trials do not show."""
    return np.asarray((1 - _GROSS_ERRORS) * shares + _GROSS_ERRORS / len(shares))
