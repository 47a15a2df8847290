"""This module runs the buttons that open, save and step through case folders."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from cephalo.core.errors import CephaloError
from CephCommon.scene import cases, patients, review, state
from CephCommon.ui import wiring
from CephCommon.ui.review_bar import ReviewBar


class CaseBar:
    def __init__(self, ui: Any) -> None:
        self.ui = ui
        wiring.on_click(ui.openButton, self._open)
        wiring.on_click(ui.saveButton, lambda: self._save(cases.folder_of(state.chosen("Points"))))
        wiring.on_click(ui.saveAsButton, lambda: self._save(None))
        wiring.on_click(ui.previousButton, lambda: self._step(-1))
        wiring.on_click(ui.nextButton, lambda: self._step(1))
        self.verdicts = ReviewBar(ui, self._save)

    def refresh(self) -> None:
        ui, node = self.ui, state.chosen("Points")
        ui.saveButton.enabled = ui.saveAsButton.enabled = node is not None
        folder, place = cases.folder_of(node), review.position(node)
        ui.reviewFrame.visible = place is not None
        ui.folderLabel.visible = folder is not None
        if place is not None:
            ui.placeLabel.text = _("Case {number} of {count}").format(
                number=place[0] + 1, count=place[1]
            )
            ui.previousButton.enabled, ui.nextButton.enabled = place[0] > 0, place[0] < place[1] - 1
        if folder is not None:
            text = _("{name}: not saved") if cases.has_unsaved_changes(node) else _("{name}: saved")
            ui.folderLabel.text, ui.folderLabel.toolTip = text.format(name=folder.name), str(folder)
        self.verdicts.refresh()

    def _open(self) -> None:
        if folder := wiring.ask_for_folder(_("Open a case folder, or the output of a batch")):
            with slicer.util.WaitCursor():
                review.open_folder(folder)

    def _save(self, folder: Path | None) -> bool:
        folder = folder or wiring.ask_for_folder(_("Choose an empty folder for the case"))
        if folder is None:
            return False
        try:
            cases.save_case(patients.lists(), folder, state.path("classifier"), overwrite=False)
        except CephaloError as error:
            if error.code not in ("would-overwrite", "other-classifier"):
                raise
            question = _("{cause}.\n\nSave over it all the same?").format(
                cause=wiring.cause_of(error)
            )
            if not slicer.util.confirmOkCancelDisplay(question):
                return False
            cases.save_case(patients.lists(), folder, state.path("classifier"), overwrite=True)
        review.note_saved(folder)
        return True

    def _step(self, by: int) -> None:
        node = state.chosen("Points")
        wanted = cases.has_unsaved_changes(node) and slicer.util.confirmYesNoDisplay(
            _("Save this case's corrections? If not, they stay in the scene only.")
        )
        if not wanted or self._save(cases.folder_of(node)):
            review.step(node, by)
