"""Write text in one step, so that a reader or a second writer never meets half a file."""

import csv
import io
import json
import uuid
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cephalo.core.errors import CephaloError


def write_text(path: Path, text: str) -> None:
    data = text.encode("utf-8", errors="replace")
    scratch = path.with_name(f".{uuid.uuid4().hex[:8]}.partial")
    try:
        if not path.is_file() or path.read_bytes() != data:
            path.parent.mkdir(parents=True, exist_ok=True)
            scratch.write_bytes(data)
            scratch.replace(path)
    except OSError as error:
        raise CephaloError(
            "cannot-write",
            f"Cannot write {path} ({error.strerror}); close it if another program has it open, "
            "or choose another place.",
        ) from error
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_versioned(path: Path, version: int, content: dict[str, Any]) -> None:
    stored = {"format_version": version} | content
    write_text(path, json.dumps(stored, indent=2, allow_nan=False) + "\n")


def table_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV in which no text can be a spreadsheet's formula."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    risky = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if risky else cell
