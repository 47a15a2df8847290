"""Write ``report.pdf``: one page to sign, and then whatever else the user asked for."""

import datetime
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reportlab.lib.colors import HexColor, black
from reportlab.platypus import HRFlowable, KeepInFrame, PageBreak, Spacer, Table

from cephalo.core.case import Case
from cephalo.core.patient import Patient
from cephalo.measurements import measure_case
from cephalo.measurements.norms import Analysis, Norms
from cephalo.measurements.table import Row, overview, rows_of
from cephalo.reporting import figures, remarks, tables
from cephalo.reporting.findings import findings_of, footnote, normal_range
from cephalo.reporting.frontal import draw_frontal
from cephalo.reporting.layout import GREY, HEIGHT, WIDTH, flush, text, title, write_pages
from cephalo.reporting.outlines import caption
from cephalo.reporting.summary import shares_line

_FIGURE, _BESIDE = 330, WIDTH - 342
"""The widths of the tracing, and of the column beside it."""
_FURTHER = ("Interincisal", "H-angle", "Z-angle", "Soft-facial-angle")
_WARNING = HexColor("#ffe9c7")
_LEGEND = "± and the line are the 95% interval from landmark error; the grey band is the norm."


def write_pdf(
    path: Path,
    case: Case,
    patient: Patient,
    norms: Norms,
    analyses: Sequence[tuple[Analysis, list[Row]]],
    true_size: bool,
    stamp: str,
) -> None:
    """Write the report. ``stamp`` becomes its keyword, by which it is known to be current."""
    # Shrinking a crowded first page keeps the signature on it, and loses no line.
    first = Table([[_first_page(case, patient, norms)]], WIDTH, style=flush("TOP", 0))
    content = [KeepInFrame(WIDTH, HEIGHT, [first], mode="shrink")]
    if analyses:
        rows = [row for _, its_rows in analyses for row in its_rows]
        about = [_LEGEND, remarks.on_norms(patient, rows), remarks.enlargement(case), norms.about]
        content += [PageBreak(), _small(" ".join(about))]
        content += [tables.analysis_table(*each) for each in analyses]
    if true_size:
        advice = "Print at 100%, not fitted to the page, and check that the ruler is 100 mm long."
        notes = " ".join([advice, caption(case), remarks.enlargement(case)])
        content += [PageBreak(), title("Tracing at true size"), _small(notes)]
        content.append(figures.true_size_tracing(case, WIDTH, HEIGHT - 60))
    whose = ", ".join(filter(None, (patient.name, patient.patient_id, patient.image_date)))
    write_pages(path, f"Cephalometric report {patient.name}".strip(), content, stamp, whose)


def _first_page(case: Case, patient: Patient, norms: Norms) -> list[Any]:
    findings = findings_of(case, patient, norms)
    further = rows_of(
        overview(norms, _FURTHER), norms, measure_case(case, norms), patient.sex, patient.age
    )
    further = [row for row in further if row.measured.value is not None and normal_range(row)]
    rows = [row for finding in findings for row in finding.rows] + further
    page = [*_record(patient), _class_line(case)]
    if findings:
        ranges = "Ranges are customary, or for the lips Ricketts's."
        if not norms.are_shipped:
            ranges = "Ranges are the clinic's own where it has one, except for ANB."
        page += [tables.findings_table(findings), _small(f"{_LEGEND} {ranges}")]
    page.append(text(f"{footnote(findings)} {remarks.on_age(rows)}", 7, spaceBefore=2))
    if warnings := remarks.warnings(case):
        page.append(title("Check before signing"))
        page += [text(line, 7.5, backColor=_WARNING) for line in warnings]
    figure = [figures.tracing(case, _FIGURE), _small(f"{remarks.image(case)} {caption(case)}")]
    columns = [[figure, "", _beside_the_tracing(case, further if findings else [])]]
    return [
        *page,
        Table(columns, (_FIGURE, WIDTH - _FIGURE - _BESIDE, _BESIDE), style=flush("TOP", 4)),
        text(" ".join(remarks.points(case)), 7, spaceBefore=4),
        _small(" ".join(remarks.making(case))),
        Spacer(0, 10),
        _fields({"Clinician": patient.clinician, "Signature": "", "Date": ""}, (190, 230, 103)),
    ]


def _record(patient: Patient) -> list[Any]:
    printed = text(f"Printed {datetime.date.today()}", 7, textColor=GREY, alignment=2)
    fields = {
        "Patient": patient.name,
        "Patient ID": patient.patient_id,
        "Sex": patient.sex or "",
        "Age": "" if patient.age is None else f"{round(patient.age, 1):g} years",
        "Date of the image": patient.image_date,
    }
    heading = [[text("Cephalometric report", 13, bold=True), printed]]
    return [
        Table(heading, WIDTH / 2, style=flush("MIDDLE")),
        _fields(fields, (190, 110, 55, 65, 103)),
    ]


def _fields(fields: dict[str, str], widths: Sequence[float]) -> Any:
    """Make a row of a form. What the user did not type is a line to write on."""
    values = [text(value, 9) if value else Spacer(0, 12) for value in fields.values()]
    labels = [[HRFlowable(width="100%", thickness=0.4, color=black), _small(x)] for x in fields]
    style = [*flush("BOTTOM", 0), ("RIGHTPADDING", (0, 0), (-2, -1), 8)]
    return Table([values, labels], widths, style=style, spaceBefore=4)


def _class_line(case: Case) -> Any:
    found = case.assessment.classification
    if found is None:
        cells = [text("Class withheld", 14, bold=True), text("The warnings below say why.")]
    else:
        shares = text(f"Probabilities: {shares_line(found.probabilities, ', ')}")
        heading = f"Skeletal Class {found.label}"
        if found.boundary not in (None, "IIIA/IIIB"):
            heading += ", borderline"
        cells = [text(heading, 14, bold=True), shares]
    return Table([cells], (260, WIDTH - 260), style=flush("MIDDLE"), spaceBefore=6)


def _beside_the_tracing(case: Case, further: list[Row]) -> list[Any]:
    column = []
    if found := case.assessment.classification:
        column += [title("The class"), *(text(line, 7, spaceAfter=2) for line in found.reasons)]
    if further:
        column += [title("Further measurements"), tables.short_table(further, _BESIDE)]
    if case.frontal is not None and case.landmarks3d is not None:
        column += [title("From the front"), figures.photograph(draw_frontal(case), 0.8 * _BESIDE)]
    return column


def _small(words: str) -> Any:
    return text(words, 6.2, textColor=GREY, spaceBefore=2)
