"""Score a cohort's landmarks: their errors, the stated circles, and the readers' own spread."""

from itertools import combinations
from typing import Any

import numpy as np

from cephalo.core.shapes import Array, present
from cephalo.core.uncertainty import CIRCLE_95
from cephalo.workflows.validation.agreement import Bootstrap, Interval
from cephalo.workflows.validation.comparing import Compared, mean_of
from cephalo.workflows.validation.views import AXES, IN_3D, LABELS, SAGITTAL

WITHIN_MM = (2, 2.5, 3, 4)
_ROUNDING_MM = 1e-6
"""An error of exactly 2 mm is within 2 mm, whatever the arithmetic made of it."""


class Errors:
    """The errors of all subjects in one view, as arrays of subjects by landmarks."""

    def __init__(self, compared: list[Compared], view: str) -> None:
        self.view = view
        reference = np.array([each.reference(view) for each in compared])
        self.offsets = np.array([each.automatic.views[view] for each in compared]) - reference
        self.distances = np.linalg.norm(self.offsets, axis=-1)
        self.scored = np.isfinite(self.distances)
        self.missing = present(reference) & ~self.scored
        """Which reference points the model gave no place for."""

    def subject_means(self) -> Array:
        """Give each subject's mean error, or NaN for one without scored points."""
        return mean_of(list(self.distances.T))


def chief_view(errors: dict[str, Errors]) -> str:
    """Choose 3D for the headline if every scored subject has it, so that no mean mixes the two."""
    in_3d, in_plane = (errors[view].scored.any(axis=1) for view in (IN_3D, SAGITTAL))
    return IN_3D if in_3d.any() and (in_3d >= in_plane).all() else SAGITTAL


def landmark_scores(errors: Errors, bootstrap: Bootstrap) -> dict[str, Any]:
    """Summarise one view's errors over all points, and for each landmark."""
    distances, scored = np.nan_to_num(errors.distances), errors.scored
    hits = [(errors.distances <= limit + _ROUNDING_MM).sum(axis=1) for limit in WITHIN_MM]
    points = scored.sum(axis=1)
    sums = np.column_stack([distances.sum(axis=1), *hits, distances])
    counts = np.column_stack([points, *(points for _ in hits), scored])
    of_mean, *others = bootstrap.mean_intervals(sums, counts)
    of_shares, of_landmarks = others[: len(hits)], others[len(hits) :]
    overall = _summary(errors.offsets[scored], int(errors.missing.sum()), of_mean, errors.view)
    asked = overall["points"] + overall["missing"]
    by_landmark = {}
    for row, label in enumerate(LABELS[errors.view]):
        offsets, missing = errors.offsets[scored[:, row], row], int(errors.missing[:, row].sum())
        if len(offsets) or missing:
            by_landmark[label] = _summary(offsets, missing, of_landmarks[row], errors.view)
    return overall | {
        "subjects": int(scored.any(axis=1).sum()),
        "within_ci": _by_limit(of_shares),
        "within_with_missing": _by_limit([int(n.sum()) / asked if asked else None for n in hits]),
        "by_landmark": by_landmark,
    }


def _summary(offsets: Array, missing: int, mean_ci: Interval | None, view: str) -> dict[str, Any]:
    distances = np.linalg.norm(offsets, axis=1)
    return {
        "points": len(distances),
        "missing": missing,
        "mean_mm": _mean(distances),
        "mean_ci": mean_ci,
        "sd_mm": float(distances.std(ddof=1)) if len(distances) > 1 else None,
        "median_mm": float(np.median(distances)) if len(distances) else None,
        "within": _by_limit([_mean(distances <= limit + _ROUNDING_MM) for limit in WITHIN_MM]),
        "by_axis": {
            axis: {"bias_mm": _mean(along), "mean_mm": _mean(np.abs(along))}
            for axis, along in zip(AXES[view], offsets.T, strict=True)
        },
    }


def _mean(values: Array) -> float | None:
    return float(values.mean()) if len(values) else None


def _by_limit(values: list[Any]) -> dict[str, Any]:
    return {f"{limit:g}": value for limit, value in zip(WITHIN_MM, values, strict=True)}


def circle_scores(
    sagittal: Errors, compared: list[Compared], bootstrap: Bootstrap
) -> dict[str, Any] | None:
    """Tell how often the reference lies in the model's 95% circle, where it stated any."""
    radii = CIRCLE_95 * np.array([each.sigma for each in compared])
    stated, inside = sagittal.scored & np.isfinite(radii), sagittal.distances <= radii
    if not stated.any():
        return None
    sums, counts = inside.sum(axis=1, keepdims=True), stated.sum(axis=1, keepdims=True)
    return {
        "points": int(stated.sum()),
        "inside": float(inside.sum() / stated.sum()),
        "inside_ci": bootstrap.mean_intervals(sums, counts)[0],
        "by_landmark": {
            label: _mean(inside[stated[:, row], row])
            for row, label in enumerate(LABELS[SAGITTAL])
            if stated[:, row].any()
        },
    }


def reader_scores(compared: list[Compared], view: str, bootstrap: Bootstrap) -> dict[str, Any]:
    """Set the model's distance from each reader beside the readers' distance from each other.

    Both are taken on the same points: those that the model and two readers or more have placed.
    """
    between = np.full((len(compared), len(LABELS[view])), np.nan)
    from_model = between.copy()
    for row, each in enumerate(compared):
        if len(readers := [reader.views[view] for reader in each.readers]) > 1:
            pairs = [one - other for one, other in combinations(readers, 2)]
            between[row] = mean_of(list(np.linalg.norm(pairs, axis=-1)))
            offsets = each.automatic.views[view] - np.array(readers)
            from_model[row] = mean_of(list(np.linalg.norm(offsets, axis=-1)))
    both = np.isfinite(between + from_model)
    tables = {"readers": between, "model": from_model, "difference": from_model - between}
    sums = np.column_stack([np.where(both, table, 0).sum(axis=1) for table in tables.values()])
    intervals = bootstrap.mean_intervals(sums, np.tile(both.sum(axis=1, keepdims=True), 3))
    found: dict[str, Any] = {"space": view, "points": int(both.sum())}
    for (name, table), interval in zip(tables.items(), intervals, strict=True):
        found |= {f"{name}_mm": _mean(table[both]), f"{name}_ci": interval}
    found["by_landmark"] = {
        label: {f"{name}_mm": _mean(table[both[:, row], row]) for name, table in tables.items()}
        for row, label in enumerate(LABELS[view])
        if both[:, row].any()
    }
    return found
