"""Name a report's files, and set them aside when their case changes."""

import hashlib
import itertools
import json
import shutil
from pathlib import Path
from typing import Any

from cephalo.io.image_files import DESCRIPTION
from cephalo.storage.own_files import Mark, is_own, own_files

PDF, TABLE, PNG, DICOM = "report.pdf", "measurements.csv", "radiograph.png", "radiograph.dcm"
COMPARISON = "cephalo compare"
"""This marks the files of a comparison, whose PDF has the same name as a report's."""
MARKS: dict[str, Mark] = {
    PDF: lambda path: is_own(path, "/Creator (Cephalo") and not is_own(path, COMPARISON),
    TABLE: "analysis,measurement,name,value,unit,sd,uncertainty,note,norm_sex",
    PNG: "Software\0Cephalo",
    DICOM: DESCRIPTION,
}
"""What tells each of our files from someone else's of the same name."""


def stamp(result: dict[str, Any]) -> str:
    """Compute a digest of what a report shows of a result, which its PDF carries as a keyword."""
    shares = (result["classification"] or {}).get("probabilities", {})
    shown = [
        [(entry["position"], entry["edited"]) for entry in result["landmarks"].values()],
        {label: f"{share:.2f}" for label, share in shares.items()},
        [warning["code"] for warning in result["warnings"]],
        [result["provenance"].get(key) for key in ("drr", "model", "classifier")],
        result["space"],
    ]
    if own := result.get("own_points"):
        shown.append(own)
    if in_3d := result.get("landmarks3d"):
        shown.append([(entry["lps"], entry["edited"]) for entry in in_3d.values()])
    return hashlib.sha256(json.dumps(shown, sort_keys=True).encode()).hexdigest()[:16]


def outdated(folder: Path, result: dict[str, Any]) -> list[str]:
    """List the files of a report in ``folder`` that shows another result, but never an input."""
    if own_files(folder, {PDF: stamp(result)}):
        return []
    inputs = result["provenance"].get("input", {}).get("files", [])
    return [name for name in own_files(folder, MARKS) if name not in inputs]


def copy_aside(names: list[str], folder: Path, scratch: Path) -> None:
    """Keep outdated files under names that are free, as a person may have added notes to them."""
    number = next(n for n in itertools.count(1) if not any(folder.glob(f"outdated-{n}-*")))
    for name in names:
        shutil.copy2(folder / name, scratch / f"outdated-{number}-{name}")
