"""The jobs on one case folder: make it, bring it up to date, and report on it."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cephalo import pipeline
from cephalo.classification.classifier import load_classifier
from cephalo.core.case import Case, Tracing
from cephalo.core.errors import CephaloError, within_memory
from cephalo.core.records import Origin
from cephalo.io.files import PathLike, versioned_json
from cephalo.storage import folder, whereabouts
from cephalo.storage.as_input import case_named_by
from cephalo.storage.result import FORMAT_VERSION, tracing_of
from cephalo.workflows.batch.records import RECORD

AnyTracing = TypeVar("AnyTracing", bound=Tracing)


def make_and_write(
    make: Callable[[], Case],
    inputs: list[Path],
    output: Path,
    origin: Origin,
    overwrite: bool,
    in_place: bool = False,
    series: int | None = None,
) -> dict[str, Any]:
    """Make a case and write its folder, or record there why it was refused.

    ``in_place`` means that the case is the folder's own, whose markups and radiograph stay.
    """
    origin = replace(origin, files=tuple(Path(os.path.abspath(path)).name for path in inputs))
    try:
        with within_memory():
            case = make()
    except CephaloError as error:
        earlier = False
        with suppress(CephaloError):  # The input's fault is the one to report.
            earlier = folder.write_refusal(error, output, origin)
        if earlier:
            kept = f"{error.message.removesuffix('.')} (the earlier result in {output} is kept)."
            raise CephaloError(error.code, kept) from error
        raise
    if in_place:
        return folder.write_case(case, output, keep_inputs=True)
    # Checked last, so that a correction saved during the run is safe too.
    if not overwrite:
        folder.check_replaceable(output, case, inputs)
    case = replace(case, origin=replace(origin, series=case.origin.series))
    if inputs:
        whereabouts.remember(case, inputs[0], series)
    return folder.write_case(case, output)


def corrected_case(place: Path, classifier: Path | None) -> Case:
    """Measure and classify a folder's case as its markups are now."""
    fitted, stored = load_classifier(classifier), folder.read_case(place)
    if classifier is None and (own := stored.own_classifier):
        raise CephaloError(
            "other-classifier", f"This case was classified with {own}; give --classifier again."
        )
    return pipeline.case_from_corrections(stored, fitted)


def report_on(
    place: Path,
    name: str,
    sex: str | None,
    output: Path | None,
    norms: Path | None,
    classifier: Path | None,
    overwrite: bool,
) -> Path:
    """Write a case's report. One that goes into the case's own folder also updates its result."""
    from cephalo.storage.report_exports import write_report

    case = noting_refusal(corrected_case(place, classifier), place)
    written = write_report(case, output or place, name, sex, norms, overwrite)
    if output is None and not case.later_refusal and _corrected_since(place, case):
        folder.write_case(case, place, keep_inputs=True)
    return written


def case_folder(path: PathLike) -> Path:
    """Find the case folder that a user's path names, or refuse the path."""
    if (found := case_named_by(Path(path))) is None:
        raise CephaloError(
            "no-result", f"{path} is no case folder; give one that 'cephalo analyze' wrote."
        )
    return found


def typed_name(case: PathLike) -> str:
    """Give the name that heads a report by default.

    A folder's name may be a patient's, so it counts only where the caller spelt and chose it.
    """
    place = case_folder(case)
    return "" if (place / RECORD).exists() or place.name == ".." else place.name


def noting_refusal(tracing: AnyTracing, place: Path) -> AnyTracing:
    """Note on a folder's tracing whether a later run into that folder was refused."""
    return replace(tracing, later_refusal=(place / folder.REFUSED).exists())


def _corrected_since(place: Path, now: Tracing) -> bool:
    with versioned_json(place / folder.RESULT, "result", FORMAT_VERSION) as result:
        return bool(tracing_of(result).landmarks.differ_from(now.landmarks.positions).any())
