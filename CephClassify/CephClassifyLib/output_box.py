"""The panel's report button, and its comparison of two time points."""

from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cephalo.core.results import amount
from cephalo.storage.folder import OVERLAY
from cephalo.storage.report_files import PDF
from cephalo.workflows.comparison.changes import METHODS
from cephalo.workflows.comparison.run import RECORD
from CephClassifyLib import outputs
from CephClassifyLib.measurement_box import MeasurementBox
from CephCommon.scene import points, records, state
from CephCommon.scene.records import Node
from CephCommon.ui.panel import Panel
from CephCommon.ui.tables import Table
from CephCommon.worker.tasks import Task

_OVERLAY_PIXELS_PER_POINT = 2.6


class OutputBox:
    def __init__(self, panel: Panel, measurements: MeasurementBox) -> None:
        self.ui: Any = panel.ui
        self._panel, self._measurements = panel, measurements
        self._subject: Node | None = None
        self._compared: object = None
        self._table = Table(self.ui.changeTable)
        panel.onClick(self.ui.reportButton, self._report)
        panel.onClick(self.ui.compareButton, self._compare)
        panel.onNodeChosen(self.ui.earlierSelector, lambda node: panel.refresh())

    def refresh(self) -> None:
        """Nothing of one person stays for the next, and no change outlives its points."""
        ui, subject = self.ui, state.chosen("Points")
        if subject is not self._subject:
            self._subject = subject
            ui.nameEdit.text, ui.sexBox.currentIndex, ui.writtenLabel.text = "", 0, ""
            ui.earlierSelector.setCurrentNode(None)
        ui.writtenLabel.visible = bool(ui.writtenLabel.text)
        if self._compared is not None and self._compared != self._points():
            self._compared = None
        ui.changesFrame.visible = self._compared is not None
        ui.compareButton.enabled = ui.earlierSelector.currentNode() not in (None, subject)

    def _points(self) -> object:
        both = ([self.ui.earlierSelector.currentNode()], self._panel.followedLists())
        sides = [[node for node in side if records.in_scene(node)] for side in both]
        return [(side, side and points.read_placed(side).positions.tobytes()) for side in sides]

    def _report(self) -> None:
        def done(path: Path) -> None:
            self.ui.writtenLabel.text = _("Wrote {path}").format(path=path)
            self._panel.refresh()

        if folder := _ask_for_folder(_("Choose a folder for the report"), PDF):
            nodes, name, sex = (
                self._panel.followedLists(),
                self.ui.nameEdit.text,
                self._measurements.sex,
            )
            files = state.path("norms"), state.path("classifier")
            self._panel.follow(Task(outputs.report(nodes, folder, name, sex, *files, False)), done)

    def _compare(self) -> None:
        if folder := _ask_for_folder(_("Choose a folder for the comparison"), RECORD):
            earlier, later = self.ui.earlierSelector.currentNode(), self._panel.followedLists()
            task = Task(outputs.compare(earlier, later, folder, state.path("model"), False))
            compared = self._points()
            self._panel.follow(task, lambda found: self._show(found, folder, compared))

    def _show(self, found: dict[str, Any], folder: Path, compared: object) -> None:
        ui, self._compared = self.ui, compared
        warnings = (warning["message"] for warning in found["warnings"])
        ui.methodLabel.text = "\n\n".join([METHODS[found["superimposition"]["method"]], *warnings])
        picture = qt.QPixmap(str(folder / OVERLAY))
        picture.setDevicePixelRatio(_OVERLAY_PIXELS_PER_POINT)
        ui.overlayLabel.setPixmap(picture)
        self._table.fill([_line(key, one) for key, one in found["changes"].items()])
        self._panel.refresh()


def _line(key: str, one: dict[str, Any]) -> tuple[str, ...]:
    ends = (amount(one[end], one["unit"]) for end in ("before", "after"))
    if one["change"] is None:
        return key, "", "", one["verdict"], *ends, one["note"]
    change = amount(one["change"], one["unit"], "+")
    return key, change, f"± {one['uncertainty']:.1f}", one["verdict"], *ends, one["note"] or ""


def _ask_for_folder(title: str, file: str) -> Path | None:
    if not (chosen := qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title)):
        return None
    question = _("{folder} holds a {file} already. Replace it?").format(folder=chosen, file=file)
    agreed = not Path(chosen, file).exists() or slicer.util.confirmOkCancelDisplay(question)
    return Path(chosen) if agreed else None
