"""Write the report of every case in a batch."""

from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.core.patient import Patient
from cephalo.storage import folder as cases
from cephalo.storage import report_files
from cephalo.storage.own_files import is_own
from cephalo.storage.report_exports import ReportRequest
from cephalo.workflows.batch.rows import Row
from cephalo.workflows.one_case import report_on


def write_reports(output: Path, rows: list[Row], classifier: Path | None) -> dict[str, str]:
    """Write each report that is absent or out of date, and say why any could not be written."""
    faults = {}
    for row in (row for row in rows if row.has_result):
        folder = output / row.folder
        try:
            with cases.open_result(folder) as result:
                is_current = is_own(folder / report_files.PDF, report_files.stamp(result))
            if not is_current:
                request = ReportRequest(Patient(name=row.subject))
                report_on(folder, request, None, classifier, overwrite=False)
        except CephaloError as error:
            faults[row.subject] = error.message
    return faults
