"""This Slicer module projects a CBCT to a lateral radiograph."""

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
    from CephDRRLib.logic import CephDRRLogic
    from CephDRRLib.selftest import CephDRRTest
    from CephDRRLib.widget import CephDRRWidget

__all__ = ["CephDRR", "CephDRRLogic", "CephDRRTest", "CephDRRWidget"]


class CephDRR(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        help_text = _(
            "Projects a CBCT to a lateral radiograph (DRR) that lies on the midsagittal plane at "
            "true size. Load a scan or a film, and press Analyse for its landmarks and class. "
            "Rendering again, in any view or pose, takes the landmarks along."
        )
        describe(self.parent, _("CephDRR"), help_text)


def __getattr__(name: str) -> Any:
    return part("CephDRR", name)


def __dir__() -> list[str]:
    return __all__
