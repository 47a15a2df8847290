"""Define the three regions that visits are superimposed on, and the stable bone of each."""

from dataclasses import dataclass

import numpy as np

from cephalo.core.anatomy import INDEX, SYMBOLS, rows
from cephalo.core.shapes import Array, present


@dataclass(frozen=True)
class Region:
    """A part of the skull that is held still while the rest is seen to move."""

    key: str
    name: str
    line: tuple[str, str]
    """The landmarks at its back and at its front, which give it a direction."""
    anchors: tuple[str, ...]
    """A landmark fit makes the middle of these coincide."""
    landmark_fit: str
    stable_bone: str
    """These two texts tell the reader what a landmark fit, and a registration, were matched on."""
    followed: tuple[str, ...]
    """The landmarks that lie on its bone in the midline, and can be followed between scans."""
    shown: tuple[str, ...]
    """The landmarks that its picture takes in."""
    chief: tuple[str, ...]
    """The changes that its summary lists."""

    def is_placed(self, points: Array) -> bool:
        """Tell whether 29 points have both ends of the region's line, and apart."""
        back, front = points[rows(self.line)]
        return bool(np.linalg.norm(front - back) > 0)


BASE = Region(
    key="base",
    name="cranial base",
    line=("S", "N"),
    anchors=("S",),
    landmark_fit="sella-nasion at sella",
    stable_bone="the anterior cranial base",
    followed=("S", "N"),
    shown=SYMBOLS,
    chief=("SNA", "SNB", "ANB", "FMA", "IMPA", "A-forward", "Pog-forward", "Pog-down"),
)
MAXILLA = Region(
    key="maxilla",
    name="maxilla",
    line=("PNS", "ANS"),
    anchors=("ANS",),
    landmark_fit="the palatal plane at ANS",
    stable_bone="the maxilla from the palate to below the orbits, without the teeth",
    followed=("ANS", "PNS", "A"),
    shown=("Or", "PNS", "ANS", "A", "UIT", "UIA", "UMT", "LIT", "B", "Sn", "Ls"),
    chief=("UIT-forward", "UIT-down", "UMT-forward", "UMT-down", "Pog-forward", "Pog-down"),
)
MANDIBLE = Region(
    key="mandible",
    name="mandible",
    line=("Go", "Me"),
    anchors=("Pog", "Gn", "Me"),
    landmark_fit="the mandibular plane at the chin",
    stable_bone="the chin and the body of the mandible, without teeth or rami",
    followed=("B", "Pog", "Gn", "Me"),
    shown=("Co", "Ar", "Go", "Me", "Pog", "B", "LIT", "LMT", "Pog'"),
    chief=(
        "LIT-forward",
        "LIT-down",
        "LMT-forward",
        "LMT-down",
        "Co-forward",
        "Co-down",
        "Pog-forward",
    ),
)
REGIONS = {region.key: region for region in (BASE, MAXILLA, MANDIBLE)}


def region_named(key: str) -> Region:
    """Look up the region that a caller asked for."""
    if key not in REGIONS:
        raise ValueError(f"on must be one of {tuple(REGIONS)}, not {key!r}")
    return REGIONS[key]


def stable_box(region: Region, points: Array) -> tuple[Array, Array]:
    """Give two opposite corners of the box that holds a region's stable bone.

    The corners, and the 29 ``points``, are in mm forward, left and up of the front of its line.
    """
    length = -points[INDEX[region.line[0]], 0]

    def height_of(symbol: str, usual_mm: float) -> float:
        point = points[INDEX[symbol]]
        return float(
            np.clip(point[2], usual_mm / 2, 1.5 * usual_mm) if present(point) else usual_mm
        )

    if region is MAXILLA:  # This leaves out the alveolus below, and the coronoid processes aside.
        return np.array([-length, -36, -4]), np.array([-3, 36, 0.7 * height_of("Or", 24)])
    if region is MANDIBLE:  # This ends below the roots, and before the notch of the lower border.
        return np.array([-0.6 * length, -45, -5]), np.array([15, 45, 0.8 * height_of("B", 20)])
    return np.array([-length - 15, -51, -15]), np.array([0, 51, 24])  # The condyles lie below.
