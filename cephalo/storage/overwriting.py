"""Decide what may be written over, for every command and for the extension.

An output may replace nothing, an empty file, or Cephalo's own output of the same kind from any
release. A person's corrections, another program's files and the run's input are replaced only when
the user asks.
"""

import hashlib
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from cephalo.core.case import Case, Tracing
from cephalo.core.errors import CephaloError
from cephalo.core.landmarks import Landmarks
from cephalo.io.landmark_files import read_landmarks
from cephalo.io.scratch import recover
from cephalo.storage import folder as cases
from cephalo.storage.own_files import Mark, is_empty, is_own
from cephalo.storage.saved_points import has_added_in_3d, is_corrected_in_3d

_ASK = "choose another place, or replace it with --overwrite"


def check_files(
    folder: Path,
    marks: Mapping[str, Mark],
    overwrite: bool,
    inputs: Sequence[Path] = (),
    remedy: str = _ASK,
) -> None:
    """Refuse unless each named file of the folder may be written. An input never may."""
    recover(folder)
    for name, mark in marks.items():
        path = folder / name
        if _is_among(path, inputs):
            raise CephaloError("would-overwrite", f"{path} is also the input; choose another name.")
        if not (overwrite or is_empty(path) or is_own(path, mark)):
            raise CephaloError(
                "would-overwrite", f"{path} was not written by this command; {remedy}."
            )


def check_case(
    folder: Path, case: Case, inputs: Sequence[Path] = (), opened_as: str | None = None
) -> None:
    """Refuse to write a case over a person's work, or over files that cannot be told from it.

    ``opened_as`` is the folder's ``case_digest`` when the caller last read or wrote it. If that
    still holds, the corrections there are the ones that the caller has carried on.
    """
    if (cause := _at_stake(folder, case, inputs, opened_as == case_digest(folder))) is not None:
        raise CephaloError("would-overwrite", f"{folder} holds {cause}; {_ASK}.")


def case_digest(folder: Path) -> str:
    """Compute a digest that changes whenever a folder's result or its point lists do."""
    recover(folder)
    digest = hashlib.sha256()
    for name in (cases.RESULT, *cases.POINT_LISTS):
        with suppress(OSError):
            digest.update((folder / name).read_bytes())
    return digest.hexdigest()


def _at_stake(folder: Path, case: Case, inputs: Sequence[Path], is_known: bool) -> str | None:
    """Name what would be lost, if anything."""
    there = [name for name in cases.replaced_by(case, folder) if not is_empty(folder / name)]
    if any(_is_among(folder / name, inputs) for name in there):
        return "this run's input"
    if not cases.holds_result(folder):
        return f"a {there[0]} that belongs to no case" if there else None
    try:
        stored = cases.read_stored(folder)
        if not is_known and cases.has_own_view(stored) and not _adjusts_again(stored, case):
            return "a case whose view was adjusted by hand"
        if has_added_in_3d(folder):
            return f"points that were added to {cases.MARKUPS_3D}"
        if not is_known and _loses_corrections(stored, folder, case):
            return "a case with corrected landmarks"
    except CephaloError:
        return f"a {cases.RESULT} or a point list that this Cephalo cannot account for"
    if cases.RADIOGRAPH in there and (case.picture is None or stored.picture is None):
        return "a radiograph that would be discarded"
    if stored.frontal is None and (others := [n for n in there if n in cases.FRONTAL_FILES]):
        return f"a {others[0]} that is not its case's"
    return None


def _loses_corrections(stored: Tracing, folder: Path, case: Case) -> bool:
    """Tell whether a folder has a correction that the new case lacks. A copy may have them all."""
    lateral, in_3d = stored.landmarks, stored.landmarks3d
    if not is_empty(folder / cases.MARKUPS):
        lateral = lateral.corrected_by(read_landmarks([folder / cases.MARKUPS]))
    if in_3d is None or case.landmarks3d is None:
        return is_corrected_in_3d(stored, folder) or _lacks_edits(case.landmarks, lateral)
    if not is_empty(folder / cases.MARKUPS_3D):
        in_3d = in_3d.moved_like(read_landmarks([folder / cases.MARKUPS_3D]))
    return _lacks_edits(case.landmarks3d, in_3d) or _lacks_edits(case.landmarks, lateral)


def _lacks_edits(new: Landmarks, old: Landmarks) -> bool:
    edits = [(key, point.position) for key, point in old.points.items() if point.edited]
    return not all(new[key].lies_at(position) for key, position in edits)


def _adjusts_again(stored: Tracing, case: Case) -> bool:
    """Tell whether a person has set another view of the same scan, by its fitted plane."""
    if stored.projection is None or case.projection is None or not cases.has_own_view(case):
        return False
    old, new = stored.projection.fitted_plane, case.projection.fitted_plane
    if old is None or new is None:
        return False
    return np.array_equal([old.point, old.normal], [new.point, new.normal])


def _is_among(path: Path, inputs: Sequence[Path]) -> bool:
    return os.path.exists(path) and any(
        os.path.exists(given) and path.samefile(given) for given in inputs
    )
