"""Sum up a ``result.json`` in a few lines, for the terminal and the overlay alike."""

from collections.abc import Mapping
from typing import Any

DISCLAIMER = "Research software, not a medical device."
SYNTHETIC = "This is a synthetic head, built from an average face. It is no patient."


def headline(result: dict[str, Any]) -> list[str]:
    """Give the class with its probabilities, and the three angles that it rests on."""
    angles = []
    for name in ("SNA", "SNB", "ANB"):
        value = result["measurements"][name]["value"]
        angles.append(f"{name} not available" if value is None else f"{name} {value:z.1f} deg")
    if (found := result["classification"]) is None:
        return ["Class withheld", "   ".join(angles)]
    return [f"Class {found['label']}   ({shares_line(found['probabilities'])})", "   ".join(angles)]


def shares_line(probabilities: Mapping[str, float], separator: str = "   ") -> str:
    """List the classes with their probabilities."""
    return separator.join(f"{name} {percent(share)}" for name, share in probabilities.items())


def percent(share: float) -> str:
    """Write a probability, which is never quite 0% or 100%."""
    if share < 0.01:
        return "<1%"
    return ">99%" if share > 0.99 else f"{share:.0%}"


def remarks(result: dict[str, Any], with_findings: bool = True) -> list[str]:
    """Give the warnings, what was read and how, the findings, and the reasons for the class."""
    lines = [f"Review [{each['code']}]: {each['message']}" for each in result["warnings"]]
    if result["provenance"]["input"].get("synthetic"):
        lines.insert(0, SYNTHETIC)
    if "series" in result["provenance"]:
        lines.append(f"Read from DICOM series {result['provenance']['series']}.")
    if pose := result["provenance"].get("drr", {}).get("pose"):
        lines.append(pose_line(pose))
    if result["space"]["unit"] != "mm":
        lines.append("The image has no pixel size, so lengths are withheld; --spacing gives one.")
    if with_findings:
        lines += [finding["text"] for finding in result.get("findings", ())]
    if result["classification"] is not None:
        lines += result["classification"].get("reasons", [])
        lines.append(f"Classifier: {result['classification']['label_source']}")
    return [*lines, DISCLAIMER]


def pose_line(pose: dict[str, Any]) -> str:
    """Say how the head lay in its scan."""
    names = ("pitch", "roll", "yaw") if pose["levelled"] else ("roll", "yaw")
    angles = ", ".join(f"{name} {pose[name]:+z.1f}" for name in names)
    return f"From the scan's axes to the head's own: {angles} deg."
