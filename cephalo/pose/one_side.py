"""Find the midsagittal plane of a head that the field cuts lengthwise, so that one side is lost.

The usual search starts in the middle of the bone, which then lies far from the plane. Here the
plane is sought from the cut inward, in the strip that still has both sides.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from cephalo.core.geometry import LEFT, Plane, unit
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.pose.coarse import edges, on_common_scale
from cephalo.pose.symmetry import blurred, refine_mirror_plane

_BROAD_CUT, _EMPTY = 0.6, 0.15
"""Within two layers, a cut takes the head's section from that share of its largest to this."""
_NEAR_THE_MIDDLE = 0.85
"""Near its midline, a head's section is at least this share of its largest."""
_THICKEST_PLATE_MM = 20
_DEEPEST_MM, _REACH_MM = 64, 20
"""The plane is sought this far from the cut, by the anatomy within this reach of it."""
_LEAST_HALF_WIDTH_MM = 45
"""The plane leaves this much on the whole side. The skull's wall also mirrors, about its middle."""
_SLOPES = np.linspace(-0.3, 0.3, 31)
_BLOCK = 6
"""Rows of voxels are summed in squares of this side."""
_LEAST_LIKENESS = 0.22
"""On five heads, a true plane had at least 0.24, and the best of the others 0.19."""


@dataclass(frozen=True, eq=False)
class OneSide:
    """Describes what is left of a head that is cut lengthwise."""

    coarse: Volume
    """The coarse copy of the scan, which now ends at the cut."""
    plane: Plane
    assumed: bool
    """Too little of the other side is left to mirror, so the plane is that of the cut."""


def one_side_of(coarse: Volume, levels: Levels) -> OneSide | None:
    """Describe a head that is cut on one side alone, or give None for any other."""
    axis = int(np.abs(LEFT @ coarse.axes / coarse.spacing).argmax())
    layers = np.moveaxis(coarse.voxels, 2 - axis, 0)
    areas = (layers > (levels.air + levels.soft) / 2).sum(axis=(1, 2))
    # A couch or a head rest beside the head has a large section too, but only for a few layers.
    plate = round(_THICKEST_PLATE_MM / coarse.spacing[axis])
    areas = ndimage.grey_opening(areas, plate + 1, mode="constant")
    areas = np.pad(areas / max(areas.max(), 1), (0, 2))  # Past either end there is nothing.
    broad = np.flatnonzero(areas > _BROAD_CUT)
    if len(broad) < 10:
        return None
    at_start, at_end = areas[broad[0] - 2] < _EMPTY, areas[broad[-1] + 2] < _EMPTY
    if at_start == at_end:
        return None
    first, end = (broad[0], len(layers)) if at_start else (0, broad[-1] + 1)
    kept = replace(
        coarse,
        voxels=np.moveaxis(layers[first:end], 0, 2 - axis).copy(),
        origin=coarse.origin + first * coarse.axes[:, axis],
    )
    smooth = blurred(on_common_scale(kept, levels), 1.5)
    points = edges(smooth)
    if not len(points):
        return None
    from_the_cut = areas[first:end] if at_start else areas[first:end][::-1]
    width = (from_the_cut > _EMPTY).sum() * coarse.spacing[axis]
    deepest = min(_DEEPEST_MM, width - _LEAST_HALF_WIDTH_MM)
    if (plane := _best_mirror(smooth, axis, at_start, deepest)) is not None:
        near = points[np.abs((points - plane.point) @ plane.normal) < 2 * _REACH_MM]
        return OneSide(kept, refine_mirror_plane(smooth, near, plane, 6000), assumed=False)
    if from_the_cut[1] < _NEAR_THE_MIDDLE:
        return None
    on_cut = kept.to_index(points.mean(axis=0))
    on_cut[axis] = 0 if at_start else kept.size[axis] - 1
    across = unit(np.linalg.inv(coarse.axes)[axis])
    plane = Plane(kept.to_patient(on_cut), across * np.sign(across @ LEFT))
    return OneSide(kept, plane, assumed=True)


def _best_mirror(smooth: Volume, axis: int, cut_at_start: bool, deepest: float) -> Plane | None:
    """Find the plane about which the anatomy beside the cut mirrors best, if it mirrors at all."""
    layers = np.moveaxis(smooth.voxels, 2 - axis, 0)
    step = smooth.spacing[axis]
    alike, strength = _mirroring(layers if cut_at_start else layers[::-1], step)
    others = [other for other in (2, 1, 0) if other != axis]
    blocks = np.argwhere(strength.sum(axis=0) > 0)
    places = (blocks + 0.5) * _BLOCK - 0.5
    weights = strength.sum(axis=0)[tuple(blocks.T)]
    middle = np.average(places, axis=0, weights=weights)
    tilts = np.array(list(itertools.product(_SLOPES, _SLOPES))) * smooth.spacing[others] / step
    rises = np.round(2 * tilts @ (places - middle).T).astype(int)

    best, likeness, found = 0.0, 0.0, (0.0, tilts[0])
    for half_layers in range(round(2 * deepest / step)):
        at = ((half_layers + rises).clip(0, len(alike) - 1), *blocks.T)
        sums, totals = alike[at].sum(axis=1), strength[at].sum(axis=1) + 1e-6
        # A likeness counts for more the more anatomy bears it out.
        scores = sums / np.sqrt(totals)
        if scores[tilt := scores.argmax()] > best:
            best, likeness = scores[tilt], sums[tilt] / totals[tilt]
            found = (half_layers / 2, tilts[tilt])
    if likeness < _LEAST_LIKENESS:
        return None
    depth, rise = found
    index, normal = np.empty(3), np.empty(3)
    index[others], normal[others] = middle, -rise
    index[axis], normal[axis] = (depth, 1) if cut_at_start else (len(layers) - 1 - depth, -1)
    normal = unit(normal @ np.linalg.inv(smooth.axes))
    return Plane(smooth.to_patient(index), normal * np.sign(normal @ LEFT))


def _mirroring(layers: Array, step: float) -> tuple[Array, Array]:
    """Tell how well each block of rows mirrors about each half layer, and how much it could.

    Slopes are compared, not values: near any plane the values are alike, but only across a plane
    of symmetry does each rise meet a fall.
    """
    slopes = np.diff(layers, axis=0)
    count, rows, columns = len(slopes), slopes.shape[1] // _BLOCK, slopes.shape[2] // _BLOCK
    slopes = slopes[:, : rows * _BLOCK, : columns * _BLOCK]
    alike, strength = np.zeros((2, 2 * count + 1, rows, columns))
    for apart in range(1, min(count, round(2 * _REACH_MM / step))):
        near, far = slopes[:-apart], slopes[apart:]
        between = 2 * np.arange(len(near)) + apart + 1
        for sums, values in ((alike, -near * far), (strength, (near**2 + far**2) / 2)):
            sums[between] += values.reshape(-1, rows, _BLOCK, columns, _BLOCK).sum(axis=(2, 4))
    return alike, strength
