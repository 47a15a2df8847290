"""The warnings about the way in which the incisors meet."""

from dataclasses import replace

import pytest
from helpers import FACE, face_points

from cephalo.checks import warnings_of
from cephalo.core.anatomy import INDEX, MANDIBLE
from cephalo.core.records import DetectionRecord
from cephalo.pipeline.assess import case_from_face

CLASS_III = {symbol: (FACE[symbol][0] + 12, FACE[symbol][1]) for symbol in MANDIBLE}


def detected(points, classifier):
    return replace(case_from_face(points, True, classifier), detection=DetectionRecord("any", ""))


def codes_of(case):
    return [notice.code for notice in warnings_of(case)]


def test_exchanged_incisors_are_named_until_a_person_moves_one(classifier):
    for right in (face_points(), face_points(**CLASS_III)):
        assert "incisors-exchanged" not in codes_of(detected(right, classifier))
    exchanged = face_points(**CLASS_III | {"UIT": CLASS_III["LIT"], "LIT": FACE["UIT"]})
    case = detected(exchanged, classifier)
    assert "incisors-exchanged" in codes_of(case)
    positions = case.landmarks.positions.copy()
    positions[INDEX["UIT"], 1] += 0.5
    moved = replace(case, landmarks=case.landmarks.moved_to(positions))
    assert "incisors-exchanged" not in codes_of(moved)


@pytest.mark.parametrize(("gap", "named"), [(1.5, False), (3.5, True)])
def test_a_gap_between_the_incisors_that_could_change_the_class_is_named(gap, named, classifier):
    points = face_points(LIT=(68, FACE["UIT"][1] - gap))
    assert ("mouth-open" in codes_of(detected(points, classifier))) == named
