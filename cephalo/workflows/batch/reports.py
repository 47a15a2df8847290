"""Write the report of every case in a batch."""

from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.core.patient import Patient
from cephalo.storage import folder as cases
from cephalo.storage import report_files
from cephalo.storage.own_files import is_own
from cephalo.storage.report_exports import ReportRequest
from cephalo.storage.result import to_result
from cephalo.workflows.batch.rows import Row
from cephalo.workflows.one_case import corrected_case, report_on


def write_reports(output: Path, rows: list[Row], classifier: Path | None) -> dict[str, str]:
    """Write each report that is absent or out of date, and say why any could not be written."""
    faults = {}
    for row in (row for row in rows if row.has_result):
        folder = output / row.folder
        try:
            if not _has_current_report(folder, classifier):
                request = ReportRequest(Patient(name=row.subject))
                report_on(folder, request, None, classifier, overwrite=False)
        except CephaloError as error:
            faults[row.subject] = error.message
    return faults


def _has_current_report(folder: Path, classifier: Path | None) -> bool:
    """Tell whether the report shows the case as it is stored, or as this release measures it."""
    report = folder / report_files.PDF
    with cases.open_result(folder) as result:
        if is_own(report, report_files.stamp(result)):
            return True
    return report.is_file() and is_own(
        report, report_files.stamp(to_result(corrected_case(folder, classifier)))
    )
