"""CephLandmarks' panel detects the points on one image, and lists them under the workspace."""

import qt
import slicer
from slicer.i18n import tr as _

from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.case import Case
from CephCommon.scene import editing, patients, records, state, tracker, views, volumes
from CephCommon.scene.definitions import definitions
from CephCommon.ui import point_bar, wiring
from CephCommon.ui.panel import Panel
from CephCommon.ui.tables import Cell, Table
from CephCommon.worker import tasks
from CephLandmarksLib.logic import CephLandmarksLogic


class CephLandmarksWidget(Panel):
    def connectWidgets(self) -> None:
        ui, self.logic = self.ui, CephLandmarksLogic()
        self._table = Table(ui.pointTable)
        wiring.on_node_chosen(ui.imageSelector, patients.show_volume)
        wiring.on_click(ui.detectButton, self._detect)
        wiring.on_click(ui.addPointButton, self._addPoint)
        wiring.on_path_chosen(ui.modelPath, "model")
        wiring.on_input(ui.heatmapsBox, "toggled(bool)", self._toggleHeatmaps)
        wiring.on_input(
            ui.pointTable, "itemSelectionChanged()", lambda: point_bar.select(self._row())
        )
        wiring.on_input(
            ui.pointTable, "cellDoubleClicked(int,int)", lambda: point_bar.go_to(self._row())
        )

    def showScene(self) -> None:
        ui, image = self.ui, state.chosen("Image")
        ui.imageSelector.setCurrentNode(image)
        ui.detectButton.enabled = image is not None and tasks.current is None
        ui.heatmapsBox.checked = state.get("heatmaps", False)
        ui.heatmapsBox.enabled = bool(image and records.made_from(image, "Heatmaps", volumes.KIND))
        wiring.show_path(ui.modelPath, "model")

    def showCase(self, case: Case | None) -> None:
        table, node = self.ui.pointTable, patients.tracing()
        table.visible = self.ui.addPointButton.visible = case is not None and node is not None
        if case is None or node is None:
            self._table.fill([])
            return
        rows: list[list[Cell | str]] = []
        for row, symbol in enumerate(SYMBOLS):
            name, definition = definitions()[symbol]
            rows.append(
                [symbol, *point_bar.describe(case.landmarks, row), Cell(name, tip=definition)]
            )
        self._table.fill(rows)
        selected = tracker.of(node).selected
        if selected != self._row():
            table.setCurrentCell(-1 if selected is None else INDEX[selected], 0)

    def _row(self) -> str | None:
        """Give the symbol of the table's current row."""
        row: int = self.ui.pointTable.currentRow()
        return SYMBOLS[row] if row >= 0 else None

    def _detect(self) -> None:
        image, keep = state.chosen("Image"), self.ui.keepBox.checked
        wiring.follow(self.logic.detect(image, model=state.path("model"), keepCorrections=keep))
        self.ui.keepBox.checked = True  # Giving corrections up holds for one run.

    def _addPoint(self) -> None:
        question = _("The point's name, such as Ba for basion:")
        label = qt.QInputDialog.getText(slicer.util.mainWindow(), _("Add a point"), question)
        if label.strip():
            editing.add_own(patients.tracing(), label.strip())

    def _toggleHeatmaps(self) -> None:
        state.put(heatmaps=self.ui.heatmapsBox.checked)
        views.show_heatmaps(state.chosen("Image"))
