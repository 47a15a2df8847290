"""A result in a few lines, for the terminal and the overlay alike."""

from typing import Any

DISCLAIMER = "Research software, not a medical device."
SYNTHETIC = "This is a synthetic head, built from an average face. It is no patient."


def headline(result: dict[str, Any]) -> list[str]:
    angles = []
    for name in ("SNA", "SNB", "ANB"):
        value = result["measurements"][name]["value"]
        angles.append(f"{name} {'not available' if value is None else f'{value:.1f} deg'}")
    if (found := result["classification"]) is None:
        return ["Class withheld", "   ".join(angles)]
    shares = "   ".join(f"{name} {share:.0%}" for name, share in found["probabilities"].items())
    return [f"Class {found['label']}   ({shares})", "   ".join(angles)]


def remarks(result: dict[str, Any]) -> list[str]:
    lines = [f"Review [{w['code']}]: {w['message']}" for w in result["warnings"]]
    if result["provenance"]["input"].get("synthetic"):
        lines.insert(0, SYNTHETIC)
    if "series" in result["provenance"]:
        lines.append(f"Read from DICOM series {result['provenance']['series']}.")
    if pose := result["provenance"].get("drr", {}).get("pose"):
        lines.append(pose_line(pose))
    if result["space"]["unit"] != "mm":
        lines.append("The image has no pixel size, so lengths are withheld; --spacing gives one.")
    if result["classification"] is not None:
        lines += result["classification"].get("reasons", [])
        lines.append(f"Classifier: {result['classification']['label_source']}")
    return [*lines, DISCLAIMER]


def pose_line(pose: dict[str, Any]) -> str:
    names = ("pitch", "roll", "yaw") if pose["levelled"] else ("roll", "yaw")
    angles = ", ".join(f"{name} {pose[name]:+z.1f}" for name in names)
    return f"From the scan's axes to the head's own: {angles} deg."
