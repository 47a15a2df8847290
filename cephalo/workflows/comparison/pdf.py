"""Write a comparison's PDF: the tracings and the chief changes first, and then every change."""

from pathlib import Path
from typing import Any

from PIL.Image import Image
from reportlab.platypus import PageBreak

from cephalo.core.anatomy import NAMES
from cephalo.core.case import Case
from cephalo.core.results import amount
from cephalo.measurements.asymmetry import DEFINITIONS
from cephalo.measurements.formulas import shipped_definitions
from cephalo.reporting.figures import photograph
from cephalo.reporting.layout import GREY, WIDTH, grid, text, title, write_pages
from cephalo.reporting.outlines import caption
from cephalo.storage.report_files import COMPARISON
from cephalo.workflows.comparison import wording
from cephalo.workflows.comparison.changes import BEYOND
from cephalo.workflows.comparison.regions import REGIONS

_PICTURE_SIDE, _NAME_WIDTH = 470, 165
_MOST_VISITS_WITH_VALUES = 4
"""A longer series has room for its changes alone. The CSV has every value."""
_LINES = {"Po-Or": "Frankfort plane", "S-N": "sella-nasion line"}


def write_pdf(path: Path, picture: Image, first: Case, found: dict[str, Any]) -> None:
    """Write the pages for the content of a ``compare.json``."""
    record = found["superimposition"]
    heading = f"Superimposition on the {REGIONS[record['region']].name}"
    how_to_read = (
        "A change in bold is larger than its uncertainty (±, 95%). Forward and down are along and "
        f"across the first visit's {_LINES.get(record['forward'], record['forward'])}."
    )
    moves = [key for key in found["changes"] if key.endswith(("-forward", "-down"))]
    content = [
        text(heading, 14, bold=True, spaceAfter=3),
        *(text(line) for line in wording.method_lines(found)),
        *(text(f"Review: {each['message']}", bold=True) for each in found["warnings"]),
        title("Tracings"),
        photograph(picture, _PICTURE_SIDE),
        text(caption(first), 7, textColor=GREY),
        title("Chief changes"),
        _table(found, wording.chief_keys(found)),
        text(how_to_read, 7, textColor=GREY, spaceBefore=3),
        PageBreak(),
        title("Measurements"),
        _table(found, [key for key in found["changes"] if key not in moves]),
        title("How far each landmark moved"),
        _table(found, moves),
    ]
    write_pages(path, heading, content, COMPARISON, running_head=heading)


def _table(found: dict[str, Any], keys: list[str]) -> Any:
    """Make one table of all visits: their values, and each later one's change from the first."""
    names, pairs = wording.visit_names(found), wording.pairs_of(found)
    with_values = len(names) <= _MOST_VISITS_WITH_VALUES
    changes = ["Change"] if len(pairs) == 1 else [f"Change to {n.lower()}" for n in names[1:]]
    lines: list[list[Any]] = [["", *(names if with_values else []), *changes]]
    for key in keys:
        last = found["changes"][key]
        entries = [pair["changes"].get(key) or dict.fromkeys(last) for pair in pairs]
        values = [last["before"], *(entry["after"] for entry in entries)] if with_values else []
        name = f"{_name_of(key)} ({last['note']})" if last["note"] else _name_of(key)
        cells = ["-" if value is None else amount(value, last["unit"]) for value in values]
        lines.append([name, *cells, *map(_change_cell, entries)])
    columns = len(lines[0]) - 1
    shares = [1.0] * (columns - len(changes)) + [1.5] * len(changes)
    widths = [(WIDTH - _NAME_WIDTH) * share / sum(shares) for share in shares]
    return grid(lines, [_NAME_WIDTH, *widths], size=7)


def _change_cell(entry: dict[str, Any]) -> Any:
    if entry["change"] is None:
        return "-"
    return text(wording.change_text(entry), 7, bold=entry["verdict"] == BEYOND)


def _name_of(key: str) -> str:
    if (definition := shipped_definitions().get(key) or DEFINITIONS.get(key)) is not None:
        return definition.name
    symbol, _, way = key.rpartition("-")
    return f"{NAMES[symbol]}, {way}" if symbol in NAMES else key
