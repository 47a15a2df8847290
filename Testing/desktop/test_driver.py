"""The driver's own arithmetic and events are right, so a failure elsewhere is Cephalo's."""

import numpy as np
import pytest

from desktop.driver import SCREEN, SlicerError


def test_a_plain_point_follows_the_real_mouse(app):
    app.open_module("Data")
    app.run("""
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
        left, top, width, height = box(slice_widget("Red").sliceView())
        node.AddControlPoint(to_world((left + width // 2, top + height // 2), "Red"), "P")
    """)
    x, y = app.point("P", "Red")
    app.drag((x, y), (x + 40, y - 25))
    assert app.point("P", "Red") == (x + 40, y - 25)
    assert np.allclose(app.world_of("P"), app.world_at((x + 40, y - 25), "Red"), atol=0.01)
    assert app.screenshot().size == SCREEN


def test_keys_reach_the_window_and_errors_come_back(app):
    app.key("ctrl+f")
    app.wait_until("dialog_text() is not None")
    app.key("Escape")
    assert app.dialog() is None
    with pytest.raises(SlicerError, match="ZeroDivisionError"):
        app.run("1 / 0")
