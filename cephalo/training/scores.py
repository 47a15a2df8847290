"""Compute the figures of ``cephalo evaluate``.

Aariz's own pixel sizes are wrong for four devices, so the unit is the anatomical mm: each film
is scaled to make the root-mean-square radius of its reference points that of an average face.
A point that the model does not place is left out of the means and fails the rates.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cephalo.core.anatomy import COMMON, SYMBOLS, rows
from cephalo.core.shapes import Array, present
from cephalo.core.uncertainty import CIRCLE_95
from cephalo.training.diagnoses import (
    Diagnosis,
    class_scores,
    diagnose,
    mean,
    overjet_scores,
    uncertainty_scores,
)
from cephalo.training.results import Results

_ANGLES = ("SNA", "SNB", "ANB")
_LIMITS_MM = (2, 2.5, 3, 4)


def scores(results: Results) -> dict[str, Any]:
    """Score all the films together, then each landmark, device, class and sign of overjet."""
    error, known, stated = results.anatomical_error, results.known, results.stated_error
    sized = known & [[np.isfinite(example.pixel_mm)] for example in results.examples]
    inside = np.where(known, results.error <= CIRCLE_95 * results.sigma, np.nan)
    diagnoses = diagnose(results)
    angles = np.array([[np.diff(one.values(name))[0] for name in _ANGLES] for one in diagnoses])

    def of_points(part: Any) -> dict[str, Any]:
        return _errors(error[part], known[part]) | {
            "csv_mm": _errors(stated[part], sized[part]) if sized[part].any() else None,
            "inside_95_circle": mean(inside[part]),
        }

    def of_films(films: list[int]) -> dict[str, Any]:
        chosen = [diagnoses[film] for film in films]
        return {
            "films": len(films),
            **of_points(films),
            "angle_error_deg": dict(zip(_ANGLES, map(mean, np.abs(angles[films]).T), strict=True)),
            "angle_bias_deg": dict(zip(_ANGLES, map(mean, angles[films].T), strict=True)),
            **overjet_scores(chosen),
            **class_scores(chosen),
        }

    def by_group(groups: Sequence[str | None]) -> dict[str, Any]:
        return {
            name: of_films([film for film, group in enumerate(groups) if group == name])
            for name in sorted({group for group in groups if group is not None})
        }

    return {
        **of_films(list(range(len(error)))),
        "films_refused": int((~present(results.points)).all(axis=1).sum()),
        "missing_points": int((np.isnan(error) & known).sum()),
        "mean_error_95_interval_mm": _interval(error),
        "common_12_mean_error_mm": mean(error[:, rows(COMMON)]),
        "intervals_95": {
            "common_12_mean_error_mm": _interval(error[:, rows(COMMON)]),
            "within_mm": {str(mm): _interval(_within(mm, error, known)) for mm in _LIMITS_MM},
            "inside_95_circle": _interval(inside),
            "angle_error_deg": {
                name: _interval(np.abs(angles[:, [index]])) for index, name in enumerate(_ANGLES)
            },
        },
        **uncertainty_scores(diagnoses),
        "landmark_error_mm": dict(zip(SYMBOLS, map(mean, error.T), strict=True)),
        "per_landmark": {symbol: of_points(np.s_[:, i]) for i, symbol in enumerate(SYMBOLS)},
        "per_device": by_group([example.device for example in results.examples]),
        "per_class": by_group([one.true_class for one in diagnoses]),
        "per_overjet": by_group([_sign_of_overjet(one) for one in diagnoses]),
    }


def _sign_of_overjet(diagnosis: Diagnosis) -> str | None:
    if (overjet := diagnosis.reference["Overjet"].value) is None:
        return None
    return "reverse" if overjet < 0 else "positive"


def _errors(error: Array, known: Array) -> dict[str, Any]:
    placed = error[np.isfinite(error)]
    return {
        "mean_error_mm": mean(placed),
        "sd_mm": round(float(placed.std()), 3) if placed.size else None,
        "within_mm": {str(mm): mean(_within(mm, error, known)) for mm in _LIMITS_MM},
    }


def _within(limit_mm: float, error: Array, known: Array) -> Array:
    return np.where(known, error <= limit_mm, np.nan)


def _interval(values: Array) -> list[float] | None:
    """Give the 95% interval of the mean of films x n values, by a bootstrap over the films."""
    values = values[np.isfinite(values).any(axis=1)]
    if len(values) < 2:
        return None
    drawn = np.random.default_rng(0).choice(len(values), (10_000, len(values)))
    sums, counts = np.nansum(values, axis=1), np.isfinite(values).sum(axis=1)
    means = sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1)
    return [round(float(limit), 3) for limit in np.percentile(means, [2.5, 97.5])]
