"""This Slicer module measures and classifies a point list."""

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
    from CephClassifyLib.logic import CephClassifyLogic
    from CephClassifyLib.selftest import CephClassifyTest
    from CephClassifyLib.widget import CephClassifyWidget

__all__ = ["CephClassify", "CephClassifyLogic", "CephClassifyTest", "CephClassifyWidget"]


class CephClassify(ScriptedLoadableModule):
    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        help_text = _(
            "Gives the measurements and the skeletal class of any point list, matched by label, "
            "and follows its points as they are dragged. Gives its reasons, and compares two "
            "visits. The shipped classifier learnt a rule on SNA, SNB and ANB, not clinical "
            "diagnoses."
        )
        describe(self.parent, _("CephClassify"), help_text)


def __getattr__(name: str) -> Any:
    return part("CephClassify", name)


def __dir__() -> list[str]:
    return __all__
