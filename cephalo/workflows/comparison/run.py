"""Compare two cases, and write the comparison's folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from PIL.PngImagePlugin import PngInfo

from cephalo.core.errors import CephaloError
from cephalo.io.files import staged, write_json
from cephalo.io.text_files import table_text
from cephalo.storage.folder import OVERLAY, is_case
from cephalo.storage.overwriting import check_files
from cephalo.workflows.comparison.changes import describe
from cephalo.workflows.comparison.picture import draw_both
from cephalo.workflows.comparison.scans import Visit
from cephalo.workflows.comparison.superimpose import superimpose

TABLE, RECORD = "changes.csv", "compare.json"
_COLUMNS = ("before", "after", "change", "unit", "uncertainty", "verdict", "note")
_MARKS = {TABLE: ",".join(_COLUMNS), RECORD: '"superimposition"', OVERLAY: "cephalo compare"}


def run_comparison(
    visits: Sequence[Visit], output: Path, sella_nasion: bool, model: Path | None, overwrite: bool
) -> dict[str, Any]:
    if is_case(output):
        raise CephaloError(
            "would-overwrite", f"{output} is a case folder; give the comparison one of its own."
        )
    check_files(output, _MARKS, overwrite)
    both = superimpose(visits, sella_nasion, model)
    found, tags = describe(both), PngInfo()
    tags.add_text("Software", _MARKS[OVERLAY])
    lines = [[key, *(one[name] for name in _COLUMNS)] for key, one in found["changes"].items()]
    with staged(output, last=RECORD) as scratch:
        (scratch / TABLE).write_bytes(table_text([["measurement", *_COLUMNS], *lines]).encode())
        draw_both(both, found).save(scratch / OVERLAY, compress_level=3, pnginfo=tags)
        write_json(scratch / RECORD, found)
    return found
