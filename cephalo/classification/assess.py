"""Measure and classify a face, and say where its landmarks do not bear the answer."""

from dataclasses import dataclass

import numpy as np

from cephalo.anatomy import COMMON, SYMBOLS, rows
from cephalo.classification.classifier import Classifier
from cephalo.classification.normalise import align
from cephalo.classification.rule import CLASSES, rule_class
from cephalo.errors import Notice
from cephalo.measurements import Measurement, measure
from cephalo.shapes import Array, as_complex, fit_similarity, present, radius

_ESSENTIAL = ("S", "N", "A", "B", "Me")
_FEWEST_COMMON = 9
_RADIUS_MM = (33.0, 66.0)
"""From a small child to a large man on an enlarged film; the average face has 48."""
_UNUSUAL, _IMPOSSIBLE = 0.2, 0.4
"""A common landmark's distance from the reference shape, in sella-nasion lengths."""
_OPEN_BITE = 0.07


@dataclass(frozen=True)
class Classification:
    label: str
    probabilities: dict[str, float]
    label_source: str
    rule_label: str | None


@dataclass(frozen=True)
class Assessment:
    measurements: dict[str, Measurement]
    classification: Classification | None
    notices: tuple[Notice, ...]


def assess(points: Array, in_mm: bool, classifier: Classifier) -> Assessment:
    """``points`` are 29 x 2, x anterior and y superior, with NaN for a missing landmark."""
    size = _size_notice(points, classifier.reference) if in_mm else None
    measurements = measure(points, in_mm and size is None)
    missing, withheld = _missing_notice(points)
    notices = [size, missing]
    classification = None
    if not withheld:
        shape, withheld = _shape_notice(points, classifier.reference)
        notices += [shape, _bite_notice(points)]
    if not withheld:
        shares = classifier.probabilities(points)
        label = max(shares, key=shares.__getitem__)
        classification = Classification(
            label, shares, classifier.label_source, rule_class(measurements)
        )
        notices.append(_rule_notice(classification) if classifier.learnt_rule else None)
    return Assessment(measurements, classification, tuple(filter(None, notices)))


def _size_notice(points: Array, reference: Array) -> Notice | None:
    size = radius(fit_similarity(reference, points)(reference))
    if _RADIUS_MM[0] <= size <= _RADIUS_MM[1]:
        return None
    return Notice(
        "implausible-size",
        f"The face is {size / 48:.2g} times the usual size, so lengths are withheld; "
        "check the pixel size or the unit.",
    )


def _missing_notice(points: Array) -> tuple[Notice | None, bool]:
    """Also whether the class must be withheld."""
    missing = [s for s, there in zip(SYMBOLS, present(points), strict=True) if not there]
    needed = [s for s in missing if s in COMMON]
    if not missing:
        return None, False
    withheld = bool({*needed} & {*_ESSENTIAL}) or len(COMMON) - len(needed) < _FEWEST_COMMON
    if withheld:
        effect = (
            f"the class is withheld for want of {', '.join(needed)}, so place what the image shows"
        )
    elif needed:
        effect = f"the class assumes an average {', '.join(needed)}, so place what the image shows"
    else:
        effect = "place them for the measurements that need them"
    return Notice("missing-landmarks", f"Missing: {', '.join(missing)}; {effect}."), withheld


def _shape_notice(points: Array, reference: Array) -> tuple[Notice | None, bool]:
    """Also whether the class must be withheld."""
    sella, nasion = reference[rows(("S", "N"))]
    with np.errstate(invalid="ignore"):  # Points that all coincide cannot be aligned.
        off = np.linalg.norm(align(points, reference) - reference, axis=1)[rows(COMMON)]
    off = np.where(present(points)[rows(COMMON)], np.nan_to_num(off, nan=np.inf), 0)
    worst, distance = COMMON[int(off.argmax())], off.max() / np.linalg.norm(nasion - sella)
    if distance > _IMPOSSIBLE:
        message = f"The landmarks form no possible face, so the class is withheld; check {worst}."
        return Notice("impossible-shape", message), True
    if distance > _UNUSUAL:
        return Notice("unusual-shape", f"The face has an unusual shape; check {worst}."), False
    return None, False


def _rule_notice(found: Classification) -> Notice | None:
    if found.label == found.rule_label or tuple(found.probabilities) != CLASSES:
        return None
    return Notice(
        "class-borderline",
        f"The classifier says {found.label}, and the rule on SNA, SNB and ANB says "
        f"{found.rule_label}; check S, N, A and B, and judge by the angles.",
    )


def _bite_notice(points: Array) -> Notice | None:
    at = dict(zip(SYMBOLS, as_complex(points).tolist(), strict=True))
    palate = at["ANS"] - at["PNS"]
    gaps = [at[upper] - at[lower] for upper, lower in (("UIT", "LIT"), ("UMT", "LMT"))]
    limit = _OPEN_BITE * abs(at["N"] - at["S"]) * abs(palate)
    if not any((gap * palate.conjugate()).imag > limit for gap in gaps):
        return None
    return Notice(
        "mouth-open",
        "The upper and lower teeth are apart; if the mouth is open, SNB, ANB and the class "
        "lean towards Class II, so use an image taken in occlusion.",
    )
