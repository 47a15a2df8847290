"""The extension's tests run on the test host, which must stand before they import the product."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from helpers import write_volume

from cephalo.core.images import Volume

ROOT = Path(__file__).parents[2]

try:
    from host.application import MODULES, Application
except ImportError as error:
    if os.environ.get("CI"):
        raise
    pytest.skip(f"the test host needs the 'host' extra: {error}", allow_module_level=True)

APPLICATION = Application()
APPLICATION.load_modules([ROOT / name for name in MODULES])


@pytest.fixture(scope="session")
def view():
    from host.slice_view import SliceView

    yield SliceView(APPLICATION)
    APPLICATION.quit()


@pytest.fixture(autouse=True)
def app(view, monkeypatch):
    """Qt and VTK print an exception in a slot or observer, and go on; here it fails the test."""
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    APPLICATION.raised = raised
    yield APPLICATION
    APPLICATION.close_panels()
    APPLICATION.scene.Clear(0)
    shown, APPLICATION.dialogs = APPLICATION.dialogs, []
    unasked, APPLICATION.answers = APPLICATION.answers, []
    if raised:
        raise raised[0]
    assert not shown, "A dialog that the test did not expect"
    assert not unasked, "A question that was not asked"


@pytest.fixture
def drr(app):
    return app.open_panel("CephDRR")


@pytest.fixture
def landmarks(app):
    return app.open_panel("CephLandmarks")


@pytest.fixture
def classify(app):
    return app.open_panel("CephClassify")


@pytest.fixture(scope="session")
def head_file(head, tmp_path_factory):
    """The synthetic head at 1 mm, as these tests copy and save it many times."""
    fine = head.volume
    coarse = Volume(fine.voxels[::2, ::2], fine.origin, fine.axes * [1, 2, 2])
    return write_volume(coarse, tmp_path_factory.mktemp("coarse") / "head.nrrd")


@pytest.fixture
def case(film_case, tmp_path):
    return shutil.copytree(film_case, tmp_path / "case")


@pytest.fixture
def opened(landmarks, case):
    """The point list of a film's case."""
    return landmarks.logic.openCase(case)
