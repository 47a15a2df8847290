"""What changed between two superimposed cases, and whether by more than its uncertainty."""

import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from cephalo.checks import of_jobs, warnings_of
from cephalo.core.anatomy import SYMBOLS, rows
from cephalo.core.errors import Notice
from cephalo.core.results import NOT_AVAILABLE, Measurement, amount
from cephalo.core.shapes import present
from cephalo.core.uncertainty import Z_95
from cephalo.core.version import __version__
from cephalo.measurements.trials import draw_faces
from cephalo.reporting.summary import DISCLAIMER
from cephalo.storage.result import rounded
from cephalo.workflows.comparison.superimpose import WHEN, Superimposition

FORMAT_VERSION = 1
WITHIN, BEYOND = "within uncertainty", "beyond uncertainty"
METHODS = {
    "registration": "Registered in 3D on the cranial base; the later scan was projected as the "
    "earlier one and traced anew, keeping its corrections.",
    "sella-nasion": "Superimposed on sella-nasion at sella, without scaling.",
}
_CHIEF = ("SNA", "SNB", "ANB", "FMA", "IMPA", "A-forward", "Pog-forward", "Pog-down")


def describe(both: Superimposition) -> dict[str, Any]:
    """The content of ``compare.json``."""
    before, after = (case.assessment.measurements for case in both.cases)
    changes = {
        key: _change(one, after[key], math.hypot(one.sd or 0, after[key].sd or 0))
        for key, one in before.items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "cephalo": __version__,
        "superimposition": both.record | {"forward": "-".join(both.axis)},
        "warnings": [asdict(notice) for notice in _notices(both)],
        "changes": changes | dict(_displacements(both)),
    }


def summary(found: dict[str, Any]) -> list[str]:
    lines = [METHODS[found["superimposition"]["method"]]]
    for key in _CHIEF:
        one = found["changes"][key]
        line = f"{key} {amount(one['change'], one['unit'], '+')}"
        if one["change"] is not None:
            line += f" ± {one['uncertainty']:.1f}: {one['verdict']}"
        lines.append(line + f" ({one['note']})" * bool(one["note"]))
    return [
        *lines,
        *(f"Review [{w['code']}]: {w['message']}" for w in found["warnings"]),
        DISCLAIMER,
    ]


def _change(before: Measurement, after: Measurement, sd: float) -> dict[str, Any]:
    change, verdict = None, NOT_AVAILABLE
    if before.value is not None and after.value is not None:
        change = after.value - before.value
        verdict = BEYOND if abs(change) > Z_95 * sd + 1e-6 else WITHIN
    notes = (f"{when}: {m.note}" for when, m in zip(WHEN, (before, after), strict=True) if m.note)
    return {
        "before": rounded(before.value),
        "after": rounded(after.value),
        "change": rounded(change),
        "unit": before.unit,
        "uncertainty": None if change is None else rounded(Z_95 * sd),
        "verdict": verdict,
        "note": "; ".join(notes) or None,
    }


def _displacements(both: Superimposition) -> Iterator[tuple[str, dict[str, Any]]]:
    """On sella-nasion the errors of S and N move the whole face, and the draws take that in."""
    first, second = (case.sagittal for case in both.cases)
    drawn = [draw_faces(case.sagittal, case.assessment.sigma) for case in both.cases]
    # One case at a time: their errors are independent, and the draws are the same.
    pairs = (both.laid(drawn[0], second), both.laid(first, drawn[1]))
    sds = np.sqrt(sum((after - before).var(axis=0) for before, after in pairs))
    places = np.array(both.laid(first, second)) * [1, -1]
    unscaled = Measurement(None, "mm", note="no true scale")
    for row, symbol in enumerate(SYMBOLS):
        for axis, way in enumerate(("forward", "down")):
            ends = [
                Measurement(float(point[axis]), "mm")
                if present(point)
                else replace(unscaled, note=f"missing {symbol}")
                for point in places[:, row]
            ]
            before, after = ends if both.cases[0].assessment.to_scale else (unscaled, unscaled)
            yield f"{symbol}-{way}", _change(before, after, float(sds[row, axis]))


def _notices(both: Superimposition) -> Iterator[Notice]:
    yield from both.notices
    first, second = both.cases
    yield from of_jobs.no_scale(first.assessment.to_scale)
    yield from of_jobs.film_and_scan({c.projection is None for c in both.cases if c.picture})
    lengths = [np.linalg.norm(np.diff(c.sagittal[rows(("S", "N"))], axis=0)) for c in both.cases]
    yield from of_jobs.other_base(float(lengths[1] / lengths[0] - 1))
    differing = first.landmarks.edited != second.landmarks.edited
    yield from of_jobs.edited_once(np.array(SYMBOLS)[differing].tolist())
    for when, case in zip(WHEN, both.cases, strict=True):
        for notice in warnings_of(case):
            yield Notice(notice.code, f"In the {when} case: {notice.message}")
