"""What the report says of a case besides its numbers."""

from cephalo.checks import warnings_of
from cephalo.core.anatomy import SYMBOLS
from cephalo.core.case import Case
from cephalo.core.shapes import present
from cephalo.core.uncertainty import ASSUMED_SIGMA_MM
from cephalo.core.version import __version__
from cephalo.reporting.summary import SYNTHETIC

_UNKNOWN = "Points with unknown labels were not used; rename any that is one of the 29."
"""Without the labels: Slicer makes them from a list's name, which may be the patient's."""


def warnings(case: Case) -> list[str]:
    found = [_UNKNOWN if n.code == "unknown-labels" else n.message for n in warnings_of(case)]
    if (wits := case.assessment.measurements["Wits"]).note and wits.value is not None:
        found.append(f"Wits is {wits.note}.")
    if not case.landmarks.in_mm:
        found.append("The image has no pixel size, so lengths and the scale bar are withheld.")
    return [SYNTHETIC, *found] if case.origin.synthetic else found


def points(case: Case) -> list[str]:
    edited, there = case.landmarks.edited, present(case.landmarks.positions)
    groups = {"Edited": edited & there, "Removed": edited & ~there, "Missing": ~edited & ~there}
    lines = [
        f"{state}: {', '.join(s for s, chosen in zip(SYMBOLS, mask, strict=True) if chosen)}."
        for state, mask in groups.items()
        if mask.any()
    ]
    if case.picture is None:
        lines.insert(0, "The points were given, and not detected.")
    elif not edited.any():
        lines.insert(0, "No point was edited: all are as the model placed them.")
    if case.picture is None or edited.any():
        lines.append(
            f"A point that a person placed is assumed good to {ASSUMED_SIGMA_MM:g} mm (SD)."
        )
    return lines


def making(case: Case) -> list[str]:
    lines = [f"Software: Cephalo {__version__}."]
    if model := case.detection:
        lines.append(f"Landmark model: {model.model_name} (SHA-256 {model.model_sha256[:12]}).")
    if found := case.assessment.classification:
        lines.append(f"Classifier: {found.label_source}")
    return lines


def enlargement(case: Case) -> str:
    """Nothing for a DRR or 3D points, which are at true size, or where lengths are withheld."""
    if case.landmarks.in_patient_space or not case.assessment.to_scale:
        return ""
    return "A film's own enlargement is not corrected, so its lengths may read long against norms."


def image(case: Case) -> str:
    if case.picture is None:
        return "The given landmarks in the sagittal plane. There is no radiograph."
    if case.projection is None:
        return enlargement(case) or "A film with no true scale."
    view = case.projection.view
    where = " in its plane" if case.picture.geometry.source_distance else ""
    return f"Projected from a scan ({view.preset} preset, {view.part}); lengths are true{where}."
