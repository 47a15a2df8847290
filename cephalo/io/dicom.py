"""Find the scan or the radiograph among DICOM files."""

from dataclasses import replace
from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.core.images import Radiograph, Volume
from cephalo.io.damage import truncated
from cephalo.io.dicom_file import DicomFile, open_dicom
from cephalo.io.dicom_losses import check_count, check_damage, check_placed
from cephalo.io.dicom_pixels import decode
from cephalo.io.dicom_series import choose, group, slices
from cephalo.io.dicom_stack import check_size, stack
from cephalo.io.itk_files import check_square, flat_image


def read_file(path: Path) -> Volume | Radiograph | None:
    """A multi-frame scan or a radiograph; None if the file is no DICOM image."""
    file = open_dicom(path)
    if file is None:
        return None
    if file.layout is None:
        raise truncated(path)
    if len(file.frames) > 1:
        return stack([file], file.series_number)
    if file.is_slice:
        raise CephaloError(
            "one-slice", f"{path.name} is one slice of a scan; give the folder with all its slices."
        )
    return _radiograph(file)


def read_folder(folder: Path, series: int | None) -> Volume | Radiograph:
    """The one scan in a folder and those below it, passing over scouts and other files."""
    files, faults, others = _survey(folder, series)
    if not (found := group([file for file in files if not file.is_scout])):
        advice = f"{folder} holds no DICOM images; give a DICOM folder or one image file."
        raise next(iter(faults.values()), CephaloError("no-dicom", advice))
    number, chosen = choose(folder, found, series)
    check_size(chosen)
    if cut := [file for file in chosen if file.layout is None]:
        raise truncated(cut[0].path)
    check_damage(chosen, faults, others)
    if slices(chosen) == 1 and not chosen[0].is_slice:
        return _radiograph(chosen[0])
    check_placed(chosen, files)
    notes = check_count(chosen, files, others)
    return replace(stack(chosen, number), notes=notes)


def _survey(
    folder: Path, series: int | None
) -> tuple[list[DicomFile], dict[Path, CephaloError], list[Path]]:
    """The DICOM images, the DICOM files too damaged to describe, and the rest."""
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
    return files, faults, others


def _radiograph(file: DicomFile) -> Radiograph:
    frame = file.frames[0]
    spacing = frame.detector_spacing if frame.spacing is None else frame.spacing
    if spacing is None:
        check_square(file.path, file.aspect)
    (pixels,) = decode(file)
    return flat_image(file.path, pixels, spacing)
