"""Find the scan or the radiograph among DICOM files."""

import math
from dataclasses import replace
from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.core.images import Radiograph, Volume
from cephalo.io.dicom import losses
from cephalo.io.dicom.film import read_film
from cephalo.io.dicom.header import DicomFile, open_dicom
from cephalo.io.dicom.series import choose, group, reunited, slices
from cephalo.io.dicom.stack import stack_slices
from cephalo.io.grids import VoxelSize
from cephalo.io.limits import check_voxels


def read_file(path: Path, given: VoxelSize) -> Volume | Radiograph | None:
    """Read a multi-frame scan or a radiograph. Return None if the file is no DICOM image."""
    file = open_dicom(path)
    if file is None:
        return None
    if len(file.frames) > 1:
        return stack_slices([file], file.series_number, given)
    if file.is_slice:
        raise CephaloError(
            "one-slice", f"{path.name} is one slice of a scan; give the folder with all its slices."
        )
    return read_film(file)


def read_folder(folder: Path, series: int | None, given: VoxelSize) -> Volume | Radiograph:
    """Read the one scan in a folder and those below it, passing over scouts and other files."""
    files, faults, others = _survey(folder, series)
    if not (found := group([file for file in files if not file.is_scout])):
        advice = f"{folder} holds no DICOM images; give a DICOM folder or one image file."
        raise next(iter(faults.values()), CephaloError("no-dicom", advice))
    number, chosen = choose(folder, found, series)
    first = chosen[0]
    check_voxels("The series", slices(chosen) * math.prod(first.shape))
    losses.check_damage(chosen, faults, others)
    if slices(chosen) == 1 and not first.is_slice:
        return read_film(first)
    losses.check_placed(chosen, files)
    by_instance = {file.instance_uid: file for file in files if file.series_uid == first.series_uid}
    with_scouts = list(by_instance.values())
    losses.check_count(with_scouts, others)
    scan = stack_slices(chosen, number, given)
    if not (acquired := losses.acquired_slices(first)):
        return scan
    notes = replace(scan.notes, slices_found=slices(with_scouts), slices_acquired=acquired)
    return replace(scan, notes=notes)


def _survey(
    folder: Path, series: int | None
) -> tuple[list[DicomFile], dict[Path, CephaloError], list[Path]]:
    """Sort a folder's files into DICOM images, damaged DICOM files, and the rest."""
    files, faults, others = [], {}, []
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        try:
            if (file := open_dicom(path)) is None:
                others.append(path)
            else:
                files.append(file)
        except CephaloError as error:
            if error.code == "too-large" and series is None:
                raise
            faults[path] = error
    return reunited(files), faults, others
