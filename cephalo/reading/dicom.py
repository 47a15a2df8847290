"""Find the scan or the radiograph among DICOM files."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from cephalo.errors import CephaloError
from cephalo.images import Radiograph, Volume
from cephalo.reading.dicom_file import DicomFile, open_dicom
from cephalo.reading.dicom_stack import stack
from cephalo.reading.itk_files import flat_image

_FEWEST_SLICES = 10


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
    groups: dict[str, dict[str, DicomFile]] = defaultdict(dict)
    for path in sorted(folder.rglob("*")):
        if path.is_file() and (file := open_dicom(path)) is not None and not file.is_scout:
            groups[file.series_uid].setdefault(file.instance_uid, file)
    found = [list(group.values()) for group in groups.values()]
    if not found:
        raise CephaloError(
            "no-dicom", f"{folder} holds no DICOM images; give a DICOM folder or one image file."
        )
    if series is None:
        chosen = [files for files in found if _slices(files) >= _FEWEST_SLICES] or found
    else:
        chosen = [files for files in found if files[0].series_number == series]
    if len(chosen) != 1:
        listing = ", ".join(
            f"{files[0].series_number} ({_slices(files)} images)" for files in chosen or found
        )
        raise CephaloError(
            "which-series",
            f"{folder} holds series {listing}; choose one with --series, or give its own folder.",
        )
    files = chosen[0]
    if _slices(files) == 1 and not files[0].is_slice:
        return _radiograph(files[0])
    return stack(files)


def _slices(files: list[DicomFile]) -> int:
    return sum(len(file.frames) for file in files)


def _radiograph(file: DicomFile) -> Radiograph:
    spacing = file.frames[0].spacing
    return flat_image(file.path, file.decode()[0], None if spacing is None else np.array(spacing))
