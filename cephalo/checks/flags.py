"""Reasons to doubt a class that follow from the points, and so go when those are corrected."""

from collections.abc import Collection

import numpy as np

from cephalo.classification.classifier import Classifier
from cephalo.classification.explain import Classification
from cephalo.classification.normalise import align
from cephalo.classification.rule import CLASSES
from cephalo.core.anatomy import COMMON, FACE_RADIUS_MM, INDEX, SYMBOLS, rows
from cephalo.core.errors import Notice
from cephalo.core.shapes import Array, as_complex, present

_RADIUS_MM = (33.0, 66.0)
"""From a small child to a large man on an enlarged film; the average face has 48."""
_ESSENTIAL = ("S", "N", "A", "B", "Me")
_FEWEST_COMMON = 9
_UNUSUAL, _IMPOSSIBLE = 0.2, 0.4
"""A common landmark's distance from the reference shape, in sella-nasion lengths."""
_OPEN_BITE = 0.07
_MOST_SIGMA_MM = dict.fromkeys(COMMON, 4.0) | dict.fromkeys(("S", "N", "A", "B"), 2.0)
"""On a face of average size."""
_LEAST_SURVIVAL = 0.75

_LARGER_FIELD = (
    "so the class is withheld; use an image that reaches from the brow to under the chin."
)
_JAWS_ONLY = Notice("jaws-only", f"The field holds the jaws but no cranial base, {_LARGER_FIELD}")
_NO_SELLA = Notice("sella-outside-field", f"Sella is outside the field, {_LARGER_FIELD}")
_NO_CHIN = Notice("chin-outside-field", f"The chin is outside the field, {_LARGER_FIELD}")
_NO_NOSE = Notice(
    "nose-cut-off",
    "The tip of the nose is outside the field; check that ANS, A and the lips are not cut too.",
)


def size(radius_mm: float) -> Notice | None:
    if _RADIUS_MM[0] <= radius_mm <= _RADIUS_MM[1]:
        return None
    return Notice(
        "implausible-size",
        f"The face is {radius_mm / FACE_RADIUS_MM:.2g} times the usual size, so lengths are "
        "withheld; check the pixel size or the unit.",
    )


def field(points: Array, outside: Collection[str]) -> tuple[list[Notice], bool]:
    """For those outside that nobody has placed since. Also whether the class must be withheld."""
    lost = {symbol for symbol in outside if not present(points[INDEX[symbol]])}
    notices = [_JAWS_ONLY if "N" in lost else _NO_SELLA] * ("S" in lost)
    notices += [_NO_CHIN] * bool(lost & {"Me", "Pog"})
    return notices + [_NO_NOSE] * ("Pn" in lost), bool(notices)


def missing(points: Array, withheld: bool) -> tuple[Notice | None, bool]:
    """Also whether the class is withheld, now or already."""
    absent = [s for s, there in zip(SYMBOLS, present(points), strict=True) if not there]
    needed = [s for s in absent if s in COMMON]
    if not absent:
        return None, withheld
    withheld |= bool({*needed} & {*_ESSENTIAL}) or len(COMMON) - len(needed) < _FEWEST_COMMON
    if withheld:
        effect = (
            f"the class is withheld for want of {', '.join(needed)}, so place what the image shows"
        )
    elif needed:
        effect = f"the class assumes an average {', '.join(needed)}, so place what the image shows"
    else:
        effect = "place them for the measurements that need them"
    return Notice("missing-landmarks", f"Missing: {', '.join(absent)}; {effect}."), withheld


def shape(points: Array, reference: Array) -> tuple[Notice | None, bool]:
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


def bite(points: Array) -> Notice | None:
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


def doubt(sigma_mm: Array) -> Notice | None:
    """``sigma_mm`` is the model's, on a face of average size, and NaN for a person's point."""
    if not (unsure := [s for s, most in _MOST_SIGMA_MM.items() if sigma_mm[INDEX[s]] > most]):
        return None
    return Notice(
        "doubtful-landmark",
        f"The model is unsure of {', '.join(unsure)}, on which the class rests; "
        "check the place on the image, and correct it.",
    )


def boundary(found: Classification, classifier: Classifier) -> Notice | None:
    by_rule = classifier.learnt_rule and tuple(found.probabilities) == CLASSES
    survival = found.survival
    if by_rule and found.rule_survival is not None:
        survival = min(survival, found.rule_survival)
    if by_rule and found.label != found.rule_label:
        cause = f"it is {found.label} by the classifier, and {found.rule_label} by the angles' rule"
    elif survival < _LEAST_SURVIVAL:
        cause = f"landmark error changes it in {1 - survival:.0%} of trials"
    else:
        return None
    return Notice(
        "class-borderline",
        f"The class is near a boundary: {cause}; check S, N, A and B, and judge by the angles.",
    )
