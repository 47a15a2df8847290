"""The public functions that start from case folders."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cephalo import __version__
from cephalo.api import PathLike, corrected_case, optional_path
from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError, Notice, within_memory
from cephalo.io.files import versioned_json
from cephalo.measurements.norms import checked_sex
from cephalo.storage import folder
from cephalo.storage.as_input import case_named_by
from cephalo.storage.result import FORMAT_VERSION, landmarks_of
from cephalo.workflows.batch.records import RECORD

_LATER_REFUSAL = Notice(
    "later-refusal",
    "A later run into this case's folder was refused, and this is the earlier result; check that "
    "it is the one that you mean.",
)


def report(
    case: PathLike,
    output: PathLike | None = None,
    *,
    name: str | None = None,
    sex: str | None = None,
    norms: PathLike | None = None,
    classifier: PathLike | None = None,
    overwrite: bool = False,
) -> Path:
    """Write ``report.pdf`` and its exports into ``output``, by default the case folder.

    ``name`` heads the pages; by default it is the folder's as ``case`` spells it, and none if a
    batch chose that.
    ``sex`` is female or male. Returns the PDF's path, or raises CephaloError.
    """
    from cephalo.storage.report_exports import write_report

    sex, place = checked_sex(sex), _case_folder(case)
    now = corrected_case(place, optional_path(classifier))
    name = typed_name(place) if name is None else name
    refused = _refusals(place)
    shown = replace(now, input_notices=refused + now.input_notices)
    written = write_report(shown, Path(output or place), name, sex, optional_path(norms), overwrite)
    if output is None and not refused and _corrected_since(place, now):
        now = replace(now, provenance=now.provenance | {"cephalo": __version__})
        folder.write_case(now, place, keep_inputs=True)
    return written


def compare(
    before: PathLike,
    after: PathLike,
    output: PathLike,
    *,
    scans: Sequence[PathLike] | None = None,
    sella_nasion: bool = False,
    model: PathLike | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Superimpose two case folders, write the changes, and return ``compare.json`` as a dict.

    ``scans`` are the two cases' volumes, which are otherwise looked for where they were analysed.
    """
    from cephalo.workflows.comparison.run import run_comparison
    from cephalo.workflows.comparison.scans import Visit

    if scans is not None and (len(scans) != 2 or sella_nasion):
        raise ValueError("scans must be two paths, and cannot go with sella_nasion")
    visits = []
    for case, scan in zip((before, after), scans or (None, None), strict=True):
        stored = folder.read_case(place := _case_folder(case))
        stored = replace(stored, input_notices=_refusals(place) + stored.input_notices)
        visits.append(Visit(stored, place, optional_path(scan)))
    with within_memory():
        return run_comparison(visits, Path(output), sella_nasion, optional_path(model), overwrite)


def typed_name(case: PathLike) -> str:
    """A folder's name may be a patient's, so it counts only where the caller spelt and chose it."""
    place = _case_folder(case)
    return "" if (place / RECORD).exists() or place.name == ".." else place.name


def _case_folder(path: PathLike) -> Path:
    if (found := case_named_by(Path(path))) is None:
        raise CephaloError(
            "no-result", f"{path} is no case folder; give one that 'cephalo analyze' wrote."
        )
    return found


def _refusals(place: Path) -> tuple[Notice, ...]:
    return (_LATER_REFUSAL,) * (place / folder.REFUSED).exists()


def _corrected_since(place: Path, now: Tracing) -> bool:
    with versioned_json(place / folder.RESULT, "result", FORMAT_VERSION) as result:
        stored = landmarks_of(result)
    unmarked = replace(stored, edited=stored.edited & False)
    return bool(unmarked.moved_to(now.landmarks.positions).edited.any())
