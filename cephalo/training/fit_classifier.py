"""Fit the paper's classifier to Aariz's reference landmarks, labelled by rule."""

from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from cephalo.classification import rule
from cephalo.classification.classifier import Classifier, features
from cephalo.classification.normalise import align, anatomical
from cephalo.errors import CephaloError
from cephalo.measurements import measure
from cephalo.shapes import mean_shape
from cephalo.training import aariz

_FEWEST_FACES = 5


def fit_classifier(data: Path) -> Classifier:
    shapes = np.array([a.points * [1, -1] for a in aariz.read_split(data, "train")])
    labels = [rule.rule_class(measure(shape)) for shape in shapes]
    counts = Counter(labels)
    if scarce := [name for name in rule.CLASSES if counts[name] < _FEWEST_FACES]:
        raise CephaloError(
            "no-training-data",
            f"{data} has fewer than {_FEWEST_FACES} faces of class {', '.join(scarce)}; add more.",
        )
    reference = anatomical(mean_shape(shapes))
    table = np.array([features(align(shape, reference)) for shape in shapes])
    scaler = StandardScaler().fit(table)
    regression = LogisticRegression(class_weight="balanced", max_iter=5000, tol=1e-8)
    regression.fit(scaler.transform(table), labels)
    return Classifier(
        classes=tuple(regression.classes_.tolist()),
        label_source=(
            f"Rule-derived labels, not clinical diagnoses, on {len(shapes)} faces of the Aariz "
            f"data set: {rule.DESCRIPTION}."
        ),
        training={
            "data": aariz.CREDIT,
            "faces": {name: counts[name] for name in rule.CLASSES},
        },
        reference=reference,
        mean=scaler.mean_,
        scale=scaler.scale_,
        coefficients=regression.coef_,
        intercepts=regression.intercept_,
    )
