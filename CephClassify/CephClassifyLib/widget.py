"""CephClassify's panel."""

import qt
import slicer
from slicer.i18n import tr as _

from cephalo.case.model import Case
from cephalo.classification.normalise import align
from cephalo.measurements import Measurement
from CephClassifyLib.logic import CephClassifyLogic
from CephClassifyLib.shape import draw_shapes
from CephCommon import classifying, points, records, state, tables, views
from CephCommon.case_bar import CaseBar
from CephCommon.panel import Panel
from CephCommon.records import Node


class CephClassifyWidget(Panel):
    def connectWidgets(self) -> None:
        ui = self.ui
        self.logic, self.cases = CephClassifyLogic(), CaseBar(self, self.followedLists)
        tables.fit_columns(ui.measurementTable)
        self.onNodeChosen(ui.listSelector, _choose)
        ui.moreSelector.setMRMLScene(slicer.mrmlScene)
        self.onInput(ui.moreSelector, "checkedNodesChanged()", self._chooseMore)
        self.onPathChosen(ui.classifierPath, "classifier")

    def followedLists(self) -> list[Node]:
        first = state.chosen("Points")
        more = [node for node in state.all_chosen("MorePoints") if node is not first]
        return [] if first is None else [first, *more]

    def showScene(self) -> None:
        ui, nodes, case = self.ui, self.followedLists(), None
        try:  # Whatever goes wrong, no earlier number may stay on show.
            ui.listSelector.setCurrentNode(state.chosen("Points"))
            own = bool(nodes) and records.has(nodes[0], "Tracing")
            ui.moreLabel.visible = ui.moreSelector.visible = bool(nodes) and not own
            for node in {*ui.moreSelector.checkedNodes()} ^ {*state.all_chosen("MorePoints")}:
                ui.moreSelector.setCheckState(
                    node, qt.Qt.Checked if node in nodes else qt.Qt.Unchecked
                )
            self.showPath(ui.classifierPath, "classifier")
            self.cases.refresh()
            case = classifying.classify(nodes, state.path("classifier"))
            self._showCase(case)
        finally:
            ui.resultFrame.visible = case is not None

    def _showCase(self, case: Case) -> None:
        ui, found = self.ui, case.assessment.classification
        ui.classLabel.text = (
            _("Class {label}").format(label=found.label) if found else _("Class withheld")
        )
        shares = found.probabilities if found else {}
        ui.sharesLabel.text = "    ".join(f"{name}: {share:.0%}" for name, share in shares.items())
        warnings = [n.message for n in case.input_notices + case.assessment.notices]
        ui.warningsLabel.text, ui.warningsLabel.visible = "\n\n".join(warnings), bool(warnings)
        measured = case.assessment.measurements
        tables.fill(ui.measurementTable, [(name, _text(m)) for name, m in measured.items()])
        classifier = classifying.classifier_at(state.path("classifier"))
        ui.shapeLabel.visible = found is not None
        if found is not None:
            aligned = align(case.sagittal, classifier.reference)
            ui.shapeLabel.setPixmap(draw_shapes(aligned, classifier.reference))
        notes = [classifier.label_source, _("Research software, not a medical device.")]
        if not case.landmarks.in_mm:
            notes.insert(0, _("The image has no pixel size, so lengths are withheld."))
        if case.provenance["input"].get("synthetic"):
            notes.insert(0, _("This is a synthetic head, and no patient."))
        ui.notesLabel.text = " ".join(notes)

    def _chooseMore(self) -> None:
        state.choose("MorePoints", *self.ui.moreSelector.checkedNodes())


def _choose(node: Node | None) -> None:
    views.show(points.image_of(node), node)


def _text(measurement: Measurement) -> str:
    if measurement.value is None:
        return str(_("not available"))
    unit: str = {"deg": "\N{DEGREE SIGN}", "mm": " " + _("mm")}.get(
        measurement.unit, measurement.unit
    )
    return f"{measurement.value:z.1f}{unit}"
