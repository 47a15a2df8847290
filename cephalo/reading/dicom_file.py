"""What one DICOM image file says of itself."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.uid import UID

from cephalo.errors import CephaloError
from cephalo.reading.damage import damaged, truncated
from cephalo.reading.limits import check_voxels
from cephalo.shapes import Array

_SLICE_MODALITIES = ("CT", "MR", "PT")
_LARGE_BYTES = 10**8


@dataclass(frozen=True, eq=False)
class Frame:
    position: Array | None
    orientation: Array | None
    spacing: Array | None
    """Between rows, then between columns."""
    rescale: tuple[float, float]


@dataclass(frozen=True, eq=False)
class DicomFile:
    path: Path
    series_uid: str
    series_number: int | None
    instance_uid: str
    shape: tuple[int, int]
    is_slice: bool
    is_scout: bool
    aspect: float
    """A pixel's height over its width."""
    frames: tuple[Frame, ...]


def open_dicom(path: Path) -> DicomFile | None:
    """The file's tags; None for a file that is not DICOM, or is DICOM but not an image."""
    with path.open("rb") as stream:
        start = stream.read(132)
    marked = start[128:] == b"DICM"
    # Old exports have no preamble and begin with group 0002 or 0008.
    if not marked and start[:2] not in (b"\x02\x00", b"\x08\x00"):
        return None
    try:
        if path.stat().st_size > _LARGE_BYTES:
            _check_size(path, pydicom.dcmread(path, force=True, stop_before_pixels=True))
        dataset = pydicom.dcmread(path, force=True)
        _check_size(path, dataset)
        if "PixelData" not in dataset:
            kind = UID(dataset.file_meta.get("MediaStorageSOPClassUID") or "").name
            if marked and (not dataset or "Image Storage" in kind or "Rows" in dataset):
                raise truncated(path)
            return None
        return _describe(path, dataset)
    except CephaloError:
        raise
    except Exception as error:  # pydicom raises a different type for each kind of damage
        if marked:
            raise damaged(path, "DICOM") from error
        return None


def _check_size(path: Path, dataset: pydicom.Dataset) -> None:
    sizes = (int(dataset.get(key) or 1) for key in ("NumberOfFrames", "Rows", "Columns"))
    check_voxels(path, math.prod(sizes))


def _describe(path: Path, dataset: pydicom.Dataset) -> DicomFile:
    count = int(dataset.get("NumberOfFrames") or 1)
    shape = (int(dataset.Rows), int(dataset.Columns))
    # Compressed data, when cut, has already failed in pydicom.
    if not dataset["PixelData"].is_undefined_length:
        bits = count * shape[0] * shape[1] * dataset.SamplesPerPixel * dataset.BitsAllocated
        if len(dataset.PixelData or b"") * 8 < bits:
            raise truncated(path)
    number = dataset.get("SeriesNumber")
    image_type = dataset.get("ImageType") or ()
    is_scout = "LOCALIZER" in image_type
    frames = tuple(_frame(dataset, index) for index in range(count))
    stated = (dataset.get(key) for key in ("NominalScannedPixelSpacing", "PixelAspectRatio"))
    height, width = next(filter(None, stated), (1, 1))
    return DicomFile(
        path=path,
        series_uid=str(dataset.get("SeriesInstanceUID")),
        series_number=None if number in (None, "") else int(number),
        # Some exporters give every slice one instance UID, so the position is part of it.
        instance_uid=f"{dataset.get('SOPInstanceUID')} {dataset.get('ImagePositionPatient', path)}",
        shape=shape,
        is_slice=dataset.get("Modality") in _SLICE_MODALITIES
        and not is_scout
        and frames[0].position is not None,
        is_scout=is_scout,
        aspect=float(height) / float(width) if height and width else 1.0,
        frames=frames,
    )


def _frame(dataset: pydicom.Dataset, index: int) -> Frame:
    own = dataset.get("PerFrameFunctionalGroupsSequence")
    groups = [*([own[index]] if own else []), *dataset.get("SharedFunctionalGroupsSequence", [])]

    def find(sequence: str, keyword: str, length: int) -> Array | None:
        places: list[Any] = [group.get(sequence)[0] for group in groups if group.get(sequence)]
        for place in [*places, dataset]:
            if (value := place.get(keyword)) not in (None, ""):
                return np.array(value, dtype=float).reshape(length)
        return None

    position = find("PlanePositionSequence", "ImagePositionPatient", 3)
    orientation = find("PlaneOrientationSequence", "ImageOrientationPatient", 6)
    if index and not own:  # An older multi-frame file gives its first position and a step.
        step = find("PixelMeasuresSequence", "SpacingBetweenSlices", 1)
        if position is None or orientation is None or step is None:
            position = None
        else:
            position = position + index * step * np.cross(orientation[:3], orientation[3:])
    spacing = find("PixelMeasuresSequence", "PixelSpacing", 2)
    if spacing is None:
        spacing = find("FramePixelDataPropertiesSequence", "ImagerPixelSpacing", 2)
    slope, intercept = (
        find("PixelValueTransformationSequence", key, 1)
        for key in ("RescaleSlope", "RescaleIntercept")
    )
    rescale = (slope.item() if slope else 1.0, intercept.item() if intercept else 0.0)
    return Frame(position, orientation, spacing, rescale)
