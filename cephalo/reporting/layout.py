"""The report's paragraphs, and its table of measurements."""

from typing import Any

from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.platypus import Paragraph, Table

from cephalo.core.results import amount, margin
from cephalo.measurements.table import Row
from cephalo.reporting import figures, fonts

MARGIN, WIDTH = 36, A4[0] - 72
GREY, _RULE, _TINT = map(HexColor, ("#555555", "#c8ccd0", "#edf1f5"))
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
        ("LINEBELOW", (0, 0), (-1, -1), 0.2, _RULE),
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


def flush(vertical: str, room: float = 2) -> list[tuple[Any, ...]]:
    sides = {"LEFTPADDING": 0, "RIGHTPADDING": 0, "TOPPADDING": room, "BOTTOMPADDING": room}
    return [(key, (0, 0), (-1, -1), value) for key, value in (sides | {"VALIGN": vertical}).items()]


def title(words: str) -> Any:
    return text(words, 9, bold=True, spaceBefore=7, spaceAfter=2)


def text(words: str, size: float = 8, bold: bool = False, **looks: Any) -> Any:
    return Paragraph(fonts.markup(words), style_of(size, bold, **looks))


def style_of(size: float, bold: bool = False, **looks: Any) -> Any:
    font = {"fontName": fonts.BOLD if bold else fonts.REGULAR, "fontSize": size}
    return ParagraphStyle("", **font | {"leading": 1.3 * size} | looks)
