"""Lay out paragraphs, tables and pages, for the report and every other PDF."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import BaseDocTemplate, Frame, PageTemplate, Paragraph, Table

from cephalo.core.version import __version__
from cephalo.reporting import fonts
from cephalo.reporting.summary import DISCLAIMER

MARGIN, WIDTH, HEIGHT = 36, A4[0] - 72, A4[1] - 70
GREY, RULE = HexColor("#555555"), HexColor("#c8ccd0")
_LONGEST_RUNNING_HEAD = 100


def write_pages(
    path: Path, heading: str, content: list[Any], keywords: str = "", running_head: str = ""
) -> None:
    """Write a PDF of numbered A4 pages. The content flows, and a ``PageBreak`` starts a page."""

    def footer(canvas: Any, document: Any) -> None:
        if document.page > 1:
            head = text(running_head[:_LONGEST_RUNNING_HEAD], 7, alignment=2)
            head.wrapOn(canvas, WIDTH, MARGIN)
            head.drawOn(canvas, MARGIN, HEIGHT + 44)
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
    return Paragraph(fonts.markup(words), _style(size, bold, **looks))


def _style(size: float, bold: bool = False, **looks: Any) -> Any:
    font = {"fontName": fonts.BOLD if bold else fonts.REGULAR, "fontSize": size}
    return ParagraphStyle("", **font | {"leading": 1.3 * size} | looks)
