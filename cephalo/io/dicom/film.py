"""Read a DICOM radiograph as a viewer shows it, with the size of its pixels on the patient."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
from pydicom import Dataset
from pydicom.pixel_data_handlers import util

from cephalo.core.images import FileNotes, Radiograph
from cephalo.core.shapes import Array
from cephalo.io.dicom.header import DicomFile, holder
from cephalo.io.dicom.pixels import decode
from cephalo.io.dicom.tags import items, number, pixel_sides, value
from cephalo.io.grids import check_square, flat_image, is_stated

_MOST_MAGNIFICATION = 1.5
"""A cephalostat enlarges by 1.08 to 1.14, so a factor past this one is something else."""
_LEAST_SHARE_IN_WINDOW = 0.25
"""A window that hides more of the film is a writer's default, which its reader would undo."""


def read_film(file: DicomFile) -> Radiograph:
    """Read a film, and divide its pixel size by its magnification where that clearly applies."""
    (values,) = decode(file)
    with suppress(Exception):  # A faulty display table is no reason to refuse whole pixels.
        values = _displayed(values, file.tags)
    is_negative = value(file.tags, "PhotometricInterpretation") == "MONOCHROME1"
    if is_negative or value(file.tags, "PresentationLUTShape") == "INVERSE":
        values = -values.astype(np.float32)
    sides, calibrated = _pixel_size(file)
    film = flat_image(file.path, values, sides)
    if film.spacing is None:
        if (aspect := pixel_sides(file.tags, "PixelAspectRatio")) is not None:
            check_square(file.path, aspect[0] / aspect[1])
        return film
    factor = _magnification(file.tags)
    if calibrated:
        return film
    is_contradicted = number(file.tags, "EstimatedRadiographicMagnificationFactor") == 1
    if calibrated is None or is_contradicted or not 1 <= factor <= _MOST_MAGNIFICATION:
        return replace(film, notes=FileNotes(doubtful_magnification=factor))
    return replace(film, spacing=film.spacing / factor, notes=FileNotes(magnification=factor))


def _displayed(values: Array, tags: Dataset) -> Array:
    """Apply the film's display table or, if it has none, its first window."""
    if items(tags, "VOILUTSequence"):
        return np.asarray(util.apply_voi(values.round().astype(np.int32), tags))
    centre, width = number(tags, "WindowCenter"), number(tags, "WindowWidth")
    if centre is None or width is None:
        return values
    if np.mean(np.abs(values - centre) <= width / 2) < _LEAST_SHARE_IN_WINDOW:
        return values
    window = Dataset()
    window.PhotometricInterpretation, window.PixelRepresentation = "MONOCHROME2", 0
    window.BitsStored = min(tags.BitsStored, 16)
    window.WindowCenter, window.WindowWidth = centre, width
    window.VOILUTFunction = value(tags, "VOILUTFunction") or "LINEAR"
    return np.asarray(util.apply_windowing(values, window).round())


def _pixel_size(file: DicomFile) -> tuple[Array | None, bool | None]:
    """Return the sides of a pixel, and whether they are already those on the patient, if known."""
    shared = items(file.tags, "SharedFunctionalGroupsSequence")
    groups = [*items(file.tags, "PerFrameFunctionalGroupsSequence"), *shared]
    keyword = "ImagerPixelSpacing"
    detector = holder(file.tags, groups, "FramePixelDataPropertiesSequence", keyword)
    uncorrected = pixel_sides(detector, keyword)
    if not is_stated(uncorrected):
        uncorrected = pixel_sides(file.tags, "NominalScannedPixelSpacing")
    general = file.frames[0].spacing
    if not is_stated(general):
        return uncorrected, False
    if value(file.tags, "PixelSpacingCalibrationType"):
        return general, True
    if not is_stated(uncorrected):
        return general, None
    # By the standard, an uncalibrated PixelSpacing repeats the size on the detector.
    return general, not np.allclose(general, uncorrected, rtol=1e-3)


def _magnification(tags: Dataset) -> float:
    """Return how much larger than the patient the picture is said to be, or 1 if it is not said."""
    factor = number(tags, "EstimatedRadiographicMagnificationFactor")
    to_detector = number(tags, "DistanceSourceToDetector")
    to_patient = number(tags, "DistanceSourceToPatient")
    if factor and factor != 1:
        return factor
    return to_detector / to_patient if to_detector and to_patient else 1.0
