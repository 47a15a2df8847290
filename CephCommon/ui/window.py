"""This module makes room in Slicer's window for the workspace, so that it fits a small screen."""

from functools import cache
from typing import Any

import qt
import slicer

from CephCommon.ui import quick_drag

_PANEL_WIDTH_IN_LINES = 27
_NEIGHBOURS = ("LogoLabel", "DataProbeCollapsibleWidget")
_hidden: list[Any] = []


def make_room() -> None:
    """Hide the logo above the panel and the data probe below it."""
    if slicer.app.layoutManager() is None:
        return
    for name in _NEIGHBOURS:
        for widget in slicer.util.findChildren(slicer.util.mainWindow(), name=name):
            if not widget.isHidden():
                _hidden.append(widget)
                widget.hide()
    qt.QTimer.singleShot(0, _narrow_the_panel)  # Once the earlier module's width no longer counts.
    quick_drag.install()


def line_height() -> int:
    """Give the height of a line of text in pixels, which follows the user's font."""
    return int(qt.QLabel("X").sizeHint.height())


def restore() -> None:
    while _hidden:
        _hidden.pop().show()


@cache
def _narrow_the_panel() -> None:
    """This is done once; after that, the width is the user's."""
    window = slicer.util.mainWindow()
    dock = slicer.util.findChild(window, "PanelDockWidget")
    width = _PANEL_WIDTH_IN_LINES * line_height()
    window.resizeDocks([dock], [width], qt.Qt.Horizontal)
