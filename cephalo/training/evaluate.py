"""Score a model on annotated radiographs, and say where the score would mislead."""

import csv
import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from cephalo.core.anatomy import SYMBOLS, rows
from cephalo.core.errors import CephaloError, Notice
from cephalo.core.shapes import present
from cephalo.detection.model import Model
from cephalo.io.files import staged, write_json
from cephalo.training.examples import CASES, Example
from cephalo.training.honesty import honesty
from cephalo.training.results import Results, run_model
from cephalo.training.scores import scores
from cephalo.training.sheet import draw_sheet, worst_first
from cephalo.training.sources import read_examples

_SELLA_NASION_MM = (50.0, 90.0)
"""From a small child to a large man on an enlarged film."""
_log = logging.getLogger(__name__)


def evaluate(
    data: Path | Sequence[Path], model: Model, split: str | None = None, output: Path | None = None
) -> dict[str, Any]:
    """The scores. ``output`` also gets them, with every point's error and the worst cases."""
    folders = [data] if isinstance(data, Path) else data
    if not (examples := read_examples(folders, split)):
        raise CephaloError(
            "no-training-data",
            f"{', '.join(map(str, folders))} holds no annotated radiograph in the split "
            f"'{split or 'valid'}'; add them, or choose another with --split.",
        )
    if output is not None:
        with staged(output):  # Fail now, and not after the last film.
            pass
    results = run_model(model, examples)
    notices = [*_leaks(examples, model, split), *doubts(results)]
    for notice in notices:
        _log.warning("Warning [%s]: %s", notice.code, notice.message)
    report = {"model": {"name": model.name, "sha256": model.sha256}} | scores(results)
    report |= honesty(results)
    report["worst_films"] = [examples[index].name for index in worst_first(results)]
    report["warnings"] = [asdict(notice) for notice in notices]
    if output is not None:
        with staged(output, last="scores.json") as scratch:
            write_json(scratch / "scores.json", report)
            _write_errors(scratch / "errors.csv", results)
            draw_sheet(results).save(scratch / "worst.png")
    return report


def doubts(results: Results) -> Iterator[Notice]:
    """About the reference, the pixel sizes, and films that the means leave out."""
    examples, (least, most) = results.examples, _SELLA_NASION_MM
    for device in sorted({example.device for example in examples}):
        own = [example for example in examples if example.device == device]
        lengths = np.array(
            [
                np.linalg.norm(np.diff(e.completed[rows(("S", "N"))], axis=0)) * e.pixel_mm
                for e in own
            ]
        )
        if len(odd := lengths[(lengths < least) | (lengths > most)]):
            yield Notice(
                "implausible-pixel-size",
                f"By the stated pixel size, sella to nasion is about {np.median(odd):.0f} mm on "
                f"{len(odd)} of {len(own)} radiographs of {device}, and about 70 mm in life; "
                "go by anatomical mm, not by csv_mm.",
            )
    known = present(results.reference)
    if automatic := sum(example.automatic for example in examples):
        yield Notice(
            "uncorrected-reference",
            f"{automatic} of {known.sum()} reference points are still a model's own answer, which "
            "flatters that model and no other; compare models on points that a person placed.",
        )
    if refused := int(np.isnan(results.sigma).all(axis=1).sum()):
        yield Notice(
            "films-refused",
            f"The model found no face in {refused} of {len(examples)} radiographs, which the "
            "means leave out; go by the success rates.",
        )
    placed = present(results.points)
    if dropped := int((known & ~placed)[placed.any(axis=1)].sum()):
        yield Notice(
            "points-missing",
            f"The model gave no place for {dropped} of {known.sum()} points, which the means "
            "leave out; go by the success rates.",
        )


def _leaks(examples: list[Example], model: Model, split: str | None) -> Iterator[Notice]:
    learnt = str(model.card.training.get("data"))
    sources = {e.source for e in examples if e.source == CASES or split is not None}
    if split not in ("valid", "test") and any(source in learnt for source in sources):
        yield Notice(
            "trained-on",
            "The model may have been trained on these radiographs, which flatters it; "
            "give --split valid for those that training holds out.",
        )


def _write_errors(path: Path, results: Results) -> None:
    columns = [results.anatomical_error, results.stated_error, results.sigma]
    table = np.dstack([results.points, results.reference, *columns])
    with path.open("w", encoding="utf-8", errors="replace", newline="") as stream:
        writer = csv.writer(stream)
        header = "image device landmark x y reference_x reference_y error_mm csv_mm sigma"
        writer.writerow(header.split())
        for example, film in zip(results.examples, table, strict=True):
            for symbol, values in zip(SYMBOLS, film, strict=True):
                numbers = ["" if np.isnan(value) else f"{value:.3f}" for value in values]
                writer.writerow([example.name, example.device, symbol, *numbers])
