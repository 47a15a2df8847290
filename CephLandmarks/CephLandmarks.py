"""This Slicer module finds the 29 landmarks, for a clinician to correct."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

# In a checkout, the shared packages lie one folder up.
if (
    Path(__file__).resolve().parents[1] / "CephCommon"
).is_dir() and "CephCommon" not in sys.modules:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

from CephCommon.module import describe, part

if TYPE_CHECKING:
    from CephLandmarksLib.logic import CephLandmarksLogic
    from CephLandmarksLib.selftest import CephLandmarksTest
    from CephLandmarksLib.widget import CephLandmarksWidget

__all__ = ["CephLandmarks", "CephLandmarksLogic", "CephLandmarksTest", "CephLandmarksWidget"]


class CephLandmarks(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        help_text = _(
            "Finds 29 cephalometric landmarks on a DRR or a lateral radiograph. Drag a point to "
            "correct it: automatic points are yellow and edited ones pink. Next doubtful "
            "leads through them, the least certain first."
        )
        describe(self.parent, _("CephLandmarks"), help_text)


def __getattr__(name: str) -> Any:
    return part("CephLandmarks", name)


def __dir__() -> list[str]:
    return __all__
