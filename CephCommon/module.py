"""What the three modules tell Slicer about themselves."""

import logging
from importlib import import_module
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate

from CephCommon.scene import records


def describe(module: Any, title: str, help_text: str) -> None:
    notice = _("Research software, not a medical device. Check every landmark.")
    module.title = title
    module.categories = [translate("qSlicerAbstractCoreModule", "Cephalometry")]
    module.dependencies = ["Markups", "Models", "Volumes"]
    module.contributors = [_("The Cephalo project")]
    module.helpText = f"<p>{help_text}</p><p><b>{notice}</b></p>"
    module.acknowledgementText = _(
        "After Hou, Almpani, Lee and Lu (arXiv 2608.16535). The model starts from DINOv2 and "
        "learnt from the Aariz data set (Khalid et al. 2025, CC BY 4.0)."
    )
    slicer.app.connect("startupCompleted()", _await_tracings)


def part(module: str, name: str) -> Any:
    """A module's widget, logic or test class. Loaded when asked for, so Slicer starts quickly."""
    homes = {f"{module}Widget": "widget", f"{module}Logic": "logic", f"{module}Test": "selftest"}
    if name not in homes:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    try:
        return getattr(import_module(f"{module}Lib.{homes[name]}"), name)
    except Exception:  # Slicer would say only that it found no such class.
        logging.exception("%s cannot be loaded", name)
        raise


def _await_tracings() -> None:
    """A saved tracing then follows its points before any of the modules is opened."""
    slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndBatchProcessEvent, _look_for_tracings)
    _look_for_tracings()


def _look_for_tracings(*event: object) -> None:
    if records.all_with("Tracing", "vtkMRMLMarkupsNode"):
        import_module("CephCommon.scene.tracker").watch_scene()
