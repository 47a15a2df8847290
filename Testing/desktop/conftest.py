"""These fixtures give the tests one desktop Slicer, or skip them where there is none."""

import os
import shutil

import pytest

from desktop.driver import start_desktop


@pytest.fixture(scope="session", autouse=True)
def slicer_is_named():
    if not os.environ.get("SLICER"):
        pytest.skip("set SLICER to desktop Slicer's executable")
    for program in (os.environ["SLICER"], "Xvfb", "openbox", "xdotool"):
        assert shutil.which(program), f"The desktop tests need {program}"


@pytest.fixture(scope="session")
def running_slicer(slicer_is_named, cache):
    """Slicer is slow to start, so all the tests share one."""
    with start_desktop() as desktop:
        yield desktop


@pytest.fixture
def app(running_slicer):
    """Slicer with an empty scene. A traceback, or a dialog left open, fails the test."""
    running_slicer.reset()
    yield running_slicer
    dialog, output = running_slicer.dialog(), running_slicer.output()
    print(output)
    assert "Traceback" not in output
    assert dialog is None
