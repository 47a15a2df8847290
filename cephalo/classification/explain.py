"""A class, and what the customary measures say beside it."""

from dataclasses import dataclass
from functools import cache

from cephalo.classification.classifier import Classifier
from cephalo.classification.rule import NORMAL_SNA, NORMAL_SNB, leading_jaw, rule_class
from cephalo.classification.survival import class_shares, rule_shares
from cephalo.core.shapes import Array
from cephalo.core.uncertainty import Z_95
from cephalo.measurements import Measurement
from cephalo.measurements.norms import load_norms
from cephalo.measurements.table import amount, margin

_RISING = {"ANB": ("III", "I", "II"), "Wits": ("III", "I", "II"), "APDI": ("II", "I", "III")}
"""The class below, within and above a measure's norm."""
_FAMILY = {"I": "I", "II": "II", "III": "III", "IIIA": "III", "IIIB": "III"}


@dataclass(frozen=True)
class Classification:
    label: str
    probabilities: dict[str, float]
    label_source: str
    rule_label: str | None
    survival: float
    """The share of the faces within the landmarks' errors that get this label too."""
    rule_survival: float | None
    indicators: dict[str, str | None]
    """I, II or III by each of ANB, Wits and APDI."""
    jaw: str | None
    disagreeing: list[str]
    """Of ``rule`` and the indicators, those that give another class."""


def classify(
    points: Array, sigma: Array, measured: dict[str, Measurement], classifier: Classifier
) -> Classification:
    shares = classifier.probabilities(points)
    label, by_rule = max(shares, key=shares.__getitem__), rule_class(measured)
    others = _indicators(measured)
    return Classification(
        label,
        shares,
        classifier.label_source,
        by_rule,
        survival=class_shares(points, sigma, classifier)[label],
        rule_survival=None if by_rule is None else rule_shares(points, sigma)[by_rule],
        indicators=others,
        jaw=leading_jaw(measured),
        disagreeing=_disagreeing(label, by_rule, others),
    )


@cache
def normal_limits(key: str) -> tuple[float, float]:
    """One SD about the shipped norm; where that is by sex, from the lowest end to the highest."""
    by_sex = next(each.norms[key] for each in load_norms().analyses if key in each.norms)
    ends = [end for norm in by_sex.values() for end in norm.limits or ()]
    return min(ends), max(ends)


def _indicators(measured: dict[str, Measurement]) -> dict[str, str | None]:
    """None for one that is absent or doubtful, or whose 95% interval spans all three classes."""
    sound = (key for key in _RISING if not measured[key].note)
    telling = [key for key in sound if len(_classes(key, measured[key], Z_95)) < 3]
    return {key: _classes(key, measured[key], 0)[0] if key in telling else None for key in _RISING}


def _disagreeing(label: str, rule_label: str | None, others: dict[str, str | None]) -> list[str]:
    """None can disagree with a label that is no skeletal class."""
    if label not in _FAMILY:
        return []
    rule = rule_label and (_FAMILY[rule_label] if label == "III" else rule_label)
    names = [key for key, found in others.items() if found not in (None, _FAMILY[label])]
    return ["rule"] * (rule not in (None, label)) + names


def reasons(found: Classification, measured: dict[str, Measurement]) -> list[str]:
    """The explanation, a sentence each. The last says whether all agree."""
    by_rule = "no class"
    if found.rule_label is not None:
        by_rule = f"{found.rule_label}, which survives in {found.rule_survival:.0%}"
    lines = [
        f"The class survives the landmarks' uncertainty in {found.survival:.0%} of trials.",
        f"The rule on SNA, SNB and ANB gives {by_rule}.",
    ]
    for key, label in found.indicators.items():
        one, (low, high) = measured[key], normal_limits(key)
        text = f"{key} {amount(one.value, one.unit)} {margin(one.sd)}".strip()
        text += f" ({one.note})" * bool(one.note)
        if label:
            text += f" gives {label}; I is {low:z.1f} to {high:z.1f}."
        else:
            text += "." if one.value is None else " is too uncertain to give a class."
        if key == "Wits" and (other := measured["Wits-Downs"]).value is not None:
            text += f" On Downs's plane it is {amount(other.value, 'mm')} {margin(other.sd)}."
        lines.append(text)
    return [*lines, *_jaws(measured), _verdict(found, measured)]


def _classes(key: str, one: Measurement, sds: float) -> tuple[str, ...]:
    """Those that lie within so many SDs of the value."""
    if one.value is None:
        return ()
    (low, high), reach = normal_limits(key), sds * (one.sd or 0)
    first, last = ((end >= low) + (end > high) for end in (one.value - reach, one.value + reach))
    return _RISING[key][first : last + 1]


def _jaws(measured: dict[str, Measurement]) -> list[str]:
    sna, snb = measured["SNA"], measured["SNB"]
    if sna.value is None or snb.value is None:
        return []
    upper, lower = sna.value - NORMAL_SNA, snb.value - NORMAL_SNB
    where = f"SNA is {upper:+z.1f}° from {NORMAL_SNA}, and SNB {lower:+z.1f}° from {NORMAL_SNB}."
    if (jaw := leading_jaw(measured)) is None:
        return [f"Neither jaw leads, as ANB is in range: {where}"]
    a, b, difference = ((one.sd or 0) ** 2 for one in (sna, snb, measured["ANB"]))
    close = (upper + lower) ** 2 < Z_95**2 * (2 * a + 2 * b - difference)  # The sum's variance.
    return [f"The {jaw} contributes more{', though within the errors' * close}: {where}"]


def _verdict(found: Classification, measured: dict[str, Measurement]) -> str:
    if found.label not in _FAMILY:
        return "The classifier's classes are its own, and cannot be set against these."
    parts = []
    for key in found.disagreeing:
        if key == "rule":
            parts.append(f"the rule says {found.rule_label}")
        else:
            near = _FAMILY[found.label] in _classes(key, measured[key], Z_95)
            parts.append(f"{key} says {found.indicators[key]}" + " (within its error)" * near)
    if parts:
        return f"They disagree: the classifier says {found.label}, but {', and '.join(parts)}."
    names = ["the rule", *(key for key, label in found.indicators.items() if label)]
    return f"These agree with the classifier: {', '.join(names)}."
