"""``report.pdf``: the tracing and the class, and then the measurements against their norms."""

import datetime
from pathlib import Path
from typing import Any

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Frame, KeepInFrame, Spacer, Table

from cephalo.core.case import Case
from cephalo.core.results import Measurement
from cephalo.core.version import __version__
from cephalo.measurements.norms import Norms
from cephalo.measurements.table import overview, rows_of
from cephalo.reporting import figures, fonts, remarks
from cephalo.reporting.layout import GREY, MARGIN, WIDTH, flush, measurement_table, text, title
from cephalo.reporting.summary import DISCLAIMER

_FIGURE, _WARNING = 350, HexColor("#ffe9c7")
_LEGEND = (
    "± beside a value is half its 95% interval from landmark error alone. A bar runs from the "
    "norm's mean to the value, the line on it is that interval, and the grey band is one SD or the "
    "range in brackets. A value too uncertain to place has a grey bar."
)


def write_pdf(
    path: Path,
    case: Case,
    measured: dict[str, Measurement],
    norms: Norms,
    name: str,
    sex: str | None,
    stamp: str,
) -> None:
    chief = overview(norms)
    first = [(chief.name, chief.source, rows_of(chief, norms, measured, sex))]
    groups = [(a.name, a.credit, rows_of(a, norms, measured, sex)) for a in norms.analyses]
    by_sex = f"Norms by sex are the {sex} ones." if sex else "No sex was given: F and M get no bar."
    pages = (
        [
            *_findings(case),
            measurement_table(first, 13),
            *_record(case),
        ],
        [
            measurement_table(groups, 9.3),
            text(remarks.enlargement(case), 6, bold=True, spaceBefore=4),
            text(f"{_LEGEND} {by_sex} {norms.about}", 6, textColor=GREY),
        ],
    )
    canvas = Canvas(str(path), A4, initialFontName=fonts.REGULAR)
    canvas.setCreator(f"Cephalo {__version__}")
    canvas.setKeywords(stamp)
    canvas.setAuthor("")
    canvas.setSubject(DISCLAIMER)
    canvas.setTitle(f"Cephalometric report {name}".strip())
    for number, content in enumerate(pages, start=1):
        # Shrinking a crowded page keeps the report to two, and loses no line.
        fitted = KeepInFrame(WIDTH, A4[1] - 76, [_heading(name, sex), *content], mode="shrink")
        Frame(MARGIN, 44, WIDTH, A4[1] - 74, 0, 0, 0, 0).addFromList([fitted], canvas)
        canvas.setFont(fonts.BOLD, 7)
        canvas.drawString(MARGIN, 30, f"{DISCLAIMER} Do not base a diagnosis or a treatment on it.")
        canvas.setFont(fonts.REGULAR, 7)
        canvas.drawRightString(MARGIN + WIDTH, 30, f"Cephalo {__version__}, page {number} of 2")
        canvas.showPage()
    canvas.save()


def _heading(name: str, sex: str | None) -> Any:
    about = ", ".join(filter(None, (sex, f"printed {datetime.date.today()}")))
    left = [text("Cephalometric report", 13, bold=True), text(about, 7, textColor=GREY)]
    style = [("LINEBELOW", (0, 0), (-1, -1), 0.8, GREY), *flush("TOP")]
    return Table(
        [[left, text(name, 13, alignment=2)]], (170, WIDTH - 170), style=style, spaceAfter=5
    )


def _findings(case: Case) -> list[Any]:
    if (found := case.assessment.classification) is None:
        beside = [text("Class withheld", 18, bold=True), text("The warnings below say why.")]
    else:
        shares = ", ".join(f"{name} {share:.0%}" for name, share in found.probabilities.items())
        *lines, verdict = found.reasons
        beside = [
            text(f"Class {found.label}", 18, bold=True),
            text("The classifier's probabilities:"),
            *(text(line, spaceAfter=6) for line in (shares, *lines)),
            text(verdict, bold=True),
        ]
    figure = [figures.tracing(case, _FIGURE), text(remarks.image(case), 6.5, textColor=GREY)]
    top = Table([[figure, beside]], (_FIGURE + 12, WIDTH - _FIGURE - 12), style=flush("TOP"))
    warnings = [text(line, backColor=_WARNING) for line in remarks.warnings(case)]
    none = text(
        "None of the checks fired. That does not prove the points right: check the tracing."
    )
    return [top, title("Warnings"), *(warnings or [none]), Spacer(0, 8)]


def _record(case: Case) -> list[Any]:
    return [
        text(_LEGEND, 6, textColor=GREY, spaceBefore=3),
        title("Landmarks"),
        text(" ".join(remarks.points(case))),
        title("Versions"),
        *(text(line, 7) for line in remarks.making(case)),
    ]
