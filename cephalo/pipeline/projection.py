"""A scan to its radiograph: upright on the Frankfort plane, and centred on the face."""

import cmath
from dataclasses import replace

import numpy as np

from cephalo.core.anatomy import rows
from cephalo.core.case import Picture, Projection
from cephalo.core.errors import Notice
from cephalo.core.geometry import Geometry, Plane
from cephalo.core.images import Volume
from cephalo.core.shapes import Array, as_complex
from cephalo.core.view import View, angles_of
from cephalo.detection.model import shipped_model
from cephalo.detection.search import PRIOR_RADII, Sighting, misses, scout
from cephalo.drr.presets import Drr, render, scout_view
from cephalo.pose.head import Head, Pose, find_head, fitted_to_face

_SIDE_MM, _SIDE_RADII = 256.0, 4.5
"""Of the picture: about a film's, and more only around a face that is larger than life."""
_FRANKFORT = rows(("Po", "Or"))
_MOST_OBLIQUE = 10
_OBLIQUE = Notice(
    "oblique-view",
    f"The view is over {_MOST_OBLIQUE} degrees from the head's plane of symmetry, which distorts "
    "the measurements; use the automatic pose, unless that is wrong.",
)
_COARSEST_MM = 2.05
_NOT_LEVELLED = Notice(
    "not-levelled",
    "No face was found to level the head by, so its pitch is as scanned; if the radiograph is "
    "not upright, set the pitch.",
)


def radiograph(
    volume: Volume, view: View, engine: str = "siddon", through: Geometry | None = None
) -> Drr:
    """The paper's own view needs no pose, and so no head."""
    if (view.preset, view.pose) == ("paper", "scanned"):
        return render(volume, view, engine, through)
    head = levelled(find_head(volume))
    drr = render(volume, view, engine, through, head)
    unlevel = view.pose == "automatic" and not view.pitch and not head.pose.levelled
    return replace(drr, notices=drr.notices + (_NOT_LEVELLED,) * (unlevel and through is None))


def project(volume: Volume, view: View, through: Geometry | None = None) -> Projection:
    """``through`` is a geometry to use in place of the one that the view finds."""
    drr = radiograph(volume, view, through=through)
    pose = drr.pose or find_head(volume).pose
    fitted = pose.midplane
    # The paper's plane is the scanner's. Any other is, or is meant as, the midsagittal one.
    the_papers = (view.preset, view.pose, view.adjusted) == ("paper", "scanned", False)
    midplane = fitted if the_papers else Plane(drr.geometry.centre, drr.geometry.beam)
    picture = Picture(drr.radiograph.pixels, drr.geometry, midplane)
    oblique = abs(fitted.normal @ drr.geometry.beam) < np.cos(np.radians(_MOST_OBLIQUE))
    record = {
        "fitted_plane": {"point": fitted.point.tolist(), "normal": fitted.normal.tolist()},
        "pose": angles_of(pose.anterior, pose.inferior) | {"levelled": pose.levelled},
    }
    notices = volume.notices + drr.notices + (_OBLIQUE,) * bool(oblique) + _coarseness(volume)
    return Projection(picture, notices, drr.settings | record)


def _coarseness(volume: Volume) -> tuple[Notice, ...]:
    if (step := volume.spacing.max()) <= _COARSEST_MM:
        return ()
    message = (
        f"The scan's voxels are {step:.1f} mm long, which blurs sella and the teeth; export its "
        "thin slices, or check every landmark."
    )
    return (Notice("coarse-scan", message),)


def levelled(head: Head) -> Head:
    """By the shipped model, so that the radiograph is the same whichever model then reads it."""
    pixels, geometry = scout_view(head)
    model = shipped_model()
    if (seen := scout(pixels, model)) is None:
        return head
    porion, orbitale = as_complex(_frankfort(seen, model.card.template))
    turn = cmath.exp(1j * cmath.phase(orbitale - porion))
    middle = seen.face(model.card.template).mean(axis=0)
    if seen.mirrored:
        turn, middle = turn.conjugate(), middle * [-1, 1] + [geometry.size[0] - 1, 0]
    anterior = turn.real * geometry.right + turn.imag * geometry.down
    inferior = turn.real * geometry.down - turn.imag * geometry.right
    side = max(_SIDE_MM, _SIDE_RADII * abs(seen.face.factor) * geometry.spacing)
    pose = Pose(geometry.on_plane(middle), anterior, inferior, np.full(2, side), levelled=True)
    return fitted_to_face(head, pose)


def _frankfort(seen: Sighting, template: Array) -> Array:
    """Porion and orbitale; for one that is unclear, its place in the average face."""
    found, usual = seen.peaks.points[_FRANKFORT], template[_FRANKFORT]
    clear = seen.peaks.confidence[_FRANKFORT] > 0.5
    clear &= misses(seen.face, usual, found) < 2 * PRIOR_RADII
    return np.where(clear[:, None], found, seen.face(usual))
