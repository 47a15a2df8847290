"""Files that a series has lost. At its ends they leave no gap in the positions."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.images import FileNotes
from cephalo.core.shapes import Array
from cephalo.io.damage import damaged, truncated
from cephalo.io.dicom_file import PREAMBLE_BYTES, DicomFile, is_instance, series_of
from cephalo.io.dicom_series import Series, is_scan, series_key, slices


def check_damage(chosen: Series, faults: dict[Path, CephaloError], others: list[Path]) -> None:
    """Refuse for a damaged file, unless it plainly belongs to another series than this scan."""
    folders = {file.path.parent for file in chosen}
    for path, error in faults.items():
        if (uid := series_of(path)) is not None:
            foreign = uid != chosen[0].series_uid
        else:
            foreign = len(folders) == 1 and path.parent not in folders
        if not (foreign and is_scan(chosen)):
            raise error
    _check_headless(chosen, [path for path in others if path.parent in folders])


def _check_headless(chosen: Series, beside: list[Path]) -> None:
    """A slice that has lost its header is known by two of its name, its size and a blank start."""
    names = {_name_pattern(file.path) for file in chosen}
    sizes = [file.path.stat().st_size for file in chosen]
    least, most = min(sizes) / 2, max(sizes) * 2
    for path in beside:
        named, size = _name_pattern(path) in names, path.stat().st_size
        if named and size <= PREAMBLE_BYTES:
            raise truncated(path)
        sized = least <= size <= most
        if len(chosen) > 1 and (named or sized):
            with path.open("rb") as stream:
                blank = not any(stream.read(PREAMBLE_BYTES))
            if named + sized + blank >= 2 and not is_instance(path):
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
            alike = file.kind == first.kind and _close(frame.spacing, model.spacing)
        else:
            alike = _close(frame.orientation, model.orientation)
        if alike:
            raise CephaloError(
                "missing-slices",
                f"The series has missing slices: {file.path.name} is one of them but gives no "
                "position; export it again with its geometry.",
            )


def check_count(chosen: Series, files: list[DicomFile], others: list[Path]) -> FileNotes:
    """Refuse a series with fewer files than it counts. An acquisition's count is only a hint."""
    first = chosen[0]
    own = list({f.instance_uid: f for f in files if f.series_uid == first.series_uid}.values())
    listed = [_listed(path, first.series_uid) for path in others if path.name.upper() == "DICOMDIR"]
    present, stated = len(own), max([first.in_series or 0, *listed])
    if present < stated:
        raise CephaloError(
            "missing-slices",
            f"The series has missing slices: {present} of the {stated} images that the export "
            "counts are here; copy or export it again.",
        )
    if not first.in_acquisition:
        return FileNotes()
    return FileNotes(slices_found=slices(own), slices_acquired=first.in_acquisition)


def _listed(path: Path, series_uid: str) -> int:
    """How many images a DICOMDIR lists for the series; none if it is damaged."""
    import pydicom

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


def _name_pattern(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"\d+", "0", path.name)


def _close(one: Array | None, other: Array | None) -> bool:
    return one is not None and other is not None and np.allclose(one, other, atol=1e-3)
