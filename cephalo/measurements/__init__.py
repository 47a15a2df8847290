"""Cephalometric measurements from sagittal points: x anterior, y superior."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from cephalo.core.anatomy import SYMBOLS
from cephalo.core.results import Measurement
from cephalo.core.shapes import Array, as_complex, present
from cephalo.core.uncertainty import Z_95
from cephalo.measurements.formulas import Definition, shipped_definitions
from cephalo.measurements.trials import draw_numbers

_DOUBTFUL_TILT, _SENSELESS_TILT = 10.0, 45.0
"""Degrees from Downs's occlusal plane to the functional one, which rests on points 8 mm apart."""
_last: dict[Definition, tuple[list[object], tuple[float, float]]] = {}
"""What each formula was last given, and gave: a dragged point leaves most of them as they were."""


def measure(
    points: Array,
    in_mm: bool = True,
    sigma: Array | None = None,
    definitions: Mapping[str, Definition] | None = None,
) -> dict[str, Measurement]:
    """All measurements of 29 x 2 points, at true size and before any alignment.

    With each point's per-axis ``sigma``, they have an ``sd``.
    """
    absent = {symbol for symbol, there in zip(SYMBOLS, present(points), strict=True) if not there}
    definitions = definitions or shipped_definitions()
    found, numbers = {}, _evaluate(points, sigma, definitions.values())
    for (key, definition), (value, sd) in zip(definitions.items(), numbers, strict=True):
        note = None
        if missing := [symbol for symbol in definition.landmarks if symbol in absent]:
            note = f"missing {', '.join(missing)}"
        elif definition.unit == "mm" and not in_mm:
            note = "no true scale"
        elif not math.isfinite(value):
            note = "two of its landmarks coincide"
        spread = sd if math.isfinite(sd) and not note else None
        found[key] = Measurement(None if note else value, definition.unit, spread, note)
    return found | {"Wits": _judged_wits(found)}


def trial_values(trials: Array, keys: Iterable[str]) -> list[Array]:
    """Give each named measurement on the trial faces that ``draw_numbers`` drew."""
    at = dict(zip(SYMBOLS, trials, strict=True))
    return [shipped_definitions()[key].formula(at) for key in keys]


def _evaluate(
    points: Array, sigma: Array | None, definitions: Iterable[Definition]
) -> list[tuple[float, float]]:
    """Each value and its SD. A formula runs only if one of its landmarks has changed."""
    faces = as_complex(points)[:, None]
    if sigma is not None:
        faces = np.hstack([faces, draw_numbers(points, sigma)])
    at = dict(zip(SYMBOLS, faces, strict=True))
    # A point and its first trial tell whether its place or its error has changed.
    marks = dict(zip(SYMBOLS, faces[:, :2].tolist(), strict=True))
    numbers = []
    with np.errstate(all="ignore"):
        for definition in definitions:
            given: list[object] = [faces.dtype, *map(marks.get, definition.landmarks)]
            last = _last.get(definition)
            if last is None or last[0] != given:
                values = definition.formula(at)
                sd = np.sqrt(((values[1:] - values[0]) ** 2).sum() / (len(values) - 1))
                last = _last[definition] = given, (float(values[0]), float(sd))
            numbers.append(last[1])
    return numbers


def _judged_wits(found: dict[str, Measurement]) -> Measurement:
    """Where the two occlusal planes part, Wits's 95% interval takes in the other plane's value."""
    wits, other, tilt = found["Wits"], found["Wits-Downs"].value, found["FOP-OP"].value
    if wits.value is None or other is None or tilt is None or abs(tilt) <= _DOUBTFUL_TILT:
        return wits
    cause = f"its plane is {abs(tilt):.0f}° off Downs's; check the cusp tips"
    if abs(tilt) > _SENSELESS_TILT:
        return Measurement(None, wits.unit, note=cause)
    sd = wits.sd and math.hypot(wits.sd, (wits.value - other) / Z_95)
    return replace(wits, sd=sd, note=f"doubtful: {cause}")
