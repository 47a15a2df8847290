"""Read the warnings that releases up to 0.2.0 stored as sentences, without their facts."""

import re
from typing import Any

_FACTS: dict[str, dict[str, Any]] = {
    "no-orientation": {"orientation_assumed": True},
    "not-levelled": {"pitch_unknown": True},
    "teeth-absent": {"teeth_absent": True},
    "faces-backwards": {"faces_backwards": True},
    "scan-changed": {"scan_changed": True},
    # Where a sentence gave no number, the worst possible one stands in for it.
    "oblique-view": {"degrees_oblique": 90.0},
}
_ROUNDING = 0.01
"""A length that was just past its limit may have been printed as the limit itself."""


def observed_behind(warnings: list[dict[str, str]]) -> dict[str, Any]:
    """Recover the observations from which the checks derive the same warnings again."""
    observed: dict[str, Any] = {}
    for stored in warnings:
        observed |= _FACTS.get(stored["code"]) or _in_sentence(stored["code"], stored["message"])
    return observed


def _in_sentence(code: str, sentence: str) -> dict[str, Any]:
    if code == "unknown-labels":
        return {"unknown_labels": sentence.partition(": ")[2].rpartition("; ")[0].split(", ")}
    numbers = [float(text) for text in re.findall(r"-?\d[\d.]*(?:e[+-]\d+)?(?= )", sentence)]
    match code, numbers:
        case "short-series", [found, acquired]:
            return {"slices_found": int(found), "slices_acquired": int(acquired)}
        case "not-hounsfield", [air, _, water, _]:
            return {"taken_as_air": air, "taken_as_water": water}
        case "coarse-scan", [length]:
            return {"longest_voxel_mm": length}
        case "asymmetric", [length] if "chin" in sentence:
            return {"chin_aside_mm": length}
        case "asymmetric", [length]:
            return {"jaw_angles_apart_mm": length + _ROUNDING}
        case "asymmetric", []:
            return {"jaw_angles_unmatched": 1.0}
    return {}
