"""Bring landmarks into the sagittal plane, and then into a frame free of position and size."""

import numpy as np

from cephalo.core.anatomy import BILATERAL, COMMON, INDEX, SYMBOLS, rows
from cephalo.core.errors import CephaloError
from cephalo.core.geometry import ANTERIOR, INFERIOR, LEFT, unit
from cephalo.core.landmarks import across_pairs
from cephalo.core.shapes import Array, Similarity, as_complex, fit_similarity, present, radius

_CRANIAL_BASE = rows(("S", "N", "Ar", "Po"))
_MIDLINE = [INDEX[s] for s in SYMBOLS if s not in BILATERAL]


def to_sagittal(positions: Array, pair_spans: Array, reference: Array) -> Array:
    """Project 29 x 3 points, pairs already at their midpoints, to x anterior and y superior."""
    return np.asarray(positions @ sagittal_axes(positions, pair_spans, reference))


def sagittal_axes(positions: Array, pair_spans: Array, reference: Array) -> Array:
    """Find the 3 x 2 matrix that projects a face's points on its sagittal plane.

    The plane's normal is the mean of ``pair_spans`` (each left point minus its right one), or
    without pairs that of the plane through the midline points. The points' own frame says which
    side to look from, unless only the other side resembles ``reference``.
    """
    known = positions[present(positions)]
    if len(known) < 3:
        raise CephaloError(
            "too-few-landmarks", "Fewer than three known landmarks are placed; add the others."
        )
    if (normal := across_pairs(positions, pair_spans)) is None:
        midline = positions[_MIDLINE][present(positions[_MIDLINE])]
        basis = midline if len(midline) >= 4 else known
        _, spread, axes = np.linalg.svd(basis - basis.mean(axis=0))
        normal = axes[2] if spread[1] > 0.15 * spread[0] else LEFT  # A line fixes no plane.
        # Rounded, so that a point that moves within the plane leaves the others' last bits be.
        normal = unit(normal.round(13))
    normal = normal if normal @ LEFT >= 0 else -normal
    hint = ANTERIOR if abs(normal @ ANTERIOR) < 0.9 else INFERIOR
    forward = unit(hint - (hint @ normal) * normal)
    axes = np.array([forward, np.cross(forward, normal)]).T
    mirrored: Array = axes * [1, -1]
    to_beat = misfit(positions @ axes, reference) - 0.15 * radius(reference)
    return mirrored if to_beat > 0 and misfit(positions @ mirrored, reference) < to_beat else axes


def anatomical(points: Array) -> Array:
    """Move a face into its own anatomical frame.

    The origin is the cranial base's centroid, x runs from PNS to ANS, and sella to nasion is 1.
    """
    at = dict(zip(SYMBOLS, as_complex(points), strict=True))
    palate = at["ANS"] - at["PNS"]
    factor = palate / abs(palate) * abs(at["N"] - at["S"])
    return Similarity(factor, as_complex(points[_CRANIAL_BASE]).mean()).inverse()(points)


def align(points: Array, reference: Array) -> Array:
    """Move all 29 points by the similarity that lays the 12 common ones on the reference."""
    return fit_similarity(points[rows(COMMON)], reference[rows(COMMON)])(points)


def without(points: Array, symbols: tuple[str, ...]) -> Array:
    """Give one face or many with these landmarks missing."""
    return np.where([[symbol in symbols] for symbol in SYMBOLS], np.nan, points)


def misfit(points: Array, reference: Array) -> float:
    """Give the root-mean-square distance from the reference after the best similarity."""
    with np.errstate(invalid="ignore"):  # Points that all coincide have no best similarity.
        moved = fit_similarity(points, reference)(points)
    return float(np.sqrt(((moved - reference)[present(points)] ** 2).sum(axis=1).mean()))
