"""Classify a face by the rule on SNA, SNB and ANB, which the shipped classifier learnt."""

import numpy as np

from cephalo.core.results import Measurement
from cephalo.core.shapes import Array

CLASSES = ("I", "II", "IIIA", "IIIB")
ANGLES = ("SNA", "SNB", "ANB")
NORMAL_SNA, NORMAL_SNB = 82, 80
DESCRIPTION = (
    "ANB above 4 degrees is II, below 0 is III, and otherwise I; "
    "a III is IIIA when 82 - SNA exceeds SNB - 80, else IIIB"
)


def rule_class(measurements: dict[str, Measurement]) -> str | None:
    """Give the rule's class, or None where one of its angles could not be measured."""
    sna, snb, anb = (measurements[name].value for name in ANGLES)
    if sna is None or snb is None or anb is None:
        return None
    return CLASSES[int(rule_index(sna, snb, anb))]


def rule_index(sna: Array | float, snb: Array | float, anb: Array | float) -> Array:
    """Give the rule's class as an index into CLASSES, for one face or many."""
    maxilla_leads = NORMAL_SNA - sna > snb - NORMAL_SNB
    named = [CLASSES.index(name) for name in ("II", "I", "IIIA")]
    return np.select([anb > 4, anb >= 0, maxilla_leads], named, CLASSES.index("IIIB"))


def leading_jaw(sna: float, snb: float, label: str) -> str | None:
    """Name the jaw that lies further from its norm towards Class II or III. Class I has none."""
    if label == "I":
        return None
    both_ahead = sna - NORMAL_SNA + snb - NORMAL_SNB
    return "maxilla" if (both_ahead > 0 if label == "II" else both_ahead < 0) else "mandible"
