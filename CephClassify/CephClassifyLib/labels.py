"""Set the text of a wrapped QLabel, which in a drag would have Qt lay out the whole panel."""

from typing import Any

from CephCommon.scene import tracker

_UNLIMITED = 2**24 - 1
"""Qt's QWIDGETSIZE_MAX."""


def show(label: Any, text: str) -> None:
    """Layouts pass over a label of fixed size. So until the drop it may grow, but not shrink."""
    before, label.text = label.text, text
    if not (tracker.dragging() and before and text and label.visible):
        label.setMinimumSize(0, 0)
        label.setMaximumSize(_UNLIMITED, _UNLIMITED)
    elif text != before:
        label.setFixedSize(label.width, max(label.height, label.heightForWidth(label.width)))
