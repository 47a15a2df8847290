"""Landmarks on a projection, held against the scan that it was made from."""

from dataclasses import replace

import numpy as np

from cephalo.core.anatomy import BILATERAL, SYMBOLS
from cephalo.core.case import Picture
from cephalo.core.head import Levels
from cephalo.core.images import Volume
from cephalo.core.records import DetectionNotes
from cephalo.core.shapes import Array
from cephalo.detection.cuts import cut_off
from cephalo.detection.detector import Detection, detect
from cephalo.detection.model import Model
from cephalo.detection.teeth import absent_teeth
from cephalo.pose.asymmetry import measure_asymmetry
from cephalo.pose.field import find_field

_ASIDE_MM = np.array([BILATERAL.get(symbol, 0) for symbol in SYMBOLS])


def detect_in_scan(
    picture: Picture, volume: Volume, levels: Levels, model: Model, lateral_only: bool = False
) -> tuple[Detection, DetectionNotes]:
    """Points outside the scan's field, or on absent teeth, are left out."""
    field = find_field(volume, levels)
    left = picture.midplane.normal if picture.midplane else picture.geometry.beam

    def in_patient(pixels: Array) -> Array:
        return picture.in_patient(picture.geometry.on_plane(pixels))

    def in_field(pixels: Array) -> Array:
        """A round field may hold the midline between the ears, and neither ear."""
        places, aside = in_patient(pixels), np.outer(_ASIDE_MM, left)
        return np.asarray(field.contains(places + aside) | field.contains(places - aside))

    found = detect(picture.pixels, model, in_field)
    places = in_patient(found.points)
    toothless = absent_teeth(volume, levels, places, left)
    front = picture.geometry.right * (-1 if found.faces_left else 1)
    cut = cut_off(volume, levels, places, front, picture.geometry.down)
    keep = np.where(toothless | cut, np.nan, 1)
    points, sigma = found.points * keep[:, None], found.sigma * keep
    found = replace(found, points=points, sigma=sigma, outside=found.outside | cut)
    places[cut] = np.nan
    chin = apart = unmatched = 0.0
    if lateral_only:  # Otherwise the points in 3D tell of asymmetry.
        chin, apart, unmatched = measure_asymmetry(field, levels, places, left)
    return found, DetectionNotes(
        teeth_absent=bool(toothless.any()),
        chin_aside_mm=round(chin, 3),
        jaw_angles_apart_mm=round(apart, 3),
        jaw_angles_unmatched=round(unmatched, 3),
    )
