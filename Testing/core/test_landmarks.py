"""Reading loses no side and no extra point."""

import numpy as np

from cephalo.core.anatomy import INDEX
from cephalo.core.landmarks import Key, Side, Space
from cephalo.io.landmark_files import merge_points

GIVEN = {"RGo": (-45, 0, 0), "LGo": (47, 2, 0), "OrL": (30, -60, 50), "Zy": (60, -40, 45)}


def test_sides_and_unknown_points_are_kept_beside_the_side_view():
    read = merge_points(("file", label, np.array(at, float)) for label, at in GIVEN.items())
    assert {key: point.position.tolist() for key, point in read.points.items()} == {
        Key("Go", Side.RIGHT): [-45, 0, 0],
        Key("Go", Side.LEFT): [47, 2, 0],
        Key("Go", Side.BOTH): [1, 1, 0],
        Key("Or", Side.LEFT): [30, -60, 50],
        Key("Or", Side.BOTH): [30, -60, 50],
        Key("Zy"): [60, -40, 45],
    }
    assert (read.space, read.unknown_labels) == (Space.PATIENT, ("Zy",))
    assert read.pair_spans.tolist() == [[92, 2, 0]]
    assert [read.lateral[INDEX[symbol]].source for symbol in ("Go", "S")] == ["edited", "missing"]
    moved = read.moved_to(read.positions + 1)
    assert moved.points.keys() >= read.points.keys() and moved.edited.sum() == 2
