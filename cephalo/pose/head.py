"""Find the head among couch, headrest and shoulders, on a coarse copy of the scan."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from cephalo.errors import CephaloError
from cephalo.geometry import INFERIOR, Geometry, Plane, unit
from cephalo.images import Volume
from cephalo.pose.coarse import coarse_copy, edges
from cephalo.pose.levels import Levels, estimate_levels
from cephalo.pose.padding import without_padding
from cephalo.pose.symmetry import blurred, refine_mirror_plane, search_mirror_plane
from cephalo.shapes import Array

HALF_WIDTH_MM = 95.0
"""No head reaches further than this from its midsagittal plane."""

_SKULL_HEIGHT_MM = 190.0
_SKULL_RADIUS_MM = 130.0
_HEAD_HEIGHT_MM = 280.0
_FACE_BOX_MM = ((-90, -110, -85), (60, 70, 85))
"""From the face's centre to the front, down and to the left: brow to chin, and ears to nose."""


@dataclass(frozen=True, eq=False)
class Pose:
    """A rectangle on the midsagittal plane that holds the head."""

    centre: Array
    anterior: Array
    inferior: Array
    extent: Array
    """In mm, along ``anterior`` and ``inferior``."""
    levelled: bool = False
    """Whether it is a square about the face instead, with ``anterior`` along Frankfort's plane."""

    @classmethod
    def of(cls, picture: Geometry) -> "Pose":
        extent = np.multiply(picture.size, picture.spacing)
        return cls(picture.centre, picture.right, picture.down, extent)

    @property
    def midplane(self) -> Plane:
        return Plane(self.centre, np.cross(self.anterior, self.inferior))


@dataclass(frozen=True, eq=False)
class Head:
    volume: Volume
    """With air for padding."""
    levels: Levels
    pose: Pose
    smooth: Volume | None = None
    """The coarse copy that the pose was found on."""


def find_head(volume: Volume, levels: Levels | None = None, pose: Pose | None = None) -> Head:
    """Undo roll and yaw; only landmarks can tell the pitch. What is given is not sought."""
    levels = levels or estimate_levels(volume)
    volume = without_padding(volume, levels.air, levels.soft)
    if pose is not None:
        return Head(volume, levels, pose)
    coarse = coarse_copy(volume, levels)
    smooth = blurred(coarse, 1.5)
    return Head(volume, levels, _pose(_body(coarse), smooth), smooth)


def fitted_to_face(head: Head, pose: Pose) -> Pose:
    """A level pose on the plane that best mirrors its face, which no turn of the head changes."""
    assert head.smooth is not None
    frame = np.array([pose.anterior, pose.inferior, pose.midplane.normal])
    points = edges(head.smooth)
    local, (low, high) = (points - pose.centre) @ frame.T, _FACE_BOX_MM
    face = points[((local > low) & (local < high)).all(axis=1)]
    plane = refine_mirror_plane(head.smooth, face, pose.midplane)
    anterior = unit(pose.anterior - (pose.anterior @ plane.normal) * plane.normal)
    centre = pose.centre - (pose.centre - plane.point) @ plane.normal * plane.normal
    return replace(
        pose, centre=centre, anterior=anterior, inferior=np.cross(plane.normal, anterior)
    )


def _pose(body: Array, smooth: Volume) -> Pose:
    depth = body[:, 2].max() - body[:, 2]
    axis = body[depth < _SKULL_HEIGHT_MM / 2].mean(axis=0)
    reach = np.linalg.norm((body - axis)[:, :2], axis=1)
    skull = body[(depth < _SKULL_HEIGHT_MM) & (reach < max(_SKULL_RADIUS_MM, np.median(reach)))]
    plane = refine_mirror_plane(smooth, skull, search_mirror_plane(smooth, skull), 6000)
    point, left = plane.point, plane.normal

    inferior = unit(INFERIOR - (INFERIOR @ left) * left)
    frame = np.array([np.cross(inferior, left), inferior])
    head = body[depth < _HEAD_HEIGHT_MM] - point
    aside = np.abs(head @ left)
    flat = head[aside <= max(HALF_WIDTH_MM, aside.min())] @ frame.T
    low, high = flat.min(axis=0), flat.max(axis=0)
    return Pose(point + (low + high) / 2 @ frame, frame[0], frame[1], high - low)


def _body(coarse: Volume) -> Array:
    """Patient points of the largest solid piece. Opening cuts off shells, straps and tubes."""
    solid = ndimage.binary_opening(coarse.voxels > 0.55, iterations=2)
    pieces, count = ndimage.label(solid)
    if count == 0:
        raise CephaloError(
            "no-head", "The scan shows nothing solid enough to be a head; check the export."
        )
    largest = np.argmax(np.bincount(pieces.ravel())[1:]) + 1
    return coarse.to_patient(np.argwhere(pieces == largest)[:, ::-1])
