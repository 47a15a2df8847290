"""What is said beside the class."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import face_points

from cephalo.classification.rule import ANGLES, rule_class
from cephalo.classification.survival import class_shares, rule_shares
from cephalo.core.anatomy import FACE_RADIUS_MM, MANDIBLE, rows
from cephalo.core.shapes import radius
from cephalo.measurements import measure, trial_values
from cephalo.pipeline.assess import case_from_face

MAXILLA = ("A", "ANS", "PNS")


def explained(classifier, symbols=(), mm=0, sigma=0.2, **changes):
    points = face_points(**changes)
    points[rows(symbols), 0] += mm
    found = case_from_face(points, True, classifier, np.full(29, sigma)).assessment
    return found.classification, found.classification.reasons


@pytest.mark.parametrize(
    ("symbols", "mm", "label", "jaw"),
    [
        ((), 0, "I", None),
        (MANDIBLE, -9, "II", "mandible"),
        (MAXILLA, 7, "II", "maxilla"),
        (MAXILLA, -8, "IIIA", "maxilla"),
        (MANDIBLE, 12, "IIIB", "mandible"),
    ],
)
def test_the_jaw_that_was_moved_is_named_and_all_agree(classifier, symbols, mm, label, jaw):
    found, lines = explained(classifier, symbols, mm)
    assert (found.label, found.jaw, found.disagreeing) == (label, jaw, [])
    assert found.indicators["ANB"] == found.indicators["APDI"] == label.rstrip("AB")
    assert lines[-1].startswith("These agree")


def test_a_measure_that_disagrees_is_named_and_one_that_cannot_tell_has_no_say(classifier):
    found, lines = explained(classifier, PNS=(19, -35))
    assert found.disagreeing == ["APDI"] and "classifier says I, but APDI says III." in lines[-1]
    found, lines = explained(classifier, sigma=1.0)
    assert found.indicators["Wits"] is None and "too uncertain" in lines[3]
    own = replace(classifier, classes=("w", "x", "y", "z"), training={"labels": "own"})
    assert "its own" in explained(own)[1][-1]


def test_survival_is_what_classifying_noisy_faces_one_by_one_gives(classifier):
    points = face_points(Ar=None)
    noisy = points + np.random.default_rng(1).normal(0, 1, (1000, 29, 2))
    labels = [max(shares, key=shares.get) for shares in map(classifier.probabilities, noisy)]
    shares = class_shares(points, np.ones(29), classifier)
    assert shares == pytest.approx({c: labels.count(c) / 1000 for c in shares}, abs=0.05)
    by_rule = [rule_class(measure(face)) for face in noisy[:300]]
    assert rule_shares(trial_values(points, np.ones(29), ANGLES))["I"] == pytest.approx(
        by_rule.count("I") / 300, abs=0.06
    )
    assert 0.5 < shares["I"] < 0.9 and class_shares(points, np.zeros(29), classifier)["I"] == 1


def test_a_face_without_a_scale_gets_the_error_of_one_of_average_size(classifier):
    average = classifier.reference * FACE_RADIUS_MM / radius(classifier.reference)
    mm, pixels = (
        case_from_face(average, True, classifier).assessment,
        case_from_face(9 * average, False, classifier).assessment,
    )
    assert pixels.measurements["ANB"].sd == pytest.approx(mm.measurements["ANB"].sd)
