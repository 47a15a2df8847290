"""Choose the reader for an image file or folder."""

from pathlib import Path

from cephalo.core.errors import CephaloError, listing
from cephalo.core.images import Radiograph, Volume
from cephalo.io import archives, dicom, itk_files, pictures
from cephalo.io.damage import opening, quiet_libraries
from cephalo.io.values import finite


def read_image(path: Path, series: int | None = None) -> Volume | Radiograph:
    """Read a scan or a radiograph, or refuse it by name."""
    with opening(path), quiet_libraries():
        image = _read(path, series)
    finite(image.voxels if isinstance(image, Volume) else image.pixels, in_place=True)
    return image


def _read(path: Path, series: int | None) -> Volume | Radiograph:
    if path.is_dir():
        return dicom.read_folder(path, series)
    if path.stat().st_size == 0:
        raise CephaloError("truncated", f"{path.name} is empty; copy or export it again.")
    name = path.name.lower()
    if name.endswith(itk_files.SUFFIXES):
        return itk_files.read(path)
    if name.endswith(pictures.SUFFIXES):
        return pictures.read(path)
    if name.endswith(".zip"):
        with archives.unpacked(path) as folder:
            return _read_unpacked(folder, series)
    if (image := dicom.read_file(path)) is not None:
        return image
    if name == "dicomdir":
        return dicom.read_folder(path.parent, series)
    raise CephaloError(
        "unsupported",
        f"{path.name} is not a NRRD, NIfTI, MHA, DICOM, PNG, JPEG, TIFF or BMP image; "
        "export it as one of these.",
    )


def _read_unpacked(folder: Path, series: int | None) -> Volume | Radiograph:
    """DICOM if there is any; else the one scan file, or the one picture."""
    try:
        return dicom.read_folder(folder, series)
    except CephaloError as error:
        if error.code != "no-dicom":
            raise
        for suffixes in (itk_files.SUFFIXES, pictures.SUFFIXES):
            found = sorted(f for f in folder.rglob("[!.]*") if f.name.lower().endswith(suffixes))
            if len(found) == 1:
                return _read(found[0], series)
            if found:
                names = listing([file.name for file in found])
                message = f"{folder} holds several images ({names}); unpack it and give one."
                raise CephaloError("which-series", message) from error
        raise
