"""Read and write a case folder, without losing what is already in it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from cephalo.core.case import Case, Tracing
from cephalo.core.errors import CephaloError
from cephalo.core.images import Radiograph
from cephalo.core.records import Origin
from cephalo.core.view import View
from cephalo.io.files import staged, versioned_json, write_json
from cephalo.io.image_files import write_placed
from cephalo.io.landmark_files import read_landmarks
from cephalo.io.point_lists import to_markups
from cephalo.io.scans import read_image
from cephalo.reporting.overlay import draw_overlay
from cephalo.storage import report_files
from cephalo.storage import result as schema

RESULT = "result.json"
MARKUPS = "landmarks.mrk.json"
RADIOGRAPH = "radiograph.nrrd"
OVERLAY = "overlay.png"
REFUSED = "refused.json"


def write_case(case: Case, folder: Path, keep_inputs: bool = False) -> dict[str, Any]:
    """Replace the folder's case. ``keep_inputs`` leaves its markups and radiograph as they are.

    A report of other points, or of another image, is renamed as outdated.
    """
    result = schema.to_result(case)
    outdated = report_files.outdated(folder, result)
    stale = [REFUSED] if keep_inputs else [REFUSED, RADIOGRAPH]
    with staged(folder, remove=stale + outdated, last=RESULT) as scratch:
        report_files.copy_aside(outdated, folder, scratch)
        if not keep_inputs:
            write_json(scratch / MARKUPS, to_markups(case.landmarks.positions))
            if case.picture is not None:
                write_placed(scratch / RADIOGRAPH, case.picture.pixels, case.picture.geometry)
        draw_overlay(case, result).save(scratch / OVERLAY, compress_level=1)
        write_json(scratch / RESULT, result)
    return result


def write_refusal(error: CephaloError, folder: Path, origin: Origin) -> bool:
    """Record a refusal; beside an earlier result if there is one, which is then reported."""
    earlier = _holds_result(folder)
    with staged(folder) as scratch:
        write_json(scratch / (REFUSED if earlier else RESULT), schema.refusal(error, origin))
    return earlier


def read_case(folder: Path) -> Tracing:
    """The landmarks are as the markups file has them now, with any corrections."""
    with versioned_json(folder / RESULT, "result", schema.FORMAT_VERSION) as result:
        if result["status"] == "refused":
            cause = result["warnings"][0]
            raise CephaloError(cause["code"], f"{folder} holds no result: {cause['message']}")
        stored = schema.tracing_of(result)
        if (picture := stored.picture) is not None:
            image = read_image(folder / RADIOGRAPH)
            size = picture.geometry.size
            if not isinstance(image, Radiograph) or image.pixels.shape[::-1] != size:
                raise ValueError(f"{RADIOGRAPH} is from another case")
            stored = replace(stored, picture=replace(picture, pixels=image.pixels))
        now = read_landmarks([folder / MARKUPS]).positions
        return replace(stored, landmarks=stored.landmarks.moved_to(now))


def holds_case_of(folder: Path, markups: Path) -> bool:
    """Whether ``markups`` is the point list of the case in ``folder``."""
    own = folder / MARKUPS
    return _holds_result(folder) and own.exists() and markups.exists() and own.samefile(markups)


def check_replaceable(folder: Path, case: Case, inputs: Sequence[Path]) -> None:
    """Refuse to write over a person's work, or over files that cannot be told from it."""
    if (cause := _at_stake(folder, case, inputs)) is not None:
        raise CephaloError(
            "would-overwrite",
            f"{folder} holds {cause}; choose another folder, or replace it with --overwrite.",
        )


def has_own_view(tracing: Tracing) -> bool:
    """Tell whether the projection departs from its preset, as only a person makes it do."""
    record = tracing.projection
    return record is not None and record.view != View.of(record.view.preset)


def _at_stake(folder: Path, case: Case, inputs: Sequence[Path]) -> str | None:
    there = [folder / name for name in (MARKUPS, RADIOGRAPH, OVERLAY) if (folder / name).exists()]
    if any(path.samefile(given) for path in there for given in inputs):
        return "this run's input"
    if not _holds_result(folder):
        return f"a {there[0].name} that belongs to no case" if there else None
    try:
        with versioned_json(folder / RESULT, "result", schema.FORMAT_VERSION) as result:
            stored = schema.tracing_of(result)
        landmarks, had_image = stored.landmarks, stored.picture is not None
        if has_own_view(stored) and not _adjusts_again(stored, case):
            return "a case whose view was adjusted by hand"
        added: tuple[str, ...] = ()
        if (folder / MARKUPS) in there:
            markups = read_landmarks([folder / MARKUPS])
            landmarks, added = landmarks.moved_to(markups.positions), markups.unknown_labels
    except CephaloError:
        return f"a {RESULT} or {MARKUPS} that this Cephalo cannot account for"
    if landmarks.edited.any() or added:
        return "a case with corrected landmarks"
    if (folder / RADIOGRAPH) in there and (case.picture is None or not had_image):
        return "a radiograph that this run would discard"
    return None


def _adjusts_again(stored: Tracing, case: Case) -> bool:
    """Tell whether a person has set another view of the same scan, by its fitted plane."""
    old, new = (each.projection and each.projection.fitted_plane for each in (stored, case))
    if old is None or new is None or not has_own_view(case):
        return False
    return np.array_equal([old.point, old.normal], [new.point, new.normal])


def _holds_result(folder: Path) -> bool:
    """True also for a file that cannot be read: only our own refusal is known to be spare."""
    if not (folder / RESULT).exists():
        return False
    try:
        with versioned_json(folder / RESULT, "result", schema.FORMAT_VERSION) as result:
            return bool(result["status"] != "refused")
    except CephaloError:
        return True
