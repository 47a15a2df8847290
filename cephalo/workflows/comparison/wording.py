"""Put a comparison into words, for the terminal, the picture, the PDF and the panel alike."""

from typing import Any

from cephalo.core.results import amount
from cephalo.reporting.summary import DISCLAIMER
from cephalo.workflows.comparison.regions import REGIONS


def pairs_of(found: dict[str, Any]) -> list[dict[str, Any]]:
    """List the comparisons of each later visit with the first."""
    return list(found.get("series", [found]))


def visit_names(found: dict[str, Any]) -> list[str]:
    """Name the visits. Their folders' names are not used, as those may be a patient's."""
    if "series" not in found:
        return ["Before", "After"]
    return [f"Visit {number}" for number in range(1, len(found["series"]) + 2)]


def method_lines(found: dict[str, Any]) -> list[str]:
    """Say how the visits were superimposed: once if all were alike, or else for each."""
    methods = [_method(pair["superimposition"]) for pair in pairs_of(found)]
    if len(set(methods)) == 1:
        return methods[:1]
    names = visit_names(found)[1:]
    return [f"{name}: {method}" for name, method in zip(names, methods, strict=True)]


def chief_keys(found: dict[str, Any]) -> list[str]:
    """List the changes that are read first on this region."""
    keys = [*REGIONS[found["superimposition"]["region"]].chief, "Me-deviation"]
    return [key for key in keys if key in found["changes"]]


def change_text(entry: dict[str, Any]) -> str:
    """Write a change with its uncertainty, such as ``+2.5 mm ± 1.2``."""
    text = amount(entry["change"], entry["unit"], "+")
    return text if entry["change"] is None else f"{text} ± {entry['uncertainty']:.1f}"


def summary(found: dict[str, Any]) -> list[str]:
    """Give the method, the chief changes and the warnings, a line for each."""
    lines = method_lines(found)
    if "series" in found:
        lines.append(f"From visit 1 to visit {len(visit_names(found))}:")
    for key in chief_keys(found):
        entry = found["changes"][key]
        line = f"{key} {change_text(entry)}"
        if entry["change"] is not None:
            line += f": {entry['verdict']}"
        if entry["note"]:
            line += f" ({entry['note']})"
        lines.append(line)
    lines += [f"Review [{each['code']}]: {each['message']}" for each in found["warnings"]]
    return [*lines, DISCLAIMER]


def _method(record: dict[str, Any]) -> str:
    region = REGIONS[record["region"]]
    if record["method"] == "registration":
        return f"The scans are registered in 3D on {region.stable_bone}."
    return (
        f"This is a landmark fit on {region.landmark_fit}, without scaling. It is not a structural "
        "superimposition: growth or error at those points moves the whole tracing."
    )
