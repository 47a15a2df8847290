"""Fit the paper's classifier to Aariz's reference landmarks, labelled by rule."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from cephalo.classification import rule
from cephalo.classification.classifier import Classifier
from cephalo.classification.fitting import fit_aligned
from cephalo.classification.normalise import align, anatomical
from cephalo.core.errors import CephaloError
from cephalo.core.shapes import mean_shape
from cephalo.measurements import measure
from cephalo.training import aariz

_FEWEST_FACES = 5


def fit_classifier(data: Path) -> Classifier:
    """Fit the shipped kind of classifier to the ``train`` split of a folder."""
    shapes = np.array([a.points * [1, -1] for a in aariz.read_split(data, "train")])
    labels = [rule.rule_class(measure(shape)) for shape in shapes]
    counts = Counter(labels)
    if scarce := [name for name in rule.CLASSES if counts[name] < _FEWEST_FACES]:
        raise CephaloError(
            "no-training-data",
            f"{data} has fewer than {_FEWEST_FACES} faces of class {', '.join(scarce)}; add more.",
        )
    reference = anatomical(mean_shape(shapes))
    aligned = np.array([align(shape, reference) for shape in shapes])
    return replace(
        fit_aligned(aligned, [str(label) for label in labels], reference),
        label_source=(
            f"Rule-derived labels, not clinical diagnoses, on {len(shapes)} faces of the Aariz "
            f"data set: {rule.DESCRIPTION}."
        ),
        training={
            "data": aariz.CREDIT,
            "faces": {name: counts[name] for name in rule.CLASSES},
        },
    )
