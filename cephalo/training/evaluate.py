"""Score a model on annotated radiographs, and say where the score would mislead."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cephalo.checks import of_jobs
from cephalo.core.anatomy import SYMBOLS, rows
from cephalo.core.errors import CephaloError, Notice
from cephalo.core.shapes import present
from cephalo.detection.model import Model
from cephalo.io.files import staged, write_json
from cephalo.io.text_files import number_cell, table_text, write_text
from cephalo.storage.overwriting import check_files
from cephalo.training.examples import CASES, Example
from cephalo.training.outputs import EVALUATION
from cephalo.training.results import Results, run_model
from cephalo.training.scores import scores
from cephalo.training.sheet import draw_sheet, worst_first
from cephalo.training.sources import read_examples

_log = logging.getLogger(__name__)


def evaluate(
    data: Path | Sequence[Path],
    model: Model,
    split: str | None = None,
    output: Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Score a model. ``output`` also gets the scores, every point's error and the worst cases."""
    folders = [data] if isinstance(data, Path) else data
    if not (examples := read_examples(folders, split)):
        raise CephaloError(
            "no-training-data",
            f"{', '.join(map(str, folders))} holds no annotated radiograph in the split "
            f"'{split or 'valid'}'; add them, or choose another with --split.",
        )
    if output is not None:
        check_files(output, EVALUATION, overwrite)
        with staged(output):  # Fail now, and not after the last film.
            pass
    results = run_model(model, examples)
    notices = [*_leaks(examples, model, split), *doubts(results)]
    for notice in notices:
        _log.warning("Warning [%s]: %s", notice.code, notice.message)
    report = {"model": {"name": model.name, "sha256": model.sha256}} | scores(results)
    report["worst_films"] = [examples[index].name for index in worst_first(results)]
    report["warnings"] = [asdict(notice) for notice in notices]
    if output is not None:
        with staged(output, last="scores.json") as scratch:
            write_json(scratch / "scores.json", report)
            write_text(scratch / "errors.csv", _errors_table(results))
            draw_sheet(results).save(scratch / "worst.png")
    return report


def doubts(results: Results) -> Iterator[Notice]:
    """Warn about the reference, the pixel sizes, and the films that the means leave out."""
    examples = results.examples
    for device in sorted({example.device for example in examples}):
        lengths = [_sella_nasion_mm(example) for example in examples if example.device == device]
        yield from of_jobs.implausible_pixel_size(device, np.array(lengths))
    known, placed = present(results.reference), present(results.points)
    automatic = sum(example.automatic for example in examples)
    yield from of_jobs.uncorrected_reference(automatic, known.sum())
    yield from of_jobs.films_refused(np.isnan(results.sigma).all(axis=1).sum(), len(examples))
    yield from of_jobs.points_missing((known & ~placed)[placed.any(axis=1)].sum(), known.sum())


def _sella_nasion_mm(example: Example) -> float:
    sella, nasion = example.completed[rows(("S", "N"))]
    return float(np.linalg.norm(nasion - sella) * example.pixel_mm)


def _leaks(examples: list[Example], model: Model, split: str | None) -> list[Notice]:
    learnt = str(model.card.training.get("data"))
    sources = {e.source for e in examples if e.source == CASES or split is not None}
    held_out = split in ("valid", "test")
    return of_jobs.trained_on(not held_out and any(source in learnt for source in sources))


def _errors_table(results: Results) -> str:
    columns = [results.anatomical_error, results.stated_error, results.sigma]
    table = np.dstack([results.points, results.reference, *columns])
    header = "image,device,landmark,x,y,reference_x,reference_y,error_mm,csv_mm,sigma"
    lines = [
        [example.name, example.device, symbol, *map(number_cell, values)]
        for example, film in zip(results.examples, table, strict=True)
        for symbol, values in zip(SYMBOLS, film, strict=True)
    ]
    return table_text([header.split(","), *lines])
