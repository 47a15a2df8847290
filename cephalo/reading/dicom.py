"""Find the scan or the radiograph among DICOM files."""

import re
from collections import defaultdict
from pathlib import Path

from cephalo.errors import CephaloError, listing
from cephalo.images import Radiograph, Volume
from cephalo.reading.damage import truncated
from cephalo.reading.dicom_file import DicomFile, open_dicom
from cephalo.reading.dicom_pixels import decode
from cephalo.reading.dicom_stack import stack
from cephalo.reading.itk_files import check_square, flat_image

_FEWEST_SLICES = 10
_PREAMBLE_BYTES = 132
"""A slice cut this short cannot be told to be DICOM, but for its name."""


def read_file(path: Path) -> Volume | Radiograph | None:
    """A multi-frame scan or a radiograph; None if the file is no DICOM image."""
    file = open_dicom(path)
    if file is None:
        return None
    if len(file.frames) > 1:
        return stack([file])
    if file.is_slice:
        raise CephaloError(
            "one-slice", f"{path.name} is one slice of a scan; give the folder with all its slices."
        )
    return _radiograph(file)


def read_folder(folder: Path, series: int | None) -> Volume | Radiograph:
    """The one scan in a folder and those below it, passing over scouts and other files."""
    groups: dict[object, dict[str, DicomFile]] = defaultdict(dict)
    paths = [path for path in sorted(folder.rglob("*")) if path.is_file()]
    for path in paths:
        if (file := open_dicom(path)) is not None and not file.is_scout:
            # Screenshots and reports may carry the scan's own series UID.
            kind = (file.series_uid, file.shape, file.frames[0].position is None)
            groups[kind].setdefault(file.instance_uid, file)
    found = [list(group.values()) for group in groups.values()]
    if not found:
        raise CephaloError(
            "no-dicom", f"{folder} holds no DICOM images; give a DICOM folder or one image file."
        )
    named = [files for files in found if series in (None, files[0].series_number)]
    chosen = [files for files in named if _slices(files) >= _FEWEST_SLICES] or named
    if len(chosen) != 1:
        listed = [f"{f[0].series_number} ({_slices(f)} images)" for f in chosen or found]
        raise CephaloError(
            "which-series",
            f"{folder} holds series {listing(listed, 8)}; choose one with --series, "
            "or give its own folder.",
        )
    files = chosen[0]
    names = {_name_pattern(file.path) for file in files}
    for path in paths:
        if _name_pattern(path) in names and path.stat().st_size <= _PREAMBLE_BYTES:
            raise truncated(path)
    if _slices(files) == 1 and not files[0].is_slice:
        return _radiograph(files[0])
    return stack(files)


def _slices(files: list[DicomFile]) -> int:
    return sum(len(file.frames) for file in files)


def _name_pattern(path: Path) -> tuple[Path, str]:
    return path.parent, re.sub(r"\d+", "0", path.name)


def _radiograph(file: DicomFile) -> Radiograph:
    spacing = file.frames[0].spacing
    if spacing is None:
        check_square(file.path, file.aspect)
    return flat_image(file.path, decode(file)[0], spacing)
