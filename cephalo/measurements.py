"""Cephalometric measurements from sagittal points: x anterior, y superior."""

import math
from dataclasses import dataclass

import numpy as np

from cephalo.anatomy import SYMBOLS
from cephalo.shapes import Array, as_complex

_MOST_OCCLUSAL_TILT = 10.0
"""The functional occlusal plane rests on two points about 8 mm apart. Further than this many
degrees from Downs's plane it shows their error, and each degree moves Wits by 0.6 mm."""


@dataclass(frozen=True)
class Measurement:
    value: float | None
    """None where a landmark is missing, two coincide, or a length has no scale."""
    unit: str


def measure(points: Array, in_mm: bool = True) -> dict[str, Measurement]:
    """All measurements of 29 x 2 points, at true size and before any alignment."""
    at = dict(zip(SYMBOLS, as_complex(points).tolist(), strict=True))

    def line(start: str, end: str) -> complex:
        return _heading(at[end] - at[start])

    frankfort, palate, mandible = line("Po", "Or"), line("PNS", "ANS"), line("Go", "Me")
    occlusal = _heading(at["UPM"] + at["LPM"] - at["UMT"] - at["LMT"])
    angles = {
        "SNA": abs(_turn(line("N", "S"), line("N", "A"))),
        "SNB": abs(_turn(line("N", "S"), line("N", "B"))),
        "ANB": _turn(line("N", "B"), line("N", "A")),
        "FMA": _turn(mandible, frankfort),
        "SN-GoGn": _turn(line("Go", "Gn"), line("S", "N")),
        "IMPA": abs(_turn(-mandible, line("LIA", "LIT"))),
        "ODI": abs(_turn(line("B", "A"), -mandible)) + _turn(palate, frankfort),
        "APDI": abs(_turn(-palate, line("A", "B"))),
    }
    bite = _heading(at["UIT"] + at["LIT"] - at["UMT"] - at["LMT"])
    sound = in_mm and abs(_turn(occlusal, bite)) <= _MOST_OCCLUSAL_TILT
    wits = ((at["A"] - at["B"]) * occlusal.conjugate()).real if sound else math.nan
    found = {name: _known(value, "deg") for name, value in angles.items()}
    return found | {"Wits": _known(wits, "mm")}


def _heading(vector: complex) -> complex:
    return vector / abs(vector) if abs(vector) > 1e-9 else complex(math.nan, math.nan)


def _turn(start: complex, end: complex) -> float:
    """Degrees from one heading to another, counter-clockwise positive."""
    return float(np.angle(end * start.conjugate(), deg=True))


def _known(value: float, unit: str) -> Measurement:
    return Measurement(value if math.isfinite(value) else None, unit)
