"""Score what follows from a model's points: angles, overjet, class and stated uncertainty."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cephalo.checks import warnings_of
from cephalo.classification.classifier import load_classifier
from cephalo.classification.rule import rule_class
from cephalo.core.case import Case
from cephalo.core.records import DetectionRecord
from cephalo.core.results import Classification, Measurement
from cephalo.core.shapes import Array, present
from cephalo.core.uncertainty import Z_95
from cephalo.measurements import measure
from cephalo.pipeline.assess import case_from_face
from cephalo.training.results import Results


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One film's measurements from its reference points, beside the case from the model's."""

    reference: dict[str, Measurement]
    case: Case | None
    """It is None where the model found no face."""

    @property
    def true_class(self) -> str | None:
        return rule_class(self.reference)

    @property
    def measured(self) -> dict[str, Measurement]:
        return self.case.assessment.measurements if self.case else {}

    @property
    def answer(self) -> Classification | None:
        return self.case.assessment.classification if self.case else None

    @property
    def codes(self) -> set[str]:
        return {notice.code for notice in warnings_of(self.case)} if self.case else {"no-face"}

    def values(self, name: str) -> Array:
        """Give a measurement by the reference and by the model, with NaN where there is none."""
        ours = self.measured[name].value if self.case else None
        return np.array([self.reference[name].value, ours], dtype=float)


def diagnose(results: Results) -> list[Diagnosis]:
    """Measure and classify every film, in anatomical mm."""
    classifier, diagnoses = load_classifier(), []
    for example, points, sigma in zip(results.examples, results.points, results.sigma, strict=True):
        to_mm = example.anatomical_mm * np.array([-1 if example.faces_left else 1, -1])
        case = None
        if present(points).sum() > 1:
            case = case_from_face(points * to_mm, True, classifier, sigma * example.anatomical_mm)
            case = replace(case, detection=DetectionRecord(model_name="", model_sha256=""))
        diagnoses.append(Diagnosis(measure(example.points * to_mm), case))
    return diagnoses


def class_scores(diagnoses: list[Diagnosis]) -> dict[str, Any]:
    """Give how often the class is the reference's, and how often a film is marked for review."""
    marked = np.array([bool(one.codes) for one in diagnoses])
    by_rule, by_classifier = np.full((2, len(diagnoses)), np.nan)
    for index, one in enumerate(diagnoses):
        if one.true_class:
            by_rule[index] = one.case is not None and rule_class(one.measured) == one.true_class
            by_classifier[index] = one.answer is not None and one.answer.label == one.true_class
    return {
        "rule_on_detected_points_agrees": mean(by_rule),
        "classifier_on_detected_points_agrees": mean(by_classifier),
        "marked_for_review": mean(marked),
        "marked_but_for_the_boundary": mean(marked),
        "classifier_agrees_where_unmarked": mean(by_classifier[~marked]),
    }


def overjet_scores(diagnoses: list[Diagnosis]) -> dict[str, Any]:
    """Give the overjet's error, and count the films in which it has the wrong sign."""
    true, ours = np.array([one.values("Overjet") for one in diagnoses]).T
    wrong = [one for one, product in zip(diagnoses, true * ours, strict=True) if product < 0]
    return {
        "overjet_error_mm": mean(np.abs(ours - true)),
        "overjet_sign_wrong": len(wrong),
        "overjet_sign_wrong_unmarked": sum(not one.codes for one in wrong),
    }


def uncertainty_scores(diagnoses: list[Diagnosis]) -> dict[str, Any]:
    """Give the calibration of the class, and the share of reference values inside the intervals."""
    inside: dict[str, list[bool]] = {}
    stated, right, brier, borderline = [], [], [], []
    for one in diagnoses:
        for name, ours in one.measured.items():
            theirs = one.reference[name].value
            if ours.value is not None and ours.sd is not None and theirs is not None:
                inside.setdefault(name, []).append(abs(ours.value - theirs) <= Z_95 * ours.sd)
        if (answer := one.answer) and (truth := one.true_class):
            stated.append(answer.probabilities[answer.label])
            right.append(answer.label == truth)
            misses = [p - (name == truth) for name, p in answer.probabilities.items()]
            brier.append(np.square(misses).sum())
            borderline.append(answer.boundary is not None)
    return {
        "class_probability": {
            "mean_stated": mean(stated),
            "share_right": mean(right),
            "brier": mean(brier),
            "near_a_boundary": mean(borderline),
        },
        "inside_95_interval": {
            "all": mean([held for each in inside.values() for held in each]),
            "by_measurement": {name: mean(each) for name, each in inside.items()},
        },
    }


def mean(values: ArrayLike) -> float | None:
    """Give the mean of the values that are numbers, rounded for a report, or None if none is."""
    numbers = np.asarray(values, dtype=float)
    return round(float(np.nanmean(numbers)), 3) if np.isfinite(numbers).any() else None
