"""This module runs the buttons and keys that review a batch's cases, and validate the batch."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from cephalo.storage.review import ACCEPTED, EXCLUDED, LAPSED, Review
from CephCommon.scene import cases, review, state
from CephCommon.ui import advice, wiring
from CephCommon.worker import tasks

_FORM = Path(__file__).parents[1] / "Resources" / "UI" / "Review.ui"


class ReviewBar:
    """The bar lies under the buttons that step through a batch, and shows while they do."""

    def __init__(self, ui: Any, save: Callable[[Path | None], bool]) -> None:
        self._save = save
        self._form = slicer.util.loadUI(str(_FORM))
        self.ui = own = slicer.util.childWidgetVariables(self._form)
        ui.reviewFrame.parentWidget().layout().addWidget(self._form)
        self._validated: Path | None = None
        wiring.on_click(own.acceptButton, lambda: self._decide(Review(ACCEPTED)))
        wiring.on_click(own.excludeButton, self._exclude)
        wiring.on_click(own.markupsButton, self._validate_on_markups)
        wiring.on_click(own.manifestButton, self._validate_on_manifest)
        wiring.on_click(own.openValidationButton, self._open_validation)
        keys = {
            "PgUp": ui.previousButton,
            "PgDown": ui.nextButton,
            "Ctrl+Return": own.acceptButton,
            "Ctrl+Enter": own.acceptButton,
            "Ctrl+E": own.excludeButton,
        }
        for key, button in keys.items():
            shortcut = qt.QShortcut(qt.QKeySequence(key), self._form)
            shortcut.autoRepeat = False  # A key held down must not accept cases unseen.
            shortcut.connect("activated()", button.click)

    def refresh(self) -> None:
        ui, node = self.ui, state.chosen("Points")
        batch = review.batch_of(node)
        self._form.visible = batch is not None
        if batch is None:
            return
        ui.markupsButton.enabled = ui.manifestButton.enabled = tasks.current is None
        is_validated = self._validated is not None and self._validated.parent == batch
        ui.validationLabel.visible = ui.openValidationButton.visible = is_validated
        ui.verdictLabel.text = ""  # It stays empty if the verdict cannot be read.
        verdict = review.verdict_of(node)
        words = {
            ACCEPTED: _("Accepted"),
            EXCLUDED: _("Excluded: {reason}").format(reason=verdict.reason),
            LAPSED: _("Changed since its review"),
        }
        ui.verdictLabel.text = words.get(verdict.state, _("Not reviewed"))

    def _exclude(self) -> None:
        question = _("Why is this case excluded?")
        reason = qt.QInputDialog.getText(slicer.util.mainWindow(), _("Exclude"), question)
        if reason.strip():
            self._decide(Review(EXCLUDED, reason))

    def _decide(self, verdict: Review) -> None:
        """Save the case as it is seen, record the verdict, and go on to the next case."""
        node = state.chosen("Points")
        if cases.has_unsaved_changes(node) and not self._save(cases.folder_of(node)):
            return
        with slicer.util.WaitCursor():
            review.decide(node, verdict)
            review.step(node, 1)
        self.refresh()

    def _validate_on_markups(self) -> None:
        if folder := wiring.ask_for_folder(_("Choose the folder of your reference markups")):
            self._validate(folder)

    def _validate_on_manifest(self) -> None:
        title, kinds = _("Choose the manifest of your references"), _("Tables (*.csv *.xlsx)")
        if chosen := qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, "", kinds):
            self._validate(Path(chosen))

    def _validate(self, source: Path) -> None:
        def done(outcome: tuple[Path, list[str]]) -> None:
            self._validated, lines = outcome
            self.ui.validationLabel.text = advice.for_window("\n".join(lines))
            self.refresh()

        if (batch := review.batch_of(state.chosen("Points"))) is not None:
            wiring.follow(tasks.Task(review.validate(source, batch)), done)

    def _open_validation(self) -> None:
        if self._validated is not None:
            wiring.open_file(self._validated)
