"""Measure and classify a face, and say where its landmarks do not bear the answer."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cephalo.checks import flags
from cephalo.classification.classifier import Classifier
from cephalo.classification.explain import Classification, classify
from cephalo.core.anatomy import FACE_RADIUS_MM
from cephalo.core.errors import Notice
from cephalo.core.shapes import Array, fit_similarity, radius
from cephalo.core.uncertainty import ASSUMED_SIGMA_MM
from cephalo.measurements import Measurement, measure


@dataclass(frozen=True, eq=False)
class Assessment:
    measurements: dict[str, Measurement]
    classification: Classification | None
    notices: tuple[Notice, ...]
    to_scale: bool
    """Whether the points' unit is a believable millimetre."""
    sigma: Array
    """Of each point as it was measured: the model's, or the assumed one."""


def assess(
    points: Array,
    in_mm: bool,
    classifier: Classifier,
    sigma: Array | None = None,
    outside: Collection[str] = (),
) -> Assessment:
    """``points`` are 29 x 2, x anterior and y superior, with NaN for a missing landmark.

    ``sigma`` is their per-axis error, with NaN where the assumed one is to count. ``outside``
    names the landmarks that the image's field left out.
    """
    face = radius(fit_similarity(classifier.reference, points)(classifier.reference))
    size = flags.size(face) if in_mm else None
    to_scale = in_mm and size is None
    given = np.full(len(points), np.nan) if sigma is None else sigma
    assumed = ASSUMED_SIGMA_MM * (1 if to_scale else face / FACE_RADIUS_MM)
    sigma = np.where(np.isnan(given), assumed, given)
    measurements = measure(points, to_scale, sigma)
    cut, withheld = flags.field(points, outside)
    missing, withheld = flags.missing(points, withheld)
    notices = [size, *cut, missing]
    classification = None
    if not withheld:
        shape, withheld = flags.shape(points, classifier.reference)
        notices += [shape, flags.bite(points)]
    if not withheld:
        classification = classify(points, sigma, measurements, classifier)
        notices.append(flags.doubt(given * FACE_RADIUS_MM / face))
        notices.append(flags.boundary(classification, classifier))
    return Assessment(measurements, classification, tuple(filter(None, notices)), to_scale, sigma)
