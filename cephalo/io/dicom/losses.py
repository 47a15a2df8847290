"""Notice files that a series has lost at its ends, where they leave no gap in the positions."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pydicom

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.io.damage import damaged, truncated
from cephalo.io.dicom.header import PREAMBLE_BYTES, DicomFile, leading_tag
from cephalo.io.dicom.series import Series, is_scan, series_key
from cephalo.io.dicom.tags import value, whole_number


def check_damage(chosen: Series, faults: dict[Path, CephaloError], others: list[Path]) -> None:
    """Refuse for a damaged file, unless it plainly belongs to another series than this scan."""
    folders = {file.path.parent for file in chosen}
    has_one_uid = len({str(value(file.tags, "SeriesInstanceUID")) for file in chosen}) == 1
    for path, error in faults.items():
        if has_one_uid and (uid := leading_tag(path, "SeriesInstanceUID")):
            foreign = uid != chosen[0].series_uid
        else:
            foreign = len(folders) == 1 and path.parent not in folders
        if not (foreign and is_scan(chosen)):
            raise error
    _check_headless(chosen, [path for path in others if path.parent in folders])


def _check_headless(chosen: Series, beside: list[Path]) -> None:
    """Refuse for a slice that has lost its header.

    It is known by two of three signs: a name like a slice's, a size like one, and a blank start.
    """
    names = {_name_pattern(file.path) for file in chosen}
    sizes = [file.path.stat().st_size for file in chosen]
    least, most = min(sizes) / 2, max(sizes) * 2
    for path in beside:
        named, size = _name_pattern(path) in names, path.stat().st_size
        if named and size <= PREAMBLE_BYTES:
            raise truncated(path)
        with path.open("rb") as stream:
            signs = [named, least <= size <= most, not any(stream.read(PREAMBLE_BYTES))]
        if len(chosen) > 1 and sum(signs) >= 2 and not leading_tag(path, "SOPInstanceUID"):
            raise damaged(path, "DICOM")


def check_placed(chosen: Series, files: list[DicomFile]) -> None:
    """Refuse for a file that is like the series' slices in all but having a position."""
    first, model = chosen[0], chosen[0].frames[0]
    if model.position is None:
        return
    for file in files:
        frame = file.frames[0]
        own = (series_key(file), file.shape) == (series_key(first), first.shape)
        if not own or file.is_scout or frame.position is not None:
            continue
        if frame.orientation is None:
            alike = _kind(file) == _kind(first) and _close(frame.spacing, model.spacing)
        else:
            alike = _close(frame.orientation, model.orientation)
        if alike:
            raise CephaloError(
                "missing-slices",
                f"The series has missing slices: {file.path.name} is one of them but gives no "
                "position; export it again with its geometry.",
            )


def check_count(series: Series, others: list[Path]) -> None:
    """Refuse a series that has fewer files than its own tags or the disc's DICOMDIR count."""
    first = series[0]
    listed = [_listed(path, first.series_uid) for path in others if path.name.upper() == "DICOMDIR"]
    stated = max([whole_number(first.tags, "NumberOfSeriesRelatedInstances") or 0, *listed])
    if len(series) < stated:
        raise CephaloError(
            "missing-slices",
            f"The series has missing slices: {len(series)} of the {stated} images that the export "
            "counts are here; copy or export it again.",
        )


def acquired_slices(file: DicomFile) -> int:
    """Return how many slices were acquired. A reformatted series only inherits that count."""
    is_derived = "DERIVED" in str(value(file.tags, "ImageType"))
    return 0 if is_derived else whole_number(file.tags, "ImagesInAcquisition") or 0


def _listed(path: Path, series_uid: str) -> int:
    """Count the images that a DICOMDIR lists for the series, or none if it is damaged."""
    images = set()
    with suppress(Exception):
        records = {r.seq_item_tell: r for r in pydicom.dcmread(path).DirectoryRecordSequence}
        for series in [r for r in records.values() if r.get("SeriesInstanceUID") == series_uid]:
            offset = series.OffsetOfReferencedLowerLevelDirectoryEntity
            while record := records.pop(offset, None):
                if record.DirectoryRecordType == "IMAGE":
                    images.add(record.get("ReferencedSOPInstanceUIDInFile", offset))
                offset = record.OffsetOfTheNextDirectoryRecord
    return len(images)


def _kind(file: DicomFile) -> str:
    """Return what tells a slice from a screenshot."""
    return f"{value(file.tags, 'SOPClassUID')} {value(file.tags, 'ImageType')}"


def _name_pattern(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"\d+", "0", path.name)


def _close(one: Array | None, other: Array | None) -> bool:
    return one is not None and other is not None and np.allclose(one, other, atol=1e-3)
