"""Find the head among couch, headrest and shoulders, on a coarse copy of the scan."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cephalo.errors import CephaloError
from cephalo.geometry import INFERIOR, Plane, unit
from cephalo.images import Volume
from cephalo.pose.levels import Levels
from cephalo.pose.symmetry import fit_mirror_plane
from cephalo.shapes import Array

HALF_WIDTH_MM = 95.0
"""No head reaches further than this from its midsagittal plane."""

_COARSE_MM = 2.0
_SKULL_HEIGHT_MM = 190.0
_SKULL_RADIUS_MM = 130.0
_HEAD_HEIGHT_MM = 280.0


@dataclass(frozen=True, eq=False)
class Pose:
    """A rectangle on the midsagittal plane that holds the head."""

    centre: Array
    anterior: Array
    inferior: Array
    extent: Array
    """In mm, along ``anterior`` and ``inferior``."""

    @property
    def midplane(self) -> Plane:
        return Plane(self.centre, np.cross(self.anterior, self.inferior))


def find_pose(volume: Volume, levels: Levels) -> Pose:
    """Undo roll and yaw. Pitch stays as scanned: the detector levels its own crops."""
    coarse = _coarse_copy(volume, levels)
    body = _body(coarse)
    depth = body[:, 2].max() - body[:, 2]
    axis = body[depth < _SKULL_HEIGHT_MM / 2].mean(axis=0)
    reach = np.linalg.norm((body - axis)[:, :2], axis=1)
    skull = body[(depth < _SKULL_HEIGHT_MM) & (reach < max(_SKULL_RADIUS_MM, np.median(reach)))]
    point, left = fit_mirror_plane(coarse, skull)

    inferior = unit(INFERIOR - (INFERIOR @ left) * left)
    frame = np.array([np.cross(inferior, left), inferior])
    head = body[depth < _HEAD_HEIGHT_MM] - point
    aside = np.abs(head @ left)
    flat = head[aside <= max(HALF_WIDTH_MM, aside.min())] @ frame.T
    low, high = flat.min(axis=0), flat.max(axis=0)
    return Pose(point + (low + high) / 2 @ frame, frame[0], frame[1], high - low)


def _coarse_copy(volume: Volume, levels: Levels) -> Volume:
    """Block means of about 2 mm, on a scale where air is 0, soft tissue 1 and bone 2."""
    factors = np.clip(np.round(_COARSE_MM / volume.spacing), 1, volume.size).astype(int)
    (fi, fj, fk), (ni, nj, nk) = factors, volume.size // factors
    means = np.empty((nk, nj, ni), dtype=np.float32)
    for k in range(nk):
        slab = volume.voxels[k * fk : (k + 1) * fk, : nj * fj, : ni * fi].astype(np.float32)
        plane = slab.clip(levels.air, levels.bone).mean(axis=0)
        means[k] = plane.reshape(nj, fj, ni, fi).mean(axis=(1, 3))
    scaled = np.interp(means, [levels.air, levels.soft, levels.bone], [0, 1, 2]).astype(np.float32)
    return Volume(scaled, volume.to_patient((factors - 1) / 2), volume.axes * factors)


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
