"""This module holds the base of the three panels, each of which shows the shared workspace."""

from types import SimpleNamespace
from typing import Any

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget

from cephalo.core.case import Case
from CephCommon.ui import window, workspace


class Panel(ScriptedLoadableModuleWidget):
    """A panel shows the scene and holds no state. Its ``ui`` has the workspace's widgets too.

    Its form ignores the width that its contents wish for. Otherwise a longer text would widen
    the panel, and shift the views under a point that is being dragged.
    """

    def setup(self) -> None:
        ScriptedLoadableModuleWidget.setup(self)
        form = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        self.layout.addWidget(form)
        self.workspace = workspace.shared()
        own = slicer.util.childWidgetVariables(form)
        self.ui: Any = SimpleNamespace(**vars(self.workspace.ui) | vars(own))
        self.connectWidgets()
        self.workspace.add(self)

    def cleanup(self) -> None:
        self.workspace.remove(self)

    def enter(self) -> None:
        window.make_room()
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
