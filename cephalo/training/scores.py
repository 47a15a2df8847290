"""The figures of ``cephalo evaluate``.

Aariz's own pixel sizes are wrong for four devices, so the unit is the anatomical mm: each film
is scaled to make the root-mean-square radius of its reference points that of an average face.
A point that the model does not place is left out of the means and fails the rates.
"""

from typing import Any

import numpy as np

from cephalo.checks import warnings_of
from cephalo.classification.classifier import load_classifier
from cephalo.classification.rule import rule_class
from cephalo.core.anatomy import COMMON, SYMBOLS, rows
from cephalo.core.shapes import Array, present
from cephalo.core.uncertainty import CIRCLE_95
from cephalo.measurements import measure
from cephalo.pipeline.assess import case_from_face
from cephalo.training.results import Results

_ANGLES = ("SNA", "SNB", "ANB")
_LIMITS = (2, 2.5, 3, 4)


def scores(results: Results) -> dict[str, Any]:
    error, known, stated = results.anatomical_error, results.known, results.stated_error
    sized = known & [[np.isfinite(example.pixel_mm)] for example in results.examples]
    inside = _share(results.error <= CIRCLE_95 * results.sigma, known)
    angles, agreement = _diagnoses(results)
    devices = np.array([example.device for example in results.examples])

    def both_units(part: Any) -> dict[str, Any]:
        csv = _errors(stated[part], sized[part]) if sized[part].any() else None
        return _errors(error[part], known[part]) | {"csv_mm": csv}

    def by_angle(values: Array) -> dict[str, float | None]:
        return dict(zip(_ANGLES, map(_mean, values.T), strict=True))

    return {
        "films": len(error),
        "films_refused": int((~present(results.points)).all(axis=1).sum()),
        "missing_points": int((np.isnan(error) & known).sum()),
        **both_units(np.s_[:]),
        "mean_error_95_interval_mm": _interval(error),
        "common_12_mean_error_mm": _mean(error[:, rows(COMMON)]),
        "inside_95_circle": _mean(inside),
        "angle_error_deg": by_angle(np.abs(angles)),
        "angle_bias_deg": by_angle(angles),
        "intervals_95": {
            "common_12_mean_error_mm": _interval(error[:, rows(COMMON)]),
            "within_mm": {str(mm): _interval(_share(error <= mm, known)) for mm in _LIMITS},
            "inside_95_circle": _interval(inside),
            "angle_error_deg": {
                a: _interval(np.abs(angles[:, [i]])) for i, a in enumerate(_ANGLES)
            },
        },
        **agreement,
        "landmark_error_mm": dict(zip(SYMBOLS, map(_mean, error.T), strict=True)),
        "per_landmark": {
            symbol: both_units(np.s_[:, i]) | {"inside_95_circle": _mean(inside[:, i])}
            for i, symbol in enumerate(SYMBOLS)
        },
        "per_device": {
            device: {"films": int((devices == device).sum())}
            | both_units(devices == device)
            | {"inside_95_circle": _mean(inside[devices == device])}
            | {"angle_error_deg": by_angle(np.abs(angles[devices == device]))}
            for device in sorted(set(devices.tolist()))
        },
    }


def _errors(error: Array, known: Array) -> dict[str, Any]:
    placed = error[np.isfinite(error)]
    return {
        "mean_error_mm": _mean(placed),
        "sd_mm": round(float(placed.std()), 3) if placed.size else None,
        "within_mm": {str(limit): _mean(_share(error <= limit, known)) for limit in _LIMITS},
    }


def _diagnoses(results: Results) -> tuple[Array, dict[str, float | None]]:
    """Each film's signed angle errors, and how often its class is the reference's."""
    classifier, angles, rates = load_classifier(), [], []
    for example, points, sigma in zip(results.examples, results.points, results.sigma, strict=True):
        sagittal = example.anatomical_mm * np.array([-1 if example.faces_left else 1, -1])
        truth, ours = measure(example.points * sagittal), measure(points * sagittal)
        angles.append([[side[name].value for name in _ANGLES] for side in (truth, ours)])
        label, codes = None, {"no-face"}
        if present(points).sum() > 1:
            sigma_mm = sigma * example.anatomical_mm
            case = case_from_face(points * sagittal, True, classifier, sigma_mm)
            label = getattr(case.assessment.classification, "label", None)
            codes = {notice.code for notice in warnings_of(case)}
        true = rule_class(truth)
        agree = [guess == true if true else np.nan for guess in (rule_class(ours), label)]
        unflagged = agree[1] if not codes else np.nan
        rates.append([*agree, bool(codes), bool(codes), unflagged])
    names = (
        "rule_on_detected_points_agrees",
        "classifier_on_detected_points_agrees",
        "marked_for_review",
        "marked_but_for_the_boundary",
        "classifier_agrees_where_unmarked",
    )
    shares = map(_mean, np.array(rates, dtype=float).T)
    return np.diff(np.array(angles, dtype=float), axis=1)[:, 0], dict(
        zip(names, shares, strict=True)
    )


def _share(passed: Array, known: Array) -> Array:
    return np.where(known, passed, np.nan)


def _mean(values: Array) -> float | None:
    return round(float(np.nanmean(values)), 3) if np.isfinite(values).any() else None


def _interval(values: Array) -> list[float] | None:
    """Of the mean of films x n values, by a bootstrap over the films."""
    values = values[np.isfinite(values).any(axis=1)]
    if len(values) < 2:
        return None
    drawn = np.random.default_rng(0).choice(len(values), (10_000, len(values)))
    sums, counts = (
        part.sum(axis=1)[drawn].sum(axis=1) for part in (np.nan_to_num(values), np.isfinite(values))
    )
    return [round(float(limit), 3) for limit in np.percentile(sums / counts, [2.5, 97.5])]
