"""Read what one DICOM file says about itself, without decoding its pixels."""

import zlib
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
from pydicom import Dataset, filereader, uid
from pydicom.tag import Tag

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.io.damage import damaged, truncated
from cephalo.io.dicom.tags import items, number, numbers, pixel_sides, value, whole_number
from cephalo.io.limits import MOST_ENTRIES, check_voxels

PREAMBLE_BYTES = 132
AXIAL = np.array([1.0, 0, 0, 0, 1, 0])
"""The orientation that is assumed for slices that state none."""
_SLICE_MODALITIES = ("CT", "MR", "PT")


@dataclass(frozen=True, eq=False)
class Frame:
    """The geometry and grey scale of one slice. Whatever the file leaves out is None."""

    position: Array | None
    orientation: Array | None
    spacing: Array | None
    """The distance between rows, then between columns."""
    slope: float | None
    intercept: float | None

    @property
    def normal(self) -> Array:
        cosines = AXIAL if self.orientation is None else self.orientation
        return np.cross(cosines[:3], cosines[3:])


@dataclass(frozen=True, eq=False)
class DicomFile:
    """One image file, which holds a radiograph, one slice, or all the slices of a scan."""

    path: Path
    tags: Dataset
    series_uid: str
    series_number: int | None
    instance_uid: str
    """The SOP instance UID and the position, since some exporters give every slice one UID."""
    shape: tuple[int, int]
    is_slice: bool
    is_scout: bool
    frames: tuple[Frame, ...]


def open_dicom(path: Path) -> DicomFile | None:
    """Describe a DICOM image. Return None for any other file, such as a dose report."""
    with path.open("rb") as stream:
        start = stream.read(PREAMBLE_BYTES)
        marked = start[128:] == b"DICM"
        # Old exports have no preamble and begin with group 0002 or 0008.
        if path.name.upper() == "DICOMDIR" or not (marked or start[:2] in (b"\2\0", b"\x08\0")):
            return None
        try:
            deflated = marked and _check_if_deflated(path)
            stream.seek(0)
            tags = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
            if value(tags, "Rows") and value(tags, "Columns") and (deflated or stream.read(1)):
                return _describe(path, tags)
            kind = uid.UID(tags.file_meta.get("MediaStorageSOPClassUID") or "").name
            if "Rows" in tags or (marked and (not tags or "Image Storage" in kind)):
                raise truncated(path)
        except CephaloError:
            raise
        except Exception as error:  # pydicom raises a different type for each kind of damage.
            if marked:
                raise damaged(path, "DICOM") from error
    return None


def leading_tag(path: Path, keyword: str) -> str | None:
    """Read one tag of a file that may be damaged further on, if it is whole until past the tag."""
    passed: list[bool] = []

    def is_past(tag: int, _representation: str | None, _length: int) -> bool:
        passed.append(tag > Tag(keyword))
        return passed[-1]

    with suppress(Exception), path.open("rb") as stream:
        found = filereader.read_partial(stream, is_past, force=True).get(keyword)
        return str(found) if found and passed[-1] else None
    return None


def _check_if_deflated(path: Path) -> bool:
    """Say whether the whole file is deflated, and refuse it from its start if it is too large.

    pydicom inflates all of such a file to read one tag, so an oversized scan that an archive
    stored in this way would fill the memory before it could be refused.
    """
    with path.open("rb") as stream:
        if uid.DeflatedExplicitVRLittleEndian.encode() not in stream.read(1024):
            return False
        with suppress(Exception):
            stream.seek(144 + filereader.read_file_meta_info(path).FileMetaInformationGroupLength)
        start = zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(2**22), 2**22)
    tags = Dataset()
    with suppress(Exception):
        tags = filereader.read_dataset(
            BytesIO(start), False, True, stop_when=lambda tag, *_: tag > Tag("Columns")
        )
    _frame_count(path, tags)
    return True


def _frame_count(path: Path, tags: Dataset) -> int:
    count = max(whole_number(tags, "NumberOfFrames") or 1, 1)
    check_voxels(path.name, count * tags.get("Rows", 0) * tags.get("Columns", 0))
    if count > MOST_ENTRIES:
        raise damaged(path, "DICOM")
    return count


def _describe(path: Path, tags: Dataset) -> DicomFile:
    count = _frame_count(path, tags)
    shared = items(tags, "SharedFunctionalGroupsSequence")
    if own := items(tags, "PerFrameFunctionalGroupsSequence"):
        frames = [_frame(tags, [own[index], *shared]) for index in range(count)]
    else:
        frames = _stepped_frames(tags, shared, count)
    position = frames[0].position
    place = path if position is None else position.tolist()
    is_scout = "LOCALIZER" in str(value(tags, "ImageType"))
    is_scanned = value(tags, "Modality") in _SLICE_MODALITIES and position is not None
    return DicomFile(
        path=path,
        tags=tags,
        series_uid=str(value(tags, "SeriesInstanceUID") or ""),
        series_number=whole_number(tags, "SeriesNumber"),
        instance_uid=f"{value(tags, 'SOPInstanceUID')} {place}",
        shape=(int(tags.Rows), int(tags.Columns)),
        is_slice=is_scanned and not is_scout,
        is_scout=is_scout,
        frames=tuple(frames),
    )


def holder(tags: Dataset, groups: list[Dataset], sequence: str, keyword: str) -> Dataset:
    """Find where a tag stands: in a frame's own group, in the shared group, or at the top."""
    held = (item for group in groups for item in items(group, sequence))
    return next((item for item in held if numbers(item, keyword) is not None), tags)


def _frame(tags: Dataset, groups: list[Dataset]) -> Frame:
    def find(sequence: str, keyword: str) -> tuple[Dataset, str]:
        return holder(tags, groups, sequence, keyword), keyword

    return Frame(
        position=numbers(*find("PlanePositionSequence", "ImagePositionPatient"), 3),
        orientation=numbers(*find("PlaneOrientationSequence", "ImageOrientationPatient"), 6),
        spacing=pixel_sides(*find("PixelMeasuresSequence", "PixelSpacing")),
        slope=number(*find("PixelValueTransformationSequence", "RescaleSlope")) or None,
        intercept=number(*find("PixelValueTransformationSequence", "RescaleIntercept")),
    )


def _stepped_frames(tags: Dataset, shared: list[Dataset], count: int) -> list[Frame]:
    """Place the frames of an older multi-frame file, which gives one position and a step."""
    first = _frame(tags, shared)
    if count == 1:
        return [first]
    measures = holder(tags, shared, "PixelMeasuresSequence", "SpacingBetweenSlices")
    step, offsets = number(measures, "SpacingBetweenSlices"), listed_offsets(tags)
    if step:
        offsets = step * np.arange(count)
    if offsets is None or len(offsets) != count:
        return [first] * count
    origin = np.zeros(3) if first.position is None else first.position
    return [replace(first, position=origin + offset * first.normal) for offset in offsets]


def listed_offsets(tags: Dataset) -> Array | None:
    """Return each frame's distance from the first, where an older multi-frame file lists them."""
    for keyword in ("SliceLocationVector", "GridFrameOffsetVector"):
        locations = numbers(tags, keyword)
        if locations is not None and len(set(locations)) > 1:  # One value is a placeholder.
            return np.asarray(locations - locations[0])
    return None
