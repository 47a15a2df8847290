"""The report's paragraphs, and its table of measurements."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import BaseDocTemplate, Frame, PageTemplate, Paragraph, Table

from cephalo.core.results import amount, margin
from cephalo.core.version import __version__
from cephalo.measurements.table import Row
from cephalo.reporting import figures, fonts
from cephalo.reporting.summary import DISCLAIMER

MARGIN, WIDTH, HEIGHT = 36, A4[0] - 72, A4[1] - 70
GREY, RULE, _TINT = map(HexColor, ("#555555", "#c8ccd0", "#edf1f5"))
_COLUMNS = (134, 58, 40, 132, figures.BAR_WIDTH + 4, WIDTH - 480)


def measurement_table(groups: list[tuple[str, str, list[Row]]], height: float) -> Any:
    """A group is a name, its source and its rows."""
    cells: list[list[Any]] = [["", "Value", "95%", "Norm", "Deviation", ""]]
    style = [
        ("FONT", (0, 0), (-1, -1), fonts.REGULAR, 7, 8.4),
        ("FONT", (0, 0), (-1, 0), fonts.BOLD, 7, 8.4),
        ("ALIGN", (1, 0), (1, -1), "RIGHT"),
        ("ALIGN", (4, 0), (4, -1), "CENTER"),
        ("ALIGN", (5, 0), (5, -1), "RIGHT"),
        ("LINEBELOW", (0, 0), (-1, -1), 0.2, RULE),
        *flush("MIDDLE", (height - 8.6) / 2),
        ("LEFTPADDING", (2, 0), (2, -1), 5),
    ]
    for name, source, rows in groups:
        line = (0, len(cells)), (-1, len(cells))
        style += [("SPAN", *line), ("BACKGROUND", *line, _TINT)]
        heading = f'<font name="{fonts.BOLD}" size="7.5">{fonts.markup(name)}</font> &nbsp;'
        cells.append([Paragraph(heading + fonts.markup(source), style_of(5.6, leading=9.5))])
        for row in rows:
            one = row.measured
            value, bar = amount(one.value, one.unit), figures.deviation_bar(row)
            cells.append([text(row.name, 7, leading=8.4), value, margin(one.sd), row.norm_text])
            cells[-1] += [text(one.note, 6) if one.note else bar, row.deviation_text]
            style += [("SPAN", (4, len(cells) - 1), (5, len(cells) - 1))] * bool(one.note)
    return Table(cells, _COLUMNS, style=style)


def write_pages(path: Path, heading: str, content: list[Any], keywords: str = "") -> None:
    """Write a PDF of numbered A4 pages. The content flows, and a ``PageBreak`` starts a page."""

    def footer(canvas: Any, document: Any) -> None:
        canvas.setFont(fonts.BOLD, 7)
        canvas.drawString(MARGIN, 26, f"{DISCLAIMER} Do not base a diagnosis or a treatment on it.")
        canvas.setFont(fonts.REGULAR, 7)
        canvas.drawRightString(MARGIN + WIDTH, 26, f"Cephalo {__version__}, page {document.page}")

    document = BaseDocTemplate(
        str(path),
        pagesize=A4,
        pageTemplates=[PageTemplate(frames=Frame(MARGIN, 40, WIDTH, HEIGHT, 0, 0, 0, 0))],
        title=heading,
        author="",
        subject=DISCLAIMER,
        creator=f"Cephalo {__version__}",
        keywords=keywords,
        initialFontName=fonts.REGULAR,
    )
    document.pageTemplates[0].onPageEnd = footer
    document.build(content)


def grid(rows: Sequence[Sequence[Any]], widths: Sequence[float], size: float = 7.5) -> Any:
    """Make a ruled table whose first row is its header. A cell is a text or any flowable."""
    cells = [
        [text(cell, size, bold=number == 0) if isinstance(cell, str) else cell for cell in row]
        for number, row in enumerate(rows)
    ]
    style = [("LINEBELOW", (0, 0), (-1, -1), 0.2, RULE), *flush("MIDDLE", 1.2)]
    return Table(cells, widths, style=style, repeatRows=1, hAlign="LEFT")


def flush(vertical: str, room: float = 2) -> list[tuple[Any, ...]]:
    """Give the style of a table whose cells have no padding at their sides."""
    sides = {"LEFTPADDING": 0, "RIGHTPADDING": 0, "TOPPADDING": room, "BOTTOMPADDING": room}
    return [(key, (0, 0), (-1, -1), value) for key, value in (sides | {"VALIGN": vertical}).items()]


def title(words: str) -> Any:
    """Make the heading of a section."""
    return text(words, 9, bold=True, spaceBefore=7, spaceAfter=2)


def text(words: str, size: float = 8, bold: bool = False, **looks: Any) -> Any:
    """Make a paragraph of plain text in any script. ``looks`` are those of a ParagraphStyle."""
    return Paragraph(fonts.markup(words), style_of(size, bold, **looks))


def style_of(size: float, bold: bool = False, **looks: Any) -> Any:
    font = {"fontName": fonts.BOLD if bold else fonts.REGULAR, "fontSize": size}
    return ParagraphStyle("", **font | {"leading": 1.3 * size} | looks)
