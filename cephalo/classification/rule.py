"""The rule that labels the shipped classifier's training faces."""

from cephalo.measurements import Measurement

CLASSES = ("I", "II", "IIIA", "IIIB")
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
    return "IIIA" if 82 - sna > snb - 80 else "IIIB"
