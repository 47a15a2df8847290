"""Score a model on Aariz's ``valid`` films, in anatomical mm.

The data set's own pixel sizes are wrong for four devices, so each film is scaled to make the
root-mean-square radius of its reference points that of an average face.
"""

from pathlib import Path
from typing import Any

import numpy as np

from cephalo.anatomy import COMMON, FACE_RADIUS_MM, SYMBOLS, rows
from cephalo.classification.assess import assess
from cephalo.classification.classifier import load_classifier
from cephalo.classification.rule import rule_class
from cephalo.detection.detector import detect
from cephalo.detection.model import Model
from cephalo.measurements import measure
from cephalo.reading import pictures
from cephalo.shapes import Array, radius
from cephalo.training import aariz

_ANGLES = ("SNA", "SNB", "ANB")
_RADIUS_OF_95_PERCENT = float(np.sqrt(-2 * np.log(0.05)))


def evaluate(data: Path, model: Model) -> dict[str, Any]:
    """A point that the model calls missing is left out of the means and fails the rates."""
    classifier = load_classifier()
    errors, sigmas, angles, same_rule, same_class, flagged = [], [], [], [], [], []
    for film, path in aariz.with_images(data, "valid"):
        found = detect(pictures.read(path).pixels, model)
        mm = FACE_RADIUS_MM / radius(film.points)
        errors.append(np.linalg.norm(found.points - film.points, axis=1) * mm)
        sigmas.append(found.sigma * mm)
        truth = measure(film.points * [mm, -mm])
        ours = assess(found.points * [mm, -mm], True, classifier)
        angles.append([[side[a].value for a in _ANGLES] for side in (ours.measurements, truth)])
        same_rule.append(rule_class(ours.measurements) == rule_class(truth))
        same_class.append(getattr(ours.classification, "label", None) == rule_class(truth))
        flagged.append(bool(ours.notices))
    error = np.array(errors)
    angle_error = np.abs(np.diff(np.array(angles, dtype=float), axis=1))[:, 0]
    return {
        "films": len(error),
        "missing_points": int(np.isnan(error).sum()),
        "mean_error_mm": _mean(error),
        "mean_error_95_interval_mm": _interval(np.nanmean(error, axis=1)),
        "sd_mm": round(float(np.nanstd(error)), 3),
        "common_12_mean_error_mm": _mean(error[:, rows(COMMON)]),
        "within_mm": {str(limit): _mean(error <= limit) for limit in (2, 2.5, 3, 4)},
        "inside_95_circle": _mean(error <= _RADIUS_OF_95_PERCENT * np.array(sigmas)),
        "angle_error_deg": dict(zip(_ANGLES, map(_mean, angle_error.T), strict=True)),
        "rule_on_detected_points_agrees": _mean(np.array(same_rule)),
        "classifier_on_detected_points_agrees": _mean(np.array(same_class)),
        "marked_for_review": _mean(np.array(flagged)),
        "landmark_error_mm": dict(zip(SYMBOLS, map(_mean, error.T), strict=True)),
    }


def _mean(values: Array) -> float:
    return round(float(np.nanmean(values)), 3)


def _interval(per_film: Array) -> list[float]:
    means = np.random.default_rng(0).choice(per_film, (10_000, len(per_film))).mean(axis=1)
    return [round(float(limit), 3) for limit in np.percentile(means, [2.5, 97.5])]
