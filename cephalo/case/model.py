"""One subject's landmarks and what follows from them."""

from dataclasses import dataclass
from typing import Any

from cephalo.classification.assess import Assessment
from cephalo.errors import Notice
from cephalo.geometry import Geometry, Plane
from cephalo.shapes import Array


@dataclass(frozen=True, eq=False)
class Landmarks:
    positions: Array
    """29 x 3 as in the markups file: LPS, on the radiograph's plane, NaN where missing."""
    sigma: Array
    """In the positions' unit; NaN for a point that the model did not place."""
    edited: Array
    """Whether a person placed, moved or removed the point in this case's markups."""
    in_patient_space: bool
    """False for a film or a 2D table, whose plane is laid at l = 0."""
    in_mm: bool
    """False for a film with no pixel size, whose positions are in pixels."""


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Array
    geometry: Geometry
    midplane: Plane | None = None
    """The midsagittal plane of the scan that it shows."""


@dataclass(frozen=True, eq=False)
class Case:
    landmarks: Landmarks
    sagittal: Array
    """29 x 2, x anterior and y superior: what was measured."""
    picture: Picture | None
    assessment: Assessment
    input_notices: tuple[Notice, ...]
    """Warnings about the input, which no correction of the points lifts."""
    provenance: dict[str, Any]
