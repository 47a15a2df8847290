"""The host refuses what PythonQt would."""

import pytest
import qt
from host import user


def test_properties_are_values_and_nothing_else_can_be_set(drr):
    with pytest.raises(TypeError):
        drr.ui.presetBox.currentIndex()
    with pytest.raises(AttributeError):
        drr.ui.presetBox.mine = 1


def test_unconfirmed_members_keywords_and_signals_are_refused(drr):
    with pytest.raises(AttributeError):
        drr.ui.scanSelector.setNodeTypes([])
    with pytest.raises(AttributeError):
        qt.QProcess().startCommand("Qt 6")
    with pytest.raises(TypeError):
        qt.QTimer(parent=None)
    with pytest.raises(AttributeError):
        drr.ui.resetPoseButton.connect("clickd()", print)


def test_an_exception_in_a_slot_or_an_observer_is_caught_to_fail_the_test(app, drr):
    drr.ui.keepBox.connect("toggled(bool)", lambda checked: 1 / checked)
    user.click(drr.ui.keepBox)
    node = app.scene.AddNewNodeByClass("vtkMRMLTextNode")
    tag = node.AddObserver("ModifiedEvent", lambda *event: [][0])
    node.Modified()
    node.RemoveObserver(tag)
    assert [type(app.raised.pop(0)) for _ in range(2)] == [ZeroDivisionError, IndexError]
