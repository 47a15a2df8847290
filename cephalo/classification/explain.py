"""Classify a face, and explain the class by what the customary measures say beside it."""

from dataclasses import replace

from cephalo.classification.classifier import Classifier
from cephalo.classification.rule import NORMAL_SNA, NORMAL_SNB, leading_jaw, rule_class
from cephalo.classification.survival import class_shares, rule_shares
from cephalo.core.results import Classification, Measurement, amount, margin
from cephalo.core.shapes import Array
from cephalo.core.uncertainty import Z_95

INDICATORS = {"ANB": ("III", "I", "II"), "Wits": ("III", "I", "II"), "APDI": ("II", "I", "III")}
"""The class that each measure gives below, within and above its norm."""
_FAMILY = {"I": "I", "II": "II", "III": "III", "IIIA": "III", "IIIB": "III"}
"""The indicators know no subclasses of III."""
Limits = tuple[float, float]


def classify(
    points: Array,
    sigma: Array,
    classifier: Classifier,
    measured: dict[str, Measurement],
    trial_angles: list[Array],
    limits: dict[str, Limits],
) -> Classification:
    """Give the class of 29 x 2 sagittal points, whose errors are ``sigma``.

    ``trial_angles`` are SNA, SNB and ANB of the faces within those errors, and ``limits`` the
    normal range of each indicator.
    """
    shares = classifier.probabilities(points)
    label, by_rule = max(shares, key=shares.__getitem__), rule_class(measured)
    indicators = {key: _indicated(key, measured[key], limits[key]) for key in INDICATORS}
    found = Classification(
        label,
        shares,
        classifier.label_source,
        by_rule,
        survival=class_shares(points, sigma, classifier)[label],
        rule_survival=None if by_rule is None else rule_shares(trial_angles)[by_rule],
        indicators=indicators,
        jaw=leading_jaw(measured),
        disagreeing=_disagreeing(label, by_rule, indicators),
        reasons=[],
    )
    return replace(found, reasons=_reasons(found, measured, limits))


def _classes_within(key: str, one: Measurement, limits: Limits, sds: float) -> tuple[str, ...]:
    """List the classes that an indicator gives within so many SDs of its value."""
    if one.value is None:
        return ()
    (low, high), reach = limits, sds * (one.sd or 0)
    ends = (one.value - reach, one.value + reach)
    first, last = (0 if end < low else 1 if end <= high else 2 for end in ends)
    return INDICATORS[key][first : last + 1]


def _indicated(key: str, one: Measurement, limits: Limits) -> str | None:
    """Give an indicator's class, unless it is doubtful or its 95% interval spans all three."""
    if one.note or len(_classes_within(key, one, limits, Z_95)) == 3:
        return None
    return _classes_within(key, one, limits, 0)[0]


def _disagreeing(label: str, by_rule: str | None, indicators: dict[str, str | None]) -> list[str]:
    """Name what gives another class. Nothing can disagree with a label that is a clinic's own."""
    if label not in _FAMILY:
        return []
    names = [key for key, found in indicators.items() if found not in (None, _FAMILY[label])]
    if by_rule is not None and label not in (by_rule, _FAMILY[by_rule]):
        names.insert(0, "rule")
    return names


def _reasons(
    found: Classification, measured: dict[str, Measurement], limits: dict[str, Limits]
) -> list[str]:
    by_rule = "no class"
    if found.rule_label is not None:
        by_rule = f"{found.rule_label}, which survives in {found.rule_survival:.0%}"
    lines = [
        f"The class survives the landmarks' uncertainty in {found.survival:.0%} of trials.",
        f"The rule on SNA, SNB and ANB gives {by_rule}.",
    ]
    for key, label in found.indicators.items():
        one, (low, high) = measured[key], limits[key]
        text = f"{key} {amount(one.value, one.unit)} {margin(one.sd)}".strip()
        if one.note:
            text += f" ({one.note})"
        if label:
            text += f" gives {label}; I is {low:z.1f} to {high:z.1f}."
        else:
            text += "." if one.value is None else " is too uncertain to give a class."
        if key == "Wits" and (other := measured["Wits-Downs"]).value is not None:
            text += f" On Downs's plane it is {amount(other.value, 'mm')} {margin(other.sd)}."
        lines.append(text)
    return [*lines, *_about_the_jaws(measured), _verdict(found, measured, limits)]


def _about_the_jaws(measured: dict[str, Measurement]) -> list[str]:
    sna, snb = measured["SNA"], measured["SNB"]
    if sna.value is None or snb.value is None:
        return []
    upper, lower = sna.value - NORMAL_SNA, snb.value - NORMAL_SNB
    where = f"SNA is {upper:+z.1f}° from {NORMAL_SNA}, and SNB {lower:+z.1f}° from {NORMAL_SNB}."
    if (jaw := leading_jaw(measured)) is None:
        return [f"Neither jaw leads, as ANB is in range: {where}"]
    of_sna, of_snb, of_difference = ((one.sd or 0) ** 2 for one in (sna, snb, measured["ANB"]))
    variance_of_sum = 2 * of_sna + 2 * of_snb - of_difference
    if (upper + lower) ** 2 < Z_95**2 * variance_of_sum:
        return [f"The {jaw} contributes more, though within the errors: {where}"]
    return [f"The {jaw} contributes more: {where}"]


def _verdict(
    found: Classification, measured: dict[str, Measurement], limits: dict[str, Limits]
) -> str:
    if found.label not in _FAMILY:
        return "The classifier's classes are its own, and cannot be set against these."
    parts = []
    for key in found.disagreeing:
        if key == "rule":
            parts.append(f"the rule says {found.rule_label}")
        elif _FAMILY[found.label] in _classes_within(key, measured[key], limits[key], Z_95):
            parts.append(f"{key} says {found.indicators[key]} (within its error)")
        else:
            parts.append(f"{key} says {found.indicators[key]}")
    if parts:
        return f"They disagree: the classifier says {found.label}, but {', and '.join(parts)}."
    names = ["the rule", *(key for key, label in found.indicators.items() if label)]
    return f"These agree with the classifier: {', '.join(names)}."
