"""Find out what a case folder holds now."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError
from cephalo.io.landmark_files import read_landmarks
from cephalo.storage import folder as cases
from cephalo.storage import result as schema
from cephalo.storage.saved_points import as_saved, differs_in_3d, is_corrected_in_3d


@dataclass(frozen=True)
class Found:
    """A case as its folder has it."""

    result: dict[str, Any]
    stored: Tracing
    corrected: bool
    """A person has given, moved, removed or added points, or adjusted the projection."""
    behind: bool
    """The markups hold corrections that the result does not."""


def inspect(folder: Path) -> Found:
    """Read a folder's result and its markups, or raise CephaloError if it lacks either."""
    with cases.open_result(folder) as result:
        stored = schema.tracing_of(result)
        schema.check_conclusions(result)
    given = stored.picture is None  # Only a landmark file makes no radiograph.
    by_hand = given or stored.landmarks.edited.any() or cases.has_own_view(stored)
    now = read_landmarks([folder / cases.MARKUPS])
    behind = bool(stored.landmarks.differ_from(now.positions).any())
    if stored.landmarks3d is not None:
        behind = behind or differs_in_3d(stored, as_saved(stored, folder))
        by_hand = by_hand or is_corrected_in_3d(stored, folder)
    return Found(result, stored, behind or bool(by_hand or now.unknown_labels), behind)


def result_is_lost(folder: Path) -> bool:
    """Tell whether ``result.json`` is absent, damaged or a refusal."""
    try:
        with cases.open_result(folder) as result:
            return bool(result["status"] == "refused")
    except CephaloError as error:
        return error.code != "newer-format"
