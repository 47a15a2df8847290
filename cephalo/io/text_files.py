"""Write single text files, and lay out tables that are safe to open in a spreadsheet."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any

from cephalo.io.files import json_text, staged


def write_text(path: Path, text: str) -> None:
    """Replace one file. If it has this text already it is left alone, as it may be open."""
    content = text.encode("utf-8", errors="replace")
    with suppress(OSError):
        if path.read_bytes() == content:
            return
    with staged(path.parent) as scratch:
        (scratch / path.name).write_bytes(content)


def write_versioned(path: Path, version: int, content: dict[str, Any]) -> None:
    """Replace one JSON file, which starts with its format's version."""
    write_text(path, json_text({"format_version": version} | content))


def table_text(rows: Iterable[Sequence[object]]) -> str:
    """Lay out rows as CSV in which no text can be a spreadsheet's formula."""
    text = io.StringIO()
    csv.writer(text).writerows([_never_a_formula(cell) for cell in row] for row in rows)
    return text.getvalue()


def number_cell(value: float) -> Decimal | None:
    """Make a table's cell with three decimals, or an empty one for NaN."""
    return None if math.isnan(value) else Decimal(f"{value:.3f}")


def _never_a_formula(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return cell
