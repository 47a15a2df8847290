"""One subject at each stage: a radiograph, then its landmarks, then what follows from them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cephalo.core.anatomy import ROOT_POINTS
from cephalo.core.geometry import Geometry, Plane
from cephalo.core.given_3d import points_in_3d
from cephalo.core.images import FileNotes
from cephalo.core.landmarks import Key, Landmarks, Space
from cephalo.core.records import DetectionRecord, Origin, ProjectionRecord
from cephalo.core.results import Assessment
from cephalo.core.shapes import Array

_MOST_UNKNOWN_LABELS = 40


@dataclass(frozen=True, eq=False)
class Picture:
    """A radiograph's pixels, and where they lie in space."""

    pixels: Array
    geometry: Geometry
    midplane: Plane | None = None
    """The midsagittal plane of the scan that it shows."""

    def in_patient(self, positions: Array) -> Array:
        """Follow the rays through points of the image to where they meet the midsagittal plane."""
        if self.midplane is None:
            return positions
        return self.geometry.meet(self.geometry.project(positions), self.midplane)


@dataclass(frozen=True, eq=False)
class Tracing:
    """Landmarks on their image, before they are measured. This is what a folder or scene stores.

    It holds no warnings: ``cephalo.checks`` derives those from it each time.
    """

    landmarks: Landmarks
    picture: Picture | None = None
    origin: Origin = field(default_factory=Origin)
    file_notes: FileNotes = field(default_factory=FileNotes)
    projection: ProjectionRecord | None = None
    """None unless the picture was made from a scan."""
    detection: DetectionRecord | None = None
    """None for landmarks that a file gave."""
    landmarks3d: Landmarks | None = None
    """The points of ``KEYS_3D`` in patient space; None for a film, or a side view alone."""
    frontal: Picture | None = None
    """The scan's radiograph from the front, which comes with its points in 3D."""
    pair_spans: Array = field(default_factory=lambda: np.empty((0, 3)))
    """The left point minus the right one, for each pair that a file gave."""
    classifier: dict[str, Any] | None = None
    """What the classifier that was last used says of its own training."""
    scan_changed: bool = False
    """The scan was cropped or resampled after the points were placed."""
    later_refusal: bool = False
    """A later run into the case's folder was refused. This is not stored."""
    lost_classifier: str | None = None
    """The case was made with this classifier file, and is shown without. This is not stored."""

    @classmethod
    def of_points(cls, given: Landmarks) -> "Tracing":
        """Make a tracing of landmarks that came without an image."""
        in_3d, used = points_in_3d(given)
        labels = tuple(label for label in given.unknown_labels if label not in used)
        if (more := len(labels) - _MOST_UNKNOWN_LABELS) > 0:
            labels = (*labels[:_MOST_UNKNOWN_LABELS], f"and {more} more")
        upper, lower = (
            tuple(given[key].position.tolist()) if key in given.points else ()
            for key in map(Key, ROOT_POINTS)
        )
        notes = FileNotes(unknown_labels=labels, upper_root_point=upper, lower_root_point=lower)
        origin = Origin("landmarks")
        return cls(given, None, origin, notes, landmarks3d=in_3d, pair_spans=given.pair_spans)

    @property
    def outside_field(self) -> tuple[str, ...]:
        return self.detection.outside_field if self.detection else ()

    @property
    def own_classifier(self) -> str | None:
        """The name of the user's classifier file, if the case was last classified with one."""
        return self.classifier.get("file") if self.classifier else None


@dataclass(frozen=True, eq=False)
class Projection:
    """A scan's radiograph, before it has landmarks."""

    picture: Picture
    record: ProjectionRecord
    file_notes: FileNotes = field(default_factory=FileNotes)

    def as_tracing(self) -> Tracing:
        """Make a tracing of it in which no landmark is placed yet."""
        nothing = Landmarks({}, Space.PATIENT)
        return Tracing(nothing, self.picture, file_notes=self.file_notes, projection=self.record)


@dataclass(frozen=True, eq=False, kw_only=True)
class Case(Tracing):
    """A tracing with its measurements and class."""

    sagittal: Array
    """The points that were measured: 29 x 2, x anterior and y superior."""
    assessment: Assessment
    own_sagittal: dict[str, Array] = field(default_factory=dict)
    """Basion and the user's own points, by label, in the frame of ``sagittal``."""
