"""Read a manifest: a table with a row for each subject, and paths relative to itself."""

import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.io import tables
from cephalo.io.damage import opening
from cephalo.io.morphometric import PointOrder, listed_labels

_OPTIONAL = (
    *("spacing", "series", "slice_step", "voxel_width"),
    *("landmarks", "reference", "order", "specimen"),
)


@dataclass(frozen=True)
class Entry:
    """One row of a manifest."""

    subject: str
    cells: dict[str, str]
    base: Path

    def path(self, column: str) -> Path:
        return self._resolve(self.cells[column])

    def paths(self, column: str) -> list[Path]:
        """Find the files of a cell, which may list them with ``;`` or ``|``, or use ``*``."""
        if os.path.exists(whole := self.path(column)):
            return [whole]
        found = []
        for part in filter(None, map(str.strip, re.split(r"[;|\n]", self.cells[column]))):
            path = self._resolve(part)
            matches = sorted(glob.glob(glob.escape(str(path)).replace("[*]", "*")))
            found += [Path(match) for match in matches] or [path]
        return found

    def point_order(self) -> PointOrder:
        """Say how to read the row's TPS or NTS files. The cell ``order`` may name a file."""
        order = self.cells.get("order") or None
        is_file = order and (os.path.isfile(self.path("order")) or not re.search(r"[,;\s]", order))
        labels = listed_labels(self.path("order") if is_file else order)
        return PointOrder(labels, self.cells.get("specimen") or self.subject)

    def _resolve(self, text: str) -> Path:
        # A manifest from Windows has backslashes, and quotes from "Copy as path".
        text = os.path.expanduser(text.strip('"').replace("\\", "/").replace("\0", ""))
        return self.base / text


def read_manifest(path: Path, column: str) -> list[Entry]:
    """Read the rows of a manifest, which must have the columns ``subject`` and ``column``."""
    with opening(path):
        path.stat()
        if path.is_dir() or path.suffix.lower() not in tables.SUFFIXES:
            raise _bad(f"{path.name} is not a manifest; give a table saved as .csv or .xlsx.")
        found = tables.read_table(path, [("subject", column)], ("path", "label", *_OPTIONAL))
    if found is None:
        raise _bad(f"{path.name} has no header row with 'subject' and '{column}'; add one.")
    entries, lines = [], dict[str, int]()
    for row in found[1]:
        # The apostrophe with which Cephalo's own tables keep a name from being a formula.
        subject = re.sub(r"^'(?=[=+@-])", "", row.cells["subject"])
        where = f"Line {row.line} of {path.name}"
        if "\n" in subject + row.cells[column]:
            raise _bad(f"{where} has a line break in its subject or {column}; remove it.")
        if row.overflows:
            raise _bad(f"{where} ({row.text}) has more cells than the header; quote its commas.")
        if not subject:
            raise _bad(f"{where} ({row.text}) has no subject; name it or remove the line.")
        if lines.setdefault(subject, row.line) != row.line:
            raise CephaloError(
                "duplicate-subject",
                f"{where} repeats the subject '{subject}' of line {lines[subject]}; "
                "give each subject one row and its own name.",
            )
        blank = {c: "" for c in _OPTIONAL if row.cells.get(c, "").casefold() in tables.BLANK}
        entries.append(Entry(subject, row.cells | blank, path.absolute().parent))
    if not entries:
        raise _bad(f"{path.name} lists no subject below its header; add them.")
    return entries


def _bad(message: str) -> CephaloError:
    return CephaloError("bad-manifest", message)
