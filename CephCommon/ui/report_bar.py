"""This module writes the current patient's report, says where it went, and offers to open it."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cephalo.core.patient import Patient
from cephalo.storage.report_exports import ReportRequest
from cephalo.storage.report_files import PDF
from CephCommon.scene import outputs, patients, points, state
from CephCommon.ui import wiring
from CephCommon.ui.result_box import ResultBox
from CephCommon.worker import tasks


class ReportBar:
    def __init__(self, ui: Any, results: ResultBox) -> None:
        self.ui, self._results = ui, results
        self._subject: object = None
        self._written: Path | None = None
        self._reported: object = None
        wiring.on_click(ui.reportButton, self._write)
        wiring.on_click(ui.openReportButton, self._open)

    def refresh(self) -> None:
        """Nothing of one patient stays for the next."""
        ui, subject = self.ui, state.chosen("Points")
        if subject is not self._subject:
            self._subject, self._written = subject, None
            ui.nameEdit.text, ui.sexBox.currentIndex, ui.writtenLabel.text = "", 0, ""
        ui.reportFrame.visible = subject is not None
        ui.reportButton.enabled = tasks.current is None
        ui.writtenFrame.visible = self._written is not None
        if self._written is not None:
            is_current = self._reported == points.snapshot(patients.lists())
            text = _("Wrote {path}") if is_current else _("Wrote {path} from other points")
            ui.writtenLabel.text = text.format(path=self._written)

    def _write(self) -> None:
        if folder := wiring.ask_for_folder(_("Choose a folder for the report"), PDF):
            lists, name, sex = patients.lists(), self.ui.nameEdit.text, self._results.sex
            request = ReportRequest(Patient(name, sex), state.path("norms"))
            classifier = state.path("classifier")
            task = tasks.Task(outputs.report(lists, folder, request, classifier, False))
            reported = points.snapshot(lists)

            def done(path: Path) -> None:
                self._written, self._reported = path, reported
                self.refresh()

            wiring.follow(task, done)

    def _open(self) -> None:
        if self._written is not None:
            wiring.open_file(self._written)
