"""This module shows what Cephalo is computing, and for how long it has been.

A moving progress bar would redraw the whole window many times a second. Without a graphics card,
that takes the processor from the computation.
"""

import time
from typing import Any

import qt
from slicer.i18n import tr as _

from CephCommon.ui import wiring
from CephCommon.worker import tasks

_TICK_MILLISECONDS = 1000


class TaskBar:
    def __init__(self, ui: Any) -> None:
        self.ui = ui
        self._tick = qt.QTimer()
        self._tick.setSingleShot(True)
        self._tick.connect("timeout()", self.refresh)
        wiring.on_click(ui.cancelButton, tasks.cancel)

    def refresh(self) -> None:
        task = tasks.current
        self.ui.taskFrame.visible = task is not None
        if task is not None:
            seconds = round(time.monotonic() - task.begun_at)
            text = _("{doing}... {seconds} s").format(doing=task.label, seconds=seconds)
            self.ui.taskLabel.text = text
            self._tick.start(_TICK_MILLISECONDS)
