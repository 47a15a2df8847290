"""The rule that labels the shipped classifier's training faces."""

from cephalo.measurements import Measurement

CLASSES = ("I", "II", "IIIA", "IIIB")
NORMAL_SNA, NORMAL_SNB = 82, 80
DESCRIPTION = (
    "ANB above 4 degrees is II, below 0 is III, and otherwise I; "
    "a III is IIIA when 82 - SNA exceeds SNB - 80, else IIIB"
)


def rule_class(measurements: dict[str, Measurement]) -> str | None:
    sna, snb, anb = (measurements[name].value for name in ("SNA", "SNB", "ANB"))
    if sna is None or snb is None or anb is None:
        return None
    if anb >= 0:
        return "II" if anb > 4 else "I"
    return "IIIA" if NORMAL_SNA - sna > snb - NORMAL_SNB else "IIIB"


def leading_jaw(measurements: dict[str, Measurement]) -> str | None:
    """The jaw that lies further from its norm towards the rule's class; None in Class I."""
    sna, snb, label = measurements["SNA"].value, measurements["SNB"].value, rule_class(measurements)
    if sna is None or snb is None or label in (None, "I"):
        return None
    upper = sna - NORMAL_SNA > NORMAL_SNB - snb if label == "II" else label == "IIIA"
    return "maxilla" if upper else "mandible"
