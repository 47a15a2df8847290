"""What a case folder holds now."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cephalo.case import folder as cases
from cephalo.case import result as schema
from cephalo.errors import CephaloError
from cephalo.files import versioned_json
from cephalo.reading.landmark_files import read_landmarks


@dataclass(frozen=True)
class Found:
    result: dict[str, Any]
    corrected: bool
    """A person has moved, removed or added a point."""
    behind: bool
    """The markups hold corrections that the result does not."""


def inspect(folder: Path) -> Found:
    """Raises CephaloError unless the folder has a result and its markups."""
    with versioned_json(folder / cases.RESULT, "result", schema.FORMAT_VERSION) as result:
        stored = schema.landmarks_of(result)
    now = read_landmarks([folder / cases.MARKUPS])
    behind = not np.allclose(now.positions, stored.positions, rtol=0, atol=1e-3, equal_nan=True)
    return Found(result, behind or bool(stored.edited.any() or now.unknown_labels), behind)


def result_is_lost(folder: Path) -> bool:
    """Whether ``result.json`` is absent, damaged or a refusal."""
    try:
        with versioned_json(folder / cases.RESULT, "result", schema.FORMAT_VERSION) as result:
            return bool(result["status"] == "refused")
    except CephaloError as error:
        return error.code != "newer-format"
