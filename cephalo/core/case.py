"""One subject's landmarks and what follows from them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cephalo.core.errors import Notice
from cephalo.core.geometry import Geometry, Plane
from cephalo.core.shapes import Array
from cephalo.pipeline.assess import Assessment


@dataclass(frozen=True, eq=False)
class Landmarks:
    positions: Array
    """29 x 3 as in the markups file: LPS, on the radiograph's plane, NaN where missing."""
    detected: Array
    """The same as the model placed them, before any correction."""
    sigma: Array
    """Of the detected points, in their unit."""
    edited: Array
    """Whether a person placed, moved or removed the point in this case's markups."""
    in_patient_space: bool
    """False for a film or a 2D table, whose plane is laid at l = 0."""
    in_mm: bool
    """False for a film with no pixel size, whose positions are in pixels."""

    def moved_to(self, positions: Array) -> "Landmarks":
        """Any point that differs counts as edited from then on."""
        same = np.isclose(positions, self.positions, rtol=0, atol=1e-3, equal_nan=True).all(axis=1)
        return replace(self, positions=positions, edited=self.edited | ~same)


@dataclass(frozen=True, eq=False)
class Picture:
    pixels: Array
    geometry: Geometry
    midplane: Plane | None = None
    """The midsagittal plane of the scan that it shows."""

    def in_patient(self, positions: Array) -> Array:
        """Where the rays through points of the image meet the midsagittal plane."""
        if self.midplane is None:
            return positions
        return self.geometry.meet(self.geometry.project(positions), self.midplane)


@dataclass(frozen=True, eq=False)
class Projection:
    """A scan's radiograph, before it has landmarks."""

    picture: Picture
    notices: tuple[Notice, ...]
    settings: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Tracing:
    """Landmarks on their image, before they are measured: what a folder or a scene stores."""

    landmarks: Landmarks
    picture: Picture | None
    input_notices: tuple[Notice, ...]
    """Warnings about the input, which do not follow from the points."""
    provenance: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Case(Tracing):
    sagittal: Array
    """29 x 2, x anterior and y superior: what was measured."""
    assessment: Assessment
