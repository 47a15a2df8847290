"""Lay out the report's tables: the findings, and the analyses against their norms."""

from collections.abc import Sequence
from typing import Any

from reportlab.platypus import KeepTogether, Table

from cephalo.core.results import amount, margin
from cephalo.measurements.norms import Analysis
from cephalo.measurements.table import Row
from cephalo.reporting.figures import BAR_WIDTH, deviation_bar
from cephalo.reporting.findings import Finding, marked_statement, normal_range
from cephalo.reporting.layout import GREY, RULE, WIDTH, flush, grid, text, title

OTHER_AGE = "\N{DAGGER}"
"""This marks a norm that is used on a child, but was taken on adults or at another age."""


def findings_table(findings: Sequence[Finding]) -> Any:
    """Set each statement beside its measurements. One that is firmly abnormal is bold."""
    cells: list[list[Any]] = [["", "", _note("Value ± 95%"), _note("Normal"), ""]]
    style = flush("MIDDLE", 1.1)
    for finding in findings:
        first = len(cells)
        for row in finding.rows:
            numbers = (row.name, _value(row), _marked(normal_range(row), row))
            cells.append(["", *(text(each, 7.3) for each in numbers), deviation_bar(row)])
        cells[first][0] = text(marked_statement(finding), 8, bold=finding.stands_out, rightIndent=5)
        style.append(("SPAN", (0, first), (0, len(cells) - 1)))
        style.append(("LINEABOVE", (0, first), (-1, first), 0.2, RULE))
    return Table(cells, (WIDTH - 222 - BAR_WIDTH, 100, 68, 54, BAR_WIDTH), style=style)


def short_table(rows: Sequence[Row], width: float) -> Any:
    """List values and norms in a narrow column."""
    cells = [[row.name, _value(row), _marked(normal_range(row), row)] for row in rows]
    return grid([["", "Value", "Normal"], *cells], (width - 98, 52, 46), 6.5)


def analysis_table(analysis: Analysis, rows: Sequence[Row]) -> Any:
    """List one analysis under its name and source, on one page."""
    cells: list[list[Any]] = [["", "Value ± 95%", "Norm", "Deviation", ""]]
    for row in rows:
        bar = text(row.measured.note, 5.5) if row.measured.note else deviation_bar(row)
        cells.append([row.name, _value(row), _marked(row.norm_text, row), row.deviation_text, bar])
    table = grid(cells, (WIDTH - 386, 80, 140, 52, 114), 7)
    return KeepTogether([title(analysis.name), _note(analysis.credit), table])


def _value(row: Row) -> str:
    return f"{amount(row.measured.value, row.measured.unit)} {margin(row.measured.sd)}"


def _marked(norm: str, row: Row) -> str:
    return f"{norm} {OTHER_AGE}" if row.for_other_age else norm


def _note(words: str) -> Any:
    return text(words, 6.5, textColor=GREY)
