"""Correcting the points of a case, none of which needs the worker."""

import gc

import numpy as np
import pytest
import slicer
from helpers import refusal
from host import user
from scenes import add_transform, nudge, position, sources, touches, tracing_corners, value

from cephalo.core.anatomy import INDEX, SYMBOLS


def select(landmarks, symbol):
    landmarks.ui.pointTable.setCurrentCell(INDEX[symbol], 0)


def test_each_point_shows_its_state_uncertainty_and_definition(landmarks, opened):
    rows = user.rows(landmarks.ui.pointTable)
    assert tuple(rows) == SYMBOLS
    assert all(state == "automatic" and doubt.endswith(" mm") for state, doubt, _ in rows.values())
    select(landmarks, "S")
    assert "pituitary" in landmarks.ui.definitionLabel.text
    assert "pituitary" in opened.GetNthControlPointDescription(INDEX["S"])


def test_a_whole_drag_is_one_step_to_undo_and_redo(view, landmarks, classify, opened):
    start = position(opened, "B")
    pixel = view.pixel_of(start)
    view.picture()
    list(view.drag(pixel, pixel + np.array([30, 0, 0])))
    moved = position(opened, "B")
    assert sources(classify, opened) == {"B": "edited"}
    assert landmarks.ui.definitionLabel.text.startswith("B-point")
    assert not opened.GetNthControlPointSelected(INDEX["B"])
    user.click(landmarks.ui.undoButton)
    assert position(opened, "B") == pytest.approx(start) and not sources(classify, opened)
    assert not landmarks.ui.undoButton.enabled
    user.click(landmarks.ui.redoButton)
    assert position(opened, "B") == pytest.approx(moved)


def test_a_panel_out_of_sight_is_current_after_a_drag_or_once_shown(
    app, view, landmarks, classify, opened
):
    def shows_the_points():
        text = user.rows(classify.ui.measurementTable)["SNB"][0].removesuffix("\N{DEGREE SIGN}")
        return float(text) == pytest.approx(value(classify, opened, "SNB"), abs=0.051)

    pixel, by = view.pixel_of(position(opened, "B")), np.array([30, 0, 0])
    view.picture()
    app.show_only(landmarks)
    list(view.drag(pixel, pixel + by))
    assert shows_the_points()
    landmarks.logic.undo(opened)
    assert shows_the_points()
    view.picture()
    drag = view.drag(pixel, pixel - by)
    next(drag)
    app.show_only(classify)
    assert shows_the_points() and [shows_the_points() for _ in drag] == [True] * 3
    assert user.rows(landmarks.ui.pointTable)["B"][0] == "edited"


def test_a_missing_point_withholds_its_numbers_until_it_is_reset(landmarks, classify, opened):
    anb = user.rows(classify.ui.measurementTable)["ANB"]
    select(landmarks, "B")
    user.click(landmarks.ui.missingButton)
    assert user.rows(landmarks.ui.pointTable)["B"][:2] == ["missing", ""]
    assert classify.ui.classLabel.text == "Class withheld" and not classify.ui.sharesLabel.text
    assert user.rows(classify.ui.measurementTable)["ANB"][0] == "not available"
    assert "Missing: B" in classify.ui.warningsLabel.text
    assert len(tracing_corners()) == 2 * 9
    user.click(landmarks.ui.resetButton)
    assert user.rows(classify.ui.measurementTable)["ANB"] == anb
    assert not sources(classify, opened)


def test_a_click_places_the_chosen_point_and_no_other(view, landmarks, classify, opened):
    landmarks.logic.markMissing(opened, "A")
    target = position(opened, "Go") + np.array([0, 6, 5])
    select(landmarks, "Go")
    user.click(landmarks.ui.placeButton)
    gc.collect()
    view.picture()
    view.move(view.pixel_of(target) + 9)
    view.click(view.pixel_of(target))
    assert position(opened, "Go") == pytest.approx(target, abs=0.3)
    assert sources(classify, opened) == {"A": "missing", "Go": "edited"}
    assert opened.GetNumberOfControlPoints() == 29
    user.click(landmarks.ui.undoButton)
    assert sources(classify, opened) == {"A": "missing"}


def test_leaving_place_mode_puts_the_point_back(app, view, landmarks, classify, opened):
    before = position(opened, "Go")
    landmarks.logic.placePoint(opened, "Go")
    view.move([200, 200])
    app.logic.GetInteractionNode().SwitchToViewTransformMode()
    assert position(opened, "Go") == pytest.approx(before) and not sources(classify, opened)


