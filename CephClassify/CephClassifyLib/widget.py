"""CephClassify's panel."""

import qt
import slicer
from slicer.i18n import tr as _

from cephalo.checks import warnings_of
from cephalo.core.case import Case
from CephClassifyLib import labels
from CephClassifyLib.logic import CephClassifyLogic
from CephClassifyLib.measurement_box import MeasurementBox
from CephClassifyLib.output_box import OutputBox
from CephClassifyLib.shape import ShapeBox
from CephCommon.scene import classifying, points, records, state, views
from CephCommon.scene.records import Node
from CephCommon.ui.case_bar import CaseBar
from CephCommon.ui.panel import Panel


class CephClassifyWidget(Panel):
    def connectWidgets(self) -> None:
        ui = self.ui
        self.logic, self.cases = CephClassifyLogic(), CaseBar(self, self.followedLists)
        self.measurements = MeasurementBox(self)
        self.outputs = OutputBox(self, self.measurements)
        self._shape = ShapeBox(ui.shapeLabel)
        self.onNodeChosen(ui.listSelector, _choose)
        ui.moreSelector.setMRMLScene(slicer.mrmlScene)
        self.onInput(ui.moreSelector, "checkedNodesChanged()", self._chooseMore)
        self.onPathChosen(ui.classifierPath, "classifier")
        self.onPathChosen(ui.normsPath, "norms")

    def followedLists(self) -> list[Node]:
        first = state.chosen("Points")
        more = [node for node in state.all_chosen("MorePoints") if node is not first]
        return [] if first is None else [first, *more]

    def showScene(self) -> None:
        ui, nodes, shown = self.ui, self.followedLists(), False
        try:  # Whatever goes wrong, no earlier number may stay on show.
            ui.listSelector.setCurrentNode(state.chosen("Points"))
            own = bool(nodes) and records.has(nodes[0], "Tracing")
            ui.moreLabel.visible = ui.moreSelector.visible = bool(nodes) and not own
            for node in {*ui.moreSelector.checkedNodes()} ^ {*state.all_chosen("MorePoints")}:
                ui.moreSelector.setCheckState(
                    node, qt.Qt.Checked if node in nodes else qt.Qt.Unchecked
                )
            self.showPath(ui.classifierPath, "classifier")
            self.showPath(ui.normsPath, "norms")
            self.cases.refresh()
            self.outputs.refresh()
            self._showCase(classifying.classify(nodes, state.path("classifier")))
            shown = True
        finally:
            ui.resultFrame.visible = shown

    def _showCase(self, case: Case) -> None:
        ui, found = self.ui, case.assessment.classification
        ui.classLabel.text = (
            _("Class {label}").format(label=found.label) if found else _("Class withheld")
        )
        shares = found.probabilities if found else {}
        labels.show(ui.sharesLabel, "\n".join(f"{name}: {p:.0%}" for name, p in shares.items()))
        warnings = [n.message for n in warnings_of(case)]
        labels.show(ui.warningsLabel, "\n\n".join(warnings))
        ui.warningsLabel.visible = bool(warnings)
        *lines, verdict = found.reasons if found else [""]
        labels.show(ui.reasonsLabel, "\n".join(lines))
        labels.show(ui.verdictLabel, verdict)
        self.measurements.show(case)
        classifier = classifying.classifier_at(state.path("classifier"))
        ui.shapeLabel.visible = found is not None
        if found is not None:
            self._shape.show(case.sagittal, classifier.reference)
        notes = [classifier.label_source, _("Research software, not a medical device.")]
        if not case.landmarks.in_mm:
            notes.insert(0, _("The image has no pixel size, so lengths are withheld."))
        if case.origin.synthetic:
            notes.insert(0, _("This is a synthetic head, and no patient."))
        ui.notesLabel.text = " ".join(notes)

    def _chooseMore(self) -> None:
        state.choose("MorePoints", *self.ui.moreSelector.checkedNodes())


def _choose(node: Node | None) -> None:
    views.show(points.image_of(node), node)
