"""The panel's table of one analysis against its norms."""

from typing import Any

from slicer.i18n import tr as _

from cephalo.core.case import Case
from cephalo.core.results import amount, margin
from cephalo.measurements import measure
from cephalo.measurements.norms import SEXES, load_norms
from cephalo.measurements.table import overview, rows_of
from CephCommon.scene import state
from CephCommon.ui.panel import Panel
from CephCommon.ui.tables import Table


class MeasurementBox:
    def __init__(self, panel: Panel) -> None:
        self.ui: Any = panel.ui
        self._listed: list[str] = []
        self._table = Table(self.ui.measurementTable)
        for box in (self.ui.analysisBox, self.ui.sexBox):
            panel.onInput(box, "currentIndexChanged(int)", panel.refresh)

    @property
    def sex(self) -> str | None:
        return (None, *SEXES)[int(self.ui.sexBox.currentIndex)]

    def show(self, case: Case) -> None:
        ui, norms, found = self.ui, load_norms(state.path("norms")), case.assessment
        analyses = [overview(norms), *norms.analyses]
        if (names := [_("Overview"), *(each.name for each in norms.analyses)]) != self._listed:
            self._listed = names
            ui.analysisBox.clear()
            ui.analysisBox.addItems(names)
        analysis, measured = analyses[ui.analysisBox.currentIndex], found.measurements
        if not analysis.norms.keys() <= measured.keys():
            measured = measure(case.sagittal, found.to_scale, found.sigma, norms.definitions)
        lines = []
        for row in rows_of(analysis, norms, measured, self.sex):
            one = row.measured
            value = _("not available") if one.value is None else amount(one.value, one.unit)
            lines.append(
                (row.name, value, margin(one.sd), row.deviation_text, row.norm_text, one.note or "")
            )
        self._table.fill(lines)
        ui.sourceLabel.text = analysis.source if analysis is analyses[0] else analysis.credit
        ui.sourceLabel.toolTip = norms.about
