"""The content of ``result.json``. docs/formats.md describes it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cephalo.classification.explain import reasons
from cephalo.core.anatomy import SYMBOLS
from cephalo.core.case import Case, Landmarks, Picture, Tracing
from cephalo.core.errors import CephaloError, Notice
from cephalo.core.geometry import Geometry, Plane
from cephalo.core.shapes import Array, present

FORMAT_VERSION = 1


def to_result(case: Case) -> dict[str, Any]:
    assessment, found = case.assessment, case.assessment.classification
    notices = case.input_notices + assessment.notices
    return to_record(case) | {
        "status": "review" if notices else "ok",
        "warnings": [asdict(notice) for notice in notices],
        "measurements": {
            name: {"value": rounded(m.value), "unit": m.unit, "sd": rounded(m.sd), "note": m.note}
            for name, m in assessment.measurements.items()
        },
        "classification": found
        and asdict(found) | {"reasons": reasons(found, assessment.measurements)},
    }


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 3) + 0.0


def to_record(tracing: Tracing) -> dict[str, Any]:
    """A result without what follows from its landmarks. ``tracing_of`` reads either."""
    marks, picture = tracing.landmarks, tracing.picture
    lps = marks.positions if picture is None else picture.in_patient(marks.positions)
    landmarks = {}
    for index, symbol in enumerate(SYMBOLS):
        position, edited = marks.positions[index], bool(marks.edited[index])
        detected, sigma = _numbers(marks.detected[index]), _numbers(marks.sigma[index])
        source = "edited" if edited or detected is None else "automatic"
        landmarks[symbol] = {
            "pixel": picture and _numbers(picture.geometry.project(position)),
            "lps": _numbers(lps[index]) if marks.in_patient_space else None,
            "position": _numbers(position),
            "sigma_mm": sigma if marks.in_mm and not edited else None,
            "source": source if present(position) else "missing",
            "edited": edited,
            "detected": detected and {"position": detected, "sigma": sigma},
        }
    codes = [notice.code for notice in tracing.input_notices]
    return {
        "format_version": FORMAT_VERSION,
        "status": None,
        "warnings": [asdict(notice) for notice in tracing.input_notices],
        "landmarks": landmarks,
        "measurements": {},
        "classification": None,
        "space": {"patient": marks.in_patient_space, "unit": "mm" if marks.in_mm else "pixel"}
        | to_placement(picture),
        "provenance": tracing.provenance | {"input_warnings": codes},
    }


def to_placement(picture: Picture | None) -> dict[str, Any]:
    return {
        "geometry": picture and _plain(picture.geometry),
        "midplane": picture and picture.midplane and _plain(picture.midplane),
    }


def refusal(error: CephaloError, provenance: dict[str, Any]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "status": "refused",
        "warnings": [asdict(Notice(error.code, error.message))],
        "landmarks": {},
        "measurements": {},
        "classification": None,
        "space": None,
        "provenance": provenance,
    }


def tracing_of(result: dict[str, Any], pixels: Array) -> Tracing:
    codes = result["provenance"]["input_warnings"]
    notices = tuple(
        Notice(w["code"], w["message"]) for w in result["warnings"] if w["code"] in codes
    )
    picture = picture_of(result, pixels)
    return Tracing(landmarks_of(result), picture, notices, result["provenance"])


def landmarks_of(result: dict[str, Any]) -> Landmarks:
    entries = [result["landmarks"][symbol] for symbol in SYMBOLS]
    detected = [_detected(entry) or {"position": None, "sigma": None} for entry in entries]
    return Landmarks(
        positions=np.array([e["position"] or [None] * 3 for e in entries], dtype=float),
        detected=np.array([d["position"] or [None] * 3 for d in detected], dtype=float),
        sigma=np.array([d["sigma"] for d in detected], dtype=float),
        edited=np.array([e["edited"] for e in entries]),
        in_patient_space=result["space"]["patient"],
        in_mm=result["space"]["unit"] == "mm",
    )


def geometry_of(result: dict[str, Any]) -> Geometry | None:
    if (stored := result["space"]["geometry"]) is None:
        return None
    centre, right, down = (np.array(stored[key]) for key in ("centre", "right", "down"))
    columns, rows = stored["size"]
    return Geometry(
        centre, right, down, (columns, rows), stored["spacing"], stored["source_distance"]
    )


def picture_of(result: dict[str, Any], pixels: Array) -> Picture | None:
    if (geometry := geometry_of(result)) is None:
        return None
    plane = result["space"]["midplane"]
    midplane = None if plane is None else Plane(np.array(plane["point"]), np.array(plane["normal"]))
    return Picture(pixels, geometry, midplane)


def _detected(entry: dict[str, Any]) -> Any:
    """A file without this key knows the model's place for its automatic points alone."""
    own = {"position": entry["position"], "sigma": entry["sigma_mm"]}
    return entry.get("detected", own if entry["source"] == "automatic" else None)


def _plain(record: Geometry | Plane) -> dict[str, Any]:
    return {name: np.array(value).tolist() for name, value in asdict(record).items()}


def _numbers(values: Array) -> Any:
    return np.round(values, 4).tolist() if np.isfinite(values).all() else None
