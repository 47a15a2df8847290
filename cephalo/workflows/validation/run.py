"""Validate a cohort, and write the result into a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cephalo.classification.classifier import load_classifier
from cephalo.core.errors import CephaloError, Notice
from cephalo.io.files import staged, write_json
from cephalo.io.text_files import table_text
from cephalo.storage.overwriting import check_files
from cephalo.storage.own_files import json_with, table_with
from cephalo.workflows.batch.summary import is_batch
from cephalo.workflows.validation.analysis import FORMAT_VERSION, analyse
from cephalo.workflows.validation.comparing import compare_cohort
from cephalo.workflows.validation.pdf import KEYWORD, write_pdf
from cephalo.workflows.validation.subjects import list_subjects
from cephalo.workflows.validation.table import HEADER, error_rows

FIGURES, TABLE, PDF = "validation.json", "errors.csv", "validation.pdf"
_MARKS = {
    FIGURES: json_with("format_version", "landmarks", "rule_class"),
    TABLE: table_with(",".join(HEADER[:4]) + ","),
    PDF: f"/Keywords ({KEYWORD}",
}
_CAUSES_NAMED = 5


def validate_to_folder(
    sources: Sequence[Path],
    output: Path,
    batch: Path | None = None,
    classifier: Path | None = None,
    own_frames: bool = False,
    seed: int = 0,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score a manifest, or folders of markups, and return the content of ``validation.json``.

    A batch that lies in ``output`` supplies the detected points, unless ``batch`` names another.
    """
    check_files(output, _MARKS, overwrite, sources)
    if batch is None and is_batch(output):
        batch = output
    fitted, subjects = load_classifier(classifier), list_subjects(sources, batch)
    given = [path for each in subjects for paths in each.readers.values() for path in paths]
    given += [path for each in subjects for path in each.detected]
    check_files(output, _MARKS, overwrite, [path for path in given if path.name in _MARKS])
    cohort = compare_cohort(subjects, fitted, own_frames)
    if not cohort.compared:
        raise nobody_left(cohort.left_out)
    validation = analyse(cohort, fitted, seed)
    figures = {"format_version": FORMAT_VERSION, **validation.figures}
    with staged(output, last=FIGURES) as scratch:
        table = table_text(error_rows(validation))
        (scratch / TABLE).write_bytes(table.encode(errors="replace"))
        write_pdf(scratch / PDF, validation)
        write_json(scratch / FIGURES, figures)
    return figures


def nobody_left(left_out: dict[str, Notice]) -> CephaloError:
    """Make the refusal of a job that could use no subject, with one example of each cause."""
    examples: dict[str, str] = {}
    for name, cause in left_out.items():
        examples.setdefault(cause.code, f"{name} [{cause.code}]: {cause.message}")
    causes = " ".join(list(examples.values())[:_CAUSES_NAMED])
    return CephaloError("too-few-subjects", f"None of {len(left_out)} subjects is usable. {causes}")
