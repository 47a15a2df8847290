"""Score whether the stated probabilities and intervals are true of the reference."""

from typing import Any

import numpy as np

from cephalo.classification.classifier import load_classifier
from cephalo.classification.rule import rule_class
from cephalo.core.shapes import present
from cephalo.core.uncertainty import Z_95
from cephalo.measurements import measure
from cephalo.pipeline.assess import case_from_face
from cephalo.training.results import Results


def honesty(results: Results) -> dict[str, Any]:
    """Give the calibration of the class, and the share of reference values inside the intervals."""
    classifier, stated, right, brier, borderline = load_classifier(), [], [], [], []
    held: dict[str, list[bool]] = {}
    for example, points, sigma in zip(results.examples, results.points, results.sigma, strict=True):
        if present(points).sum() < 2:
            continue
        to_mm = example.anatomical_mm * np.array([-1 if example.faces_left else 1, -1])
        found = case_from_face(points * to_mm, True, classifier, sigma * example.anatomical_mm)
        reference = measure(example.points * to_mm)
        for key, ours in found.assessment.measurements.items():
            theirs = reference[key].value
            if ours.value is not None and ours.sd is not None and theirs is not None:
                held.setdefault(key, []).append(abs(ours.value - theirs) <= Z_95 * ours.sd)
        answer, truth = found.assessment.classification, rule_class(reference)
        if answer is not None and truth is not None:
            stated.append(answer.probabilities[answer.label])
            right.append(answer.label == truth)
            brier.append(
                sum((p - (name == truth)) ** 2 for name, p in answer.probabilities.items())
            )
            borderline.append(answer.boundary is not None)
    return {
        "class_probability": {
            "mean_stated": _mean(stated),
            "share_right": _mean(right),
            "brier": _mean(brier),
            "near_a_boundary": _mean(borderline),
        },
        "inside_95_interval": {
            "all": _mean([inside for each in held.values() for inside in each]),
            "by_measurement": {key: _mean(each) for key, each in held.items()},
        },
    }


def _mean(values: list[Any]) -> float | None:
    return round(float(np.mean(values)), 3) if values else None
