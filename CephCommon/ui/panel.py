"""This module holds the base of the three panels, each of which shows the shared workspace."""

from types import SimpleNamespace
from typing import Any

import qt
import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from cephalo.core.case import Case
from CephCommon.ui import window, workspace


class Panel(ScriptedLoadableModuleWidget):
    """A panel shows the scene and holds no state. Its ``ui`` has the workspace's widgets too."""

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self._scroller = _scroller_for(form)
        self.layout.addWidget(self._scroller)
        self.workspace = workspace.shared()
        own = slicer.util.childWidgetVariables(form)
        for widget in vars(own).values():
            if widget.inherits("ctkCollapsibleButton"):  # Its own fixed height clips wrapped text.
                widget.setSizePolicy(qt.QSizePolicy.Preferred, qt.QSizePolicy.Preferred)
        self.ui: Any = SimpleNamespace(**vars(self.workspace.ui) | vars(own))
        self.connectWidgets()
        self.workspace.add(self)

    def cleanup(self) -> None:
        self.workspace.remove(self)

    def enter(self) -> None:
        window.make_room()
        self._scroller.verticalScrollBar().value = 0
        self.workspace.move_to(self)

    def exit(self) -> None:
        self.workspace.leave()
        window.restore()

    def connectWidgets(self) -> None:
        raise NotImplementedError

    def showScene(self) -> None:
        """Set the panel's own inputs from the scene."""
        raise NotImplementedError

    def showCase(self, case: Case | None) -> None:
        """Show what the panel adds to the workspace's numbers. This is called in a drag, too."""


def _scroller_for(form: Any) -> Any:
    """Put a form where its texts cannot resize the panel, and so shift the views in a drag.

    Slicer's own scroll area follows a module's width, and misjudges the height of wrapped text.
    """
    scroller = qt.QScrollArea()
    scroller.setWidget(form)
    scroller.widgetResizable, scroller.frameShape = True, qt.QFrame.NoFrame
    scroller.horizontalScrollBarPolicy = qt.Qt.ScrollBarAlwaysOff
    scroller.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Expanding)
    scroller.minimumWidth = form.minimumWidth + window.line_height()
    return scroller
