"""The content of ``result.json``. docs/formats.md describes it."""

from dataclasses import asdict
from typing import Any

import numpy as np

from cephalo.anatomy import SYMBOLS
from cephalo.case.model import Case, Landmarks
from cephalo.errors import CephaloError, Notice
from cephalo.geometry import Geometry, Plane
from cephalo.shapes import Array, present

FORMAT_VERSION = 1


def to_result(case: Case) -> dict[str, Any]:
    marks, assessment = case.landmarks, case.assessment
    notices = case.input_notices + assessment.notices
    geometry = None if case.picture is None else case.picture.geometry
    midplane = None if case.picture is None else case.picture.midplane
    lps = marks.positions
    if geometry is not None and midplane is not None:
        lps = geometry.meet(geometry.project(lps), midplane)
    landmarks = {}
    for index, symbol in enumerate(SYMBOLS):
        position = marks.positions[index]
        source = "edited" if marks.edited[index] or geometry is None else "automatic"
        landmarks[symbol] = {
            "pixel": None if geometry is None else _numbers(geometry.project(position)),
            "lps": _numbers(lps[index]) if marks.in_patient_space else None,
            "position": _numbers(position),
            "sigma_mm": _numbers(marks.sigma[index]) if marks.in_mm else None,
            "source": source if present(position) else "missing",
            "edited": bool(marks.edited[index]),
        }
    return {
        "format_version": FORMAT_VERSION,
        "status": "review" if notices else "ok",
        "warnings": [asdict(notice) for notice in notices],
        "landmarks": landmarks,
        "measurements": {
            name: {"value": None if m.value is None else round(m.value, 3), "unit": m.unit}
            for name, m in assessment.measurements.items()
        },
        "classification": assessment.classification and asdict(assessment.classification),
        "space": {
            "patient": marks.in_patient_space,
            "unit": "mm" if marks.in_mm else "pixel",
            "geometry": geometry and _plain(geometry),
            "midplane": midplane and _plain(midplane),
        },
        "provenance": case.provenance | {"input_warnings": [n.code for n in case.input_notices]},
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


def landmarks_of(result: dict[str, Any]) -> Landmarks:
    entries = [result["landmarks"][symbol] for symbol in SYMBOLS]
    return Landmarks(
        positions=np.array([e["position"] or [None] * 3 for e in entries], dtype=float),
        sigma=np.array([e["sigma_mm"] for e in entries], dtype=float),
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


def midplane_of(result: dict[str, Any]) -> Plane | None:
    stored = result["space"]["midplane"]
    return None if stored is None else Plane(np.array(stored["point"]), np.array(stored["normal"]))


def input_notices_of(result: dict[str, Any]) -> tuple[Notice, ...]:
    codes = result["provenance"]["input_warnings"]
    return tuple(Notice(w["code"], w["message"]) for w in result["warnings"] if w["code"] in codes)


def _plain(record: Geometry | Plane) -> dict[str, Any]:
    return {name: np.array(value).tolist() for name, value in asdict(record).items()}


def _numbers(values: Array) -> Any:
    return np.round(values, 4).tolist() if np.isfinite(values).all() else None
