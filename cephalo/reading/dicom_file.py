"""One DICOM image file: pydicom reads its tags, and SimpleITK decodes its pixels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import UID

from cephalo.errors import CephaloError
from cephalo.reading.damage import damaged, truncated
from cephalo.reading.itk_files import compact
from cephalo.shapes import Array

_SLICE_MODALITIES = ("CT", "MR", "PT")


@dataclass(frozen=True, eq=False)
class Frame:
    position: Array | None
    orientation: Array | None
    spacing: Array | None
    """Between rows, then between columns."""


@dataclass(frozen=True, eq=False)
class DicomFile:
    path: Path
    series_uid: str
    series_number: int | None
    instance_uid: str
    shape: tuple[int, int]
    is_slice: bool
    is_scout: bool
    frames: tuple[Frame, ...]

    def decode(self) -> Array:
        """Frames x rows x columns, rescaled, with dense matter bright also for MONOCHROME1."""
        try:
            image = sitk.ReadImage(str(self.path), imageIO="GDCMImageIO")
            pixels = sitk.GetArrayFromImage(image)
            if image.GetNumberOfComponentsPerPixel() > 1:
                pixels = pixels.mean(axis=-1)
            return compact(pixels.reshape(len(self.frames), *self.shape))
        except (RuntimeError, ValueError) as error:
            raise damaged(self.path, "DICOM") from error


def open_dicom(path: Path) -> DicomFile | None:
    """The file's tags; None for a file that is not DICOM, or is DICOM but not an image."""
    with path.open("rb") as stream:
        start = stream.read(132)
    marked = start[128:] == b"DICM"
    # Old exports have no preamble and begin with group 0002 or 0008.
    if not marked and start[:2] not in (b"\x02\x00", b"\x08\x00"):
        return None
    try:
        dataset = pydicom.dcmread(path, force=True)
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


def _describe(path: Path, dataset: pydicom.Dataset) -> DicomFile:
    count = int(dataset.get("NumberOfFrames") or 1)
    shape = (int(dataset.Rows), int(dataset.Columns))
    # GDCM pads short pixel data with zeros. Compressed data, when cut, fails in pydicom.
    if not dataset["PixelData"].is_undefined_length:
        bits = count * shape[0] * shape[1] * dataset.SamplesPerPixel * dataset.BitsAllocated
        if len(dataset.PixelData or b"") * 8 < bits:
            raise truncated(path)
    number = dataset.get("SeriesNumber")
    image_type = dataset.get("ImageType") or ()
    is_scout = "LOCALIZER" in image_type
    return DicomFile(
        path=path,
        series_uid=str(dataset.get("SeriesInstanceUID")),
        series_number=None if number in (None, "") else int(number),
        # Some exporters give every slice one instance UID, so the position is part of it.
        instance_uid=f"{dataset.get('SOPInstanceUID')} {dataset.get('ImagePositionPatient', path)}",
        shape=shape,
        is_slice=dataset.get("Modality") in _SLICE_MODALITIES and not is_scout,
        is_scout=is_scout,
        frames=tuple(_frame(dataset, index) for index in range(count)),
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

    spacing = find("PixelMeasuresSequence", "PixelSpacing", 2)
    return Frame(
        find("PlanePositionSequence", "ImagePositionPatient", 3),
        find("PlaneOrientationSequence", "ImageOrientationPatient", 6),
        find("FramePixelDataPropertiesSequence", "ImagerPixelSpacing", 2)
        if spacing is None
        else spacing,
    )
