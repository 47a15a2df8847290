"""Read a scan or a radiograph from any file or folder, by choosing its reader."""

from pathlib import Path

from cephalo.core.errors import CephaloError, listing
from cephalo.core.images import Radiograph, Volume
from cephalo.io import archives, itk_files, pictures
from cephalo.io.damage import opening, quiet_libraries
from cephalo.io.grids import VoxelSize
from cephalo.io.values import finite

_NIFTI_SUFFIXES = (".nii", ".nii.gz")
VOLUME_SUFFIXES = (".nrrd", ".nhdr", ".mha", ".mhd", *_NIFTI_SUFFIXES)


def read_image(
    path: Path, series: int | None = None, given: VoxelSize | None = None, briefly: bool = False
) -> Volume | Radiograph:
    """Read a scan or a radiograph, or refuse it with the cause. ``given`` is for a scan only.

    A caller that needs the image only ``briefly``, and leaves the file alone meanwhile, may get
    voxels that are mapped from the file.
    """
    with opening(path), quiet_libraries():
        image = _read(path, series, given or VoxelSize(), briefly)
    finite(image.voxels if isinstance(image, Volume) else image.pixels, in_place=True)
    return given.applied_to(image) if given and isinstance(image, Volume) else image


def _read(
    path: Path, series: int | None, given: VoxelSize, briefly: bool = False
) -> Volume | Radiograph:
    """Choose by name. nibabel and pydicom are slow to load, so each is imported when needed."""
    name = "" if path.is_dir() else path.name.lower()
    if name and path.stat().st_size == 0:
        raise CephaloError("truncated", f"{path.name} is empty; copy or export it again.")
    if name.endswith(_NIFTI_SUFFIXES):
        from cephalo.io import nifti

        return nifti.read(path, given)
    if name.endswith(VOLUME_SUFFIXES):
        return itk_files.read(path, given, briefly)
    if name.endswith(pictures.SUFFIXES):
        return pictures.read(path)
    if name.endswith(".zip"):
        with archives.unpacked(path) as folder:
            return _read_unpacked(folder, series, given)
    from cephalo.io import dicom

    if path.is_dir() or name == "dicomdir":
        return dicom.read_folder(path if path.is_dir() else path.parent, series, given)
    if (image := dicom.read_file(path, given)) is not None:
        return image
    raise CephaloError(
        "unsupported",
        f"{path.name} is not a NRRD, NIfTI, MHA, DICOM, PNG, JPEG, TIFF or BMP image; "
        "export it as one of these.",
    )


def _read_unpacked(folder: Path, series: int | None, given: VoxelSize) -> Volume | Radiograph:
    """Read an archive's DICOM if it has any, or else its one scan file, or its one picture."""
    try:
        return _read(folder, series, given)
    except CephaloError as error:
        if error.code != "no-dicom":
            raise
        for suffixes in (VOLUME_SUFFIXES, pictures.SUFFIXES):
            found = sorted(f for f in folder.rglob("[!.]*") if f.name.lower().endswith(suffixes))
            if len(found) == 1:
                return _read(found[0], series, given)
            if found:
                names = listing([file.name for file in found])
                message = f"{folder} holds several images ({names}); unpack it and give one."
                raise CephaloError("which-series", message) from error
        raise
