"""What one DICOM image file says of itself. pydicom is loaded with the first such file."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.io.damage import damaged, truncated
from cephalo.io.dicom_layout import Layout, deflated_voxels, find_layout
from cephalo.io.dicom_tags import value, whole_number
from cephalo.io.limits import check_voxels

if TYPE_CHECKING:
    from pydicom import Dataset

PREAMBLE_BYTES = 132
_SLICE_MODALITIES = ("CT", "MR", "PT")
_INSTANCE_UID = 0x00080018
_SERIES_UID = 0x0020000E


@dataclass(frozen=True, eq=False)
class Frame:
    position: Array | None
    orientation: Array | None
    spacing: Array | None
    """Between rows, then between columns."""
    detector_spacing: Array | None
    """In want of a spacing. It serves a radiograph, but is not the size of a scan's voxels."""
    rescale: tuple[float, float]
    """Slope and intercept; 1 and 0 where they are not stated."""
    rescale_stated: tuple[bool, bool]


@dataclass(frozen=True, eq=False)
class DicomFile:
    path: Path
    series_uid: str
    series_number: int | None
    description: str
    instance_uid: str
    instance_number: int | None
    in_series: int | None
    in_acquisition: int | None
    """How many files the series, and how many images the acquisition, is said to have."""
    shape: tuple[int, int]
    kind: str
    """The storage class and image type, which tell a slice from a screenshot."""
    is_slice: bool
    is_scout: bool
    aspect: float
    """A pixel's height over its width."""
    frames: tuple[Frame, ...]
    two_steps: bool
    """Whether the frames' listed locations contradict the step that placed them."""
    layout: Layout | None
    """None if the file is cut short."""


def open_dicom(path: Path) -> DicomFile | None:
    """The file's tags; None for a file that is not DICOM, or is DICOM but not an image."""
    with path.open("rb") as stream:
        start = stream.read(PREAMBLE_BYTES)
        marked = start[128:] == b"DICM"
        # Old exports have no preamble and begin with group 0002 or 0008.
        if path.name.upper() == "DICOMDIR" or not (marked or start[:2] in (b"\2\0", b"\x08\0")):
            return None
        import pydicom

        check_voxels(path.name, deflated_voxels(stream))
        try:
            stream.seek(0)
            dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
            rows, columns = value(dataset, "Rows"), value(dataset, "Columns")
            if not (rows and columns):
                kind = pydicom.uid.UID(dataset.file_meta.get("MediaStorageSOPClassUID") or "").name
                if marked and (not dataset or "Image Storage" in kind or "Rows" in dataset):
                    raise truncated(path)
                return None
            count = int(value(dataset, "NumberOfFrames") or 1)
            check_voxels(path.name, count * rows * columns)
            return _describe(path, dataset, count, find_layout(stream, dataset, count))
        except CephaloError:
            raise
        except Exception as error:  # pydicom raises a different type for each kind of damage
            if marked:
                raise damaged(path, "DICOM") from error
            return None


def series_of(path: Path) -> str | None:
    """A damaged file's series UID, if the file is whole until past it."""
    from pydicom.filereader import read_partial

    passed = []

    def is_past(tag: int, *_: Any) -> bool:
        passed.append(tag > _SERIES_UID)
        return passed[-1]

    with suppress(Exception), path.open("rb") as stream:
        uid = read_partial(stream, is_past, force=True).get("SeriesInstanceUID")
        return str(uid) if uid and passed[-1] else None
    return None


def is_instance(path: Path) -> bool:
    """Whether the file names itself as a DICOM object of any kind, such as a dose report."""
    from pydicom.filereader import read_partial

    def is_past(tag: int, *_: Any) -> bool:
        return tag > _INSTANCE_UID

    with suppress(Exception), path.open("rb") as stream:
        return "SOPInstanceUID" in read_partial(stream, is_past, force=True)
    return False


def _describe(path: Path, dataset: "Dataset", count: int, layout: Layout | None) -> DicomFile:
    image_type = value(dataset, "ImageType") or ()
    is_scout = "LOCALIZER" in image_type
    frames = tuple(_frame(dataset, index) for index in range(count))
    position = frames[0].position
    stated = (value(dataset, key) for key in ("NominalScannedPixelSpacing", "PixelAspectRatio"))
    height, width = next(filter(None, stated), (1, 1))
    description = ""
    with suppress(Exception):  # Text in a character set that is misnamed is no reason to refuse.
        description = " ".join(str(dataset.get("SeriesDescription") or "").split())
    return DicomFile(
        path=path,
        series_uid=str(value(dataset, "SeriesInstanceUID") or ""),
        series_number=whole_number(dataset, "SeriesNumber"),
        description=description,
        # Some exporters give every slice one instance UID, so the position is part of it.
        instance_uid=f"{value(dataset, 'SOPInstanceUID')} "
        f"{path if position is None else position.tolist()}",
        instance_number=whole_number(dataset, "InstanceNumber"),
        in_series=whole_number(dataset, "NumberOfSeriesRelatedInstances"),
        # A reformatted series inherits this count from its source.
        in_acquisition=None
        if "DERIVED" in image_type
        else whole_number(dataset, "ImagesInAcquisition"),
        shape=(value(dataset, "Rows"), value(dataset, "Columns")),
        kind=f"{value(dataset, 'SOPClassUID')} {image_type}",
        is_slice=value(dataset, "Modality") in _SLICE_MODALITIES
        and not is_scout
        and position is not None,
        is_scout=is_scout,
        aspect=float(height) / float(width) if height and width else 1.0,
        frames=frames,
        two_steps=_has_two_steps(dataset, frames),
        layout=layout,
    )


def _has_two_steps(dataset: "Dataset", frames: tuple[Frame, ...]) -> bool:
    """Locations count along the slices' normal, or along the patient axis nearest to it."""
    listed, orientation = value(dataset, "SliceLocationVector"), frames[0].orientation
    positions = [frame.position for frame in frames if frame.position is not None]
    if listed is None or orientation is None or value(dataset, "PerFrameFunctionalGroupsSequence"):
        return False
    locations = np.array(listed, dtype=float).ravel()
    if len(positions) < 2 or not np.ptp(locations):  # One value throughout is a placeholder.
        return False
    normal, offsets = np.cross(orientation[:3], orientation[3:]), np.array(positions) - positions[0]
    return len(locations) != len(positions) or not any(
        np.allclose(locations - locations[0], along, rtol=0.005, atol=0.1)
        for along in (offsets @ normal, offsets[:, np.abs(normal).argmax()])
    )


def _frame(dataset: "Dataset", index: int) -> Frame:
    own = value(dataset, "PerFrameFunctionalGroupsSequence")
    shared = value(dataset, "SharedFunctionalGroupsSequence") or []
    groups = [*([own[index]] if own else []), *shared]

    def find(sequence: str, keyword: str, length: int) -> Array | None:
        places = [items[0] for group in groups if (items := value(group, sequence))]
        for place in [*places, dataset]:
            if (found := value(place, keyword)) is not None:
                return np.array(found, dtype=float).reshape(length)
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
    on_detector = (
        find("FramePixelDataPropertiesSequence", "ImagerPixelSpacing", 2)
        if spacing is None
        else None
    )
    slope, intercept = (
        find("PixelValueTransformationSequence", key, 1)
        for key in ("RescaleSlope", "RescaleIntercept")
    )
    rescale = (slope.item() if slope else 1.0, intercept.item() if intercept else 0.0)
    stated = (bool(slope), intercept is not None)
    return Frame(position, orientation, spacing, on_detector, rescale, stated)
