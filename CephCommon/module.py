"""What the three modules tell Slicer about themselves."""

from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate

from CephCommon import tracker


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
    # A saved tracing then follows its points before any of the modules is opened.
    slicer.app.connect("startupCompleted()", tracker.watch_scene)
