"""``summary.csv`` and the order of review, from the case folders as they are now."""

from collections.abc import Mapping
from pathlib import Path

from cephalo.core.errors import CephaloError, Notice
from cephalo.io.text_files import table_text, write_text
from cephalo.measurements.formulas import shipped_definitions
from cephalo.storage.overwriting import check_files
from cephalo.storage.own_files import table_with
from cephalo.workflows.batch import records
from cephalo.workflows.batch.contact_sheet import contact_sheet
from cephalo.workflows.batch.rows import Row, read_row

TABLE = "summary.csv"
PAGE = "summary.html"
MARKS = {TABLE: table_with("subject,status,class,"), PAGE: "<title>Cephalo batch</title>"}
_WITS_NOTE = "Wits_note"


def review_order(output: Path) -> list[Path]:
    """The case folders that hold a result, doubtful ones first; none if there is no batch."""
    rows = sorted(read_rows(output, {}), key=lambda row: row.doubt)
    return [output / row.folder for row in rows if row.has_result]


def refresh(output: Path) -> None:
    """Write the table and the contact sheet again, as after a correction."""
    require_batch(output)
    check_files(output, MARKS, overwrite=False, remedy="move it away")
    write_summary(output, {})


def require_batch(output: Path) -> None:
    if not records.read_roster(output).subjects:
        raise CephaloError(
            "no-batch", f"{output} holds no batch; give the folder that 'cephalo batch' wrote."
        )


def read_rows(output: Path, unrecorded: Mapping[str, Notice]) -> list[Row]:
    roster = records.read_roster(output)
    rows = (
        read_row(name, output / roster.folders[name], roster.settings[name], unrecorded.get(name))
        for name in roster.subjects
    )
    return [row for row in rows if row is not None]


def write_summary(output: Path, unrecorded: Mapping[str, Notice]) -> list[Row]:
    """``unrecorded`` are failures that could not be written into their case folders."""
    written = None
    # Reading again after writing keeps a shard from covering another's newer summary.
    while (rows := read_rows(output, unrecorded)) != written:
        write_text(output / PAGE, contact_sheet(rows, len(records.read_roster(output).subjects)))
        write_text(output / TABLE, _table(rows))
        written = rows
    return rows


def _table(rows: list[Row]) -> str:
    known = shipped_definitions()
    measured = list(dict.fromkeys([*known, *(name for row in rows for name in row.measurements)]))
    measured.insert(measured.index("Wits") + 1, _WITS_NOTE)
    classes = list({name: None for row in rows for name in row.probabilities})
    header = ["subject", "status", "class", "message", "flags", "corrected", "folder"]
    lines = (
        [
            *(row.subject, row.status, row.label),
            " ".join(notice.message for notice in row.notices),
            " ".join(notice.code for notice in row.notices),
            "yes" if row.corrected else "no",
            row.folder,
            *(
                row.wits_note if key == _WITS_NOTE else row.measurements.get(key)
                for key in measured
            ),
            *(round(row.probabilities[c], 4) if c in row.probabilities else None for c in classes),
            row.label_source,
        ]
        for row in rows
    )
    header += [*measured, *(f"p_{name}" for name in classes), "label_source"]
    return table_text([header, *lines])
