"""Describe how much each landmark varies and which subjects stand apart. No model uses this."""

from dataclasses import dataclass

import numpy as np

from cephalo.classification.fitting import mean_points
from cephalo.core.anatomy import COMMON, rows
from cephalo.core.shapes import Array


@dataclass(frozen=True, eq=False)
class Screen:
    """How the faces spread about their mean shape, in that shape's sella-nasion lengths."""

    aligned: Array
    variability: dict[str, float]
    """Each common landmark's mean distance from its mean position, largest first."""
    deviations: Array
    """Each subject's mean distance from the mean shape."""
    fence: float
    """The deviation above which Tukey's rule calls a subject an outlier."""

    @property
    def outliers(self) -> Array:
        return self.deviations > self.fence + 1e-9


def screen(aligned: Array) -> Screen:
    """Measure the spread of aligned faces on the 12 common landmarks."""
    common = aligned[:, rows(COMMON)]
    distances = np.linalg.norm(common - mean_points(common, common[0]), axis=2)
    each = zip(COMMON, distances.T, strict=True)
    variability = {s: float(np.nanmean(d)) for s, d in each if np.isfinite(d).any()}
    deviations = np.nanmean(distances, axis=1)
    low, high = np.percentile(deviations, [25, 75])
    ranked = dict(sorted(variability.items(), key=lambda item: -item[1]))
    return Screen(aligned, ranked, deviations, float(high + 1.5 * (high - low)))