def test_a_scene_saved_while_placing_keeps_the_point(view, landmarks, classify, opened, tmp_path):
    before = nudge(opened, "B")
    landmarks.logic.placePoint(opened, "B")
    user.reopen(tmp_path / "scene.mrb")
    (node,) = landmarks.followedLists()
    assert position(node, "B") == pytest.approx(before, abs=1e-3)
    assert sources(classify, node) == {"B": "edited"}
    red, _, blue = np.moveaxis(np.asarray(view.picture()).astype(int), 2, 0)
    assert (blue > red + 100).sum() > 500  # The tracing.


def test_panning_that_starts_on_a_point_moves_none(view, classify, opened):
    before = position(opened, "B")
    pixel = view.pixel_of(before)
    view.picture()
    for _ in view.drag(pixel, pixel + np.array([30, 0, 0]), button="Middle"):
        pass
    assert position(opened, "B") == pytest.approx(before, abs=1e-3) and not sources(
        classify, opened
    )


def test_a_typed_pixel_size_counts_at_once_and_outlives_the_image(
    app, landmarks, classify, case, opened
):
    moved = nudge(opened, "B")
    wits = value(classify, opened, "Wits")
    landmarks.ui.spacingBox.value = 0.55
    assert position(opened, "B") == pytest.approx(moved, abs=1e-3)
    assert value(classify, opened, "Wits") == pytest.approx(1.1 * wits, abs=0.003)
    app.scene.RemoveNode(slicer.util.getNode("case radiograph"))
    assert value(classify, opened, "Wits") == pytest.approx(1.1 * wits, abs=0.003)
    nudge(opened, "Go")
    assert sources(classify, opened) == {"B": "edited", "Go": "edited"}
    assert "radiograph" in refusal(classify.logic.saveCase, case, opened).message


def test_next_doubtful_point_goes_by_uncertainty_and_skips_edits(view, landmarks, classify, opened):
    entries = classify.logic.classify(opened)["landmarks"]
    order = sorted(SYMBOLS, key=lambda symbol: -entries[symbol]["sigma_mm"])
    nudge(opened, order[1])
    for symbol in (order[0], order[2], order[3]):
        user.click(landmarks.ui.doubtfulButton)
        assert SYMBOLS[landmarks.ui.pointTable.currentRow()] == symbol
        middle = [*np.array(view.node.GetDimensions()[:2]) / 2, 0]
        assert view.pixel_of(position(opened, symbol)) == pytest.approx(middle, abs=1)


def test_a_point_moved_off_the_image_returns_to_it(opened):
    before = position(opened, "B")
    assert nudge(opened, "B", (15, 4, 0)) == pytest.approx(before + np.array([0, 4, 0]))


@pytest.mark.parametrize("harden", [False, True])
def test_moving_image_and_points_together_is_no_edit(classify, opened, harden):
    anb, before = value(classify, opened, "ANB"), position(opened, "B")
    transform, move = add_transform(40, (1, 2, 3), (10, -20, 30))
    for node in (opened, slicer.util.getNode("case radiograph")):
        node.SetAndObserveTransformNodeID(transform.GetID())
        if harden:
            node.HardenTransform()
    assert position(opened, "B") == pytest.approx(move(before), abs=1e-3)
    assert value(classify, opened, "ANB") == anb and not sources(classify, opened)
    assert touches(tracing_corners(), position(opened, "B"))


def test_points_moved_apart_from_their_image_give_no_numbers_until_put_back(
    landmarks, classify, opened
):
    before = nudge(opened, "B")
    transform, move = add_transform(20, (0, 0, 1), (5, 0, 0))
    slicer.util.getNode("case radiograph").SetAndObserveTransformNodeID(transform.GetID())
    assert (
        "moved apart" in classify.status.problemLabel.text and not classify.ui.resultFrame.visible
    )
    nudge(opened, "A")
    assert not classify.ui.resultFrame.visible
    user.click(landmarks.ui.undoButton)
    assert position(opened, "B") == pytest.approx(move(before), abs=1e-3)
    assert sources(classify, opened) == {"B": "edited"}


def test_a_deleted_list_takes_its_tracing_and_its_numbers_along(app, classify, landmarks, opened):
    app.scene.RemoveNode(opened)
    user.settle()
    assert not [
        n for n in slicer.util.getNodesByClass("vtkMRMLModelNode") if "tracing" in n.GetName()
    ]
    assert not classify.ui.resultFrame.visible and not user.rows(landmarks.ui.pointTable)


def test_a_label_given_twice_hides_the_result_and_says_why(classify, opened):
    opened.SetNthControlPointLabel(INDEX["Pn"], "B")
    assert not classify.ui.resultFrame.visible
    assert "twice" in classify.status.problemLabel.text
    opened.SetNthControlPointLabel(INDEX["Pn"], "Pn")
    assert classify.ui.resultFrame.visible and not classify.status.problemLabel.visible
