"""CephLandmarks' panel."""

from collections.abc import Callable

import slicer
from slicer.i18n import tr as _

from cephalo.core.anatomy import INDEX, SYMBOLS
from cephalo.core.shapes import present
from cephalo.pipeline.corrections import with_spacing
from CephCommon.scene import detecting, points, records, state, tracker, views, volumes
from CephCommon.scene.definitions import definitions
from CephCommon.scene.records import Node
from CephCommon.ui import actions
from CephCommon.ui.case_bar import CaseBar
from CephCommon.ui.panel import Panel
from CephCommon.ui.tables import Table
from CephCommon.worker import tasks
from CephLandmarksLib.logic import CephLandmarksLogic
from CephLandmarksLib.rows import table_rows


class CephLandmarksWidget(Panel):
    def connectWidgets(self) -> None:
        ui, logic = self.ui, CephLandmarksLogic()
        self.logic, self.cases = logic, CaseBar(self, self.followedLists)
        self._visited: set[tuple[Node, str]] = set()
        self._sizeShownFor: object = None
        self._table = Table(ui.pointTable)
        self.onNodeChosen(ui.imageSelector, _show)
        self.onClick(ui.showButton, lambda: _show(_image()))
        self.onClick(ui.detectButton, self._detect)
        self.onInput(ui.spacingBox, "valueChanged(double)", self._rescale)
        self.onPathChosen(ui.modelPath, "model")
        self.onInput(ui.heatmapsBox, "toggled(bool)", self._toggleHeatmaps)
        self.onInput(ui.pointTable, "itemSelectionChanged()", self.refresh)
        self.onInput(ui.pointTable, "cellDoubleClicked(int,int)", self._onPoint(views.centre_on))
        self.onClick(ui.doubtfulButton, self._nextDoubtful)
        self.onClick(ui.resetButton, self._onPoint(logic.resetPoint))
        self.onClick(ui.missingButton, self._onPoint(logic.markMissing))
        self.onClick(ui.placeButton, self._onPoint(logic.placePoint))
        self.onClick(ui.undoButton, lambda: logic.undo(_list()))
        self.onClick(ui.redoButton, lambda: logic.redo(_list()))

    def enter(self) -> None:
        if (image := _image()) is not None and not views.is_shown(image):
            actions.slot(lambda: _show(image))()
        self.refresh()

    def followedLists(self) -> list[Node]:
        return [node] if (node := _list()) else []

    def showScene(self) -> None:
        ui, image, node = self.ui, _image(), _list()
        ui.imageSelector.setCurrentNode(image)
        ui.detectButton.enabled = image is not None and tasks.current is None
        ui.showButton.enabled = image is not None
        ui.pointsSection.enabled = node is not None
        ui.heatmapsBox.checked = state.get("heatmaps", False)
        ui.heatmapsBox.enabled = bool(image and records.made_from(image, "Heatmaps", volumes.KIND))
        self.showPath(ui.modelPath, "model")
        self._showPixelSize(image)
        self._showPoints(node)
        self.cases.refresh()

    def _showPixelSize(self, image: Node | None) -> None:
        film = image is not None and volumes.is_flat(image) and not records.has(image, "Projection")
        self.ui.spacingBox.visible = self.ui.spacingLabel.visible = film
        known = (image, detecting.pixel_size(image) if film else None)
        if known != self._sizeShownFor:  # Otherwise what the user typed stays.
            self.ui.spacingBox.value, self._sizeShownFor = known[1] or 0.0, known

    def _showPoints(self, node: Node | None) -> None:
        ui = self.ui
        if node is None:
            self._table.fill([])
            ui.definitionLabel.text = ""
            return
        history = tracker.of(node)
        ui.undoButton.enabled = bool(history.past) or history.apart
        ui.redoButton.enabled = bool(history.future)
        marks = points.read_tracing(node).landmarks
        self._table.fill(table_rows(marks))
        if ui.pointTable.item(0, 0).toolTip() == "":
            for row, (_name, definition) in enumerate(definitions().values()):
                for column in range(ui.pointTable.columnCount):
                    ui.pointTable.item(row, column).setToolTip(definition)
        if history.dragged is not None:
            ui.pointTable.setCurrentCell(INDEX[history.dragged], 0)
        row = ui.pointTable.currentRow()
        ui.placeButton.enabled = row >= 0
        ui.resetButton.enabled = row >= 0 and bool(marks.edited[row])
        ui.missingButton.enabled = row >= 0 and bool(present(marks.positions[row]))
        hint = _("Select a point to read its definition.")
        ui.definitionLabel.text = ": ".join(definitions()[SYMBOLS[row]]) if row >= 0 else hint

    def _onPoint(self, action: Callable[[Node, str], None]) -> Callable[[], None]:
        return lambda: action(_list(), SYMBOLS[self.ui.pointTable.currentRow()])

    def _detect(self) -> None:
        ui, image = self.ui, _image()
        task = self.logic.detect(
            image,
            model=state.path("model"),
            spacing=ui.spacingBox.value,
            keepCorrections=ui.keepBox.checked,
        )
        self.follow(task, lambda node: self._visited.clear())
        ui.keepBox.checked = True  # Giving corrections up holds for one run.

    def _rescale(self) -> None:
        if (node := _list()) is not None:
            spacing = self.ui.spacingBox.value or None
            tracker.of(node).write(with_spacing(points.read_tracing(node), spacing))

    def _toggleHeatmaps(self) -> None:
        state.put(heatmaps=self.ui.heatmapsBox.checked)
        views.show_heatmaps(_image())

    def _nextDoubtful(self) -> None:
        node = _list()
        order = self.logic.doubtfulPoints(node)
        if all((node, symbol) in self._visited for symbol in order):
            self._visited.clear()
        if symbol := next((s for s in order if (node, s) not in self._visited), None):
            self._visited.add((node, symbol))
            self.ui.pointTable.setCurrentCell(INDEX[symbol], 0)
            views.centre_on(node, symbol)


def _image() -> Node | None:
    """The chosen image, or else, with no list chosen either, the newest."""
    nodes = slicer.util.getNodesByClass(volumes.KIND)[::-1] if not state.chosen("Points") else []
    flat = (n for n in nodes if volumes.is_flat(n) and not n.GetHideFromEditors())
    return state.chosen("Image") or next(flat, None)


def _list() -> Node | None:
    if (image := _image()) is not None:
        return points.list_on(image)
    return node if points.is_tracing(node := state.chosen("Points")) else None


def _show(image: Node | None) -> None:
    views.show(image, image and points.list_on(image))
