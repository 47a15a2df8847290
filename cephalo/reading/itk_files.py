"""NRRD, NIfTI and MHA files, through SimpleITK."""

import gzip
import math
import shutil
import tempfile
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cephalo.errors import CephaloError
from cephalo.images import Radiograph, Volume
from cephalo.reading.damage import damaged, truncated
from cephalo.reading.itk_checks import check_mha, check_nifti, check_nrrd
from cephalo.reading.limits import check_voxels
from cephalo.shapes import Array

_FORMATS = {
    "NRRD": ((".nrrd", ".nhdr"), "NrrdImageIO", check_nrrd),
    "NIfTI": ((".nii", ".nii.gz"), "NiftiImageIO", check_nifti),
    "MHA": ((".mha", ".mhd"), "MetaImageIO", check_mha),
}
_HEADERS = (".nhdr", ".mhd")
SUFFIXES = tuple(suffix for suffixes, *_ in _FORMATS.values() for suffix in suffixes)


def read(path: Path) -> Volume | Radiograph:
    kind = next(kind for kind, (ends, *_) in _FORMATS.items() if path.name.lower().endswith(ends))
    _, reader, check = _FORMATS[kind]
    path.open("rb").close()  # ITK would call a file that may not be read a damaged one.
    try:
        image = _read_alone(path, reader)
        has_spacing = check(path, image)
    except EOFError as error:
        raise truncated(path) from error
    except (RuntimeError, gzip.BadGzipFile, zlib.error) as error:
        if "allocate memory" in str(error) or "bad_alloc" in str(error):
            raise MemoryError from error
        if "orthonormal" in str(error):
            raise CephaloError(
                "unsupported",
                f"{path.name} has a sheared grid, as from a tilted gantry; give the DICOM folder.",
            ) from error
        if path.suffix.lower() in _HEADERS:
            raise CephaloError(
                "unreadable",
                f"{path.name} or the data file that it names is absent, truncated or damaged; "
                "copy both again.",
            ) from error
        raise damaged(path, kind) from error

    size, spacing, n = image.GetSize(), np.array(image.GetSpacing()), image.GetDimension()
    long_axes = [axis for axis in range(n) if size[axis] > 1]
    if image.GetNumberOfComponentsPerPixel() > 1 or len(long_axes) < 2 or long_axes[-1] > 2:
        raise CephaloError(
            "unsupported",
            f"{path.name} is not one grey scan or radiograph (it has size {size} and "
            f"{image.GetNumberOfComponentsPerPixel()} values a voxel); export a single grey image.",
        )
    voxels = np.squeeze(compact(sitk.GetArrayFromImage(image)))
    if len(long_axes) == 2:
        return flat_image(path, voxels, spacing[long_axes] if has_spacing else None)
    if not has_spacing:
        raise CephaloError(
            "no-spacing", f"{path.name} gives no voxel spacing; export it again with its geometry."
        )
    axes = np.reshape(image.GetDirection(), (n, n)) * spacing
    volume = Volume(voxels, np.array(image.GetOrigin()[:3]), axes[:3, :3])
    return _with_sform(volume, image) if kind == "NIfTI" else volume


def _read_alone(path: Path, reader: str) -> sitk.Image:
    """Read a plainly named copy where the name would mislead ITK.

    It takes the voxels of ``a.nii.gz`` from an ``a.nii`` beside it, and aborts on some names.
    """
    twin = path.suffix.lower() == ".gz" and path.with_suffix("").exists()
    if path.suffix.lower() in _HEADERS or (str(path).isascii() and not twin):
        return _load(path, str(path).encode(errors="replace").decode(), reader)
    with tempfile.TemporaryDirectory() as scratch:
        suffix = next(suffix for suffix in SUFFIXES if path.name.lower().endswith(suffix))
        copy = shutil.copyfile(path, Path(scratch, f"image{suffix}"))
        return _load(path, str(copy), reader)


def _load(path: Path, name: str, kind: str) -> sitk.Image:
    reader = sitk.ImageFileReader()
    reader.SetImageIO(kind)
    reader.SetFileName(name)
    reader.ReadImageInformation()
    check_voxels(path, math.prod(reader.GetSize()) * reader.GetNumberOfComponents())
    return reader.Execute()


def _with_sform(volume: Volume, image: sitk.Image) -> Volume:
    """ITK drops an sform's shear and scale, which would distort angles."""
    in_mm = int(image.GetMetaData("xyzt_units")) & 7 in (0, 2)
    if image.GetMetaData("sform_code") not in ("1", "2") or not in_mm:
        return volume
    ras = np.array([image.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], dtype=float)
    lps = ras * [[-1], [-1], [1]]
    axes = lps[:, :3]
    if np.allclose(axes.T @ axes, volume.axes.T @ volume.axes, atol=1e-3) or not np.linalg.det(
        axes
    ):
        return volume
    return Volume(volume.voxels, lps[:, 3], axes)


def compact(voxels: Array) -> Array:
    """The values in one of the few types that the tracer is compiled for."""
    if voxels.dtype in (np.uint8, np.int16, np.uint16):
        return voxels
    if voxels.dtype.kind in "iu" and voxels.min() >= -(2**15) and voxels.max() < 2**15:
        return voxels.astype(np.int16)
    return voxels.astype(np.float32, copy=False)


def flat_image(path: Path, pixels: Array, spacing: Array | None) -> Radiograph:
    """A radiograph from a format with a pixel size. Writers put 1 where they have none."""
    if spacing is None or (spacing == 1).all() or not (spacing > 0).all():
        return Radiograph(pixels.astype(np.float32))
    check_square(path, spacing[0] / spacing[1])
    return Radiograph(pixels.astype(np.float32), float(spacing.mean()))


def check_square(path: Path, aspect: float) -> None:
    if not math.isclose(aspect, 1, rel_tol=0.005):
        raise CephaloError(
            "unsupported",
            f"{path.name} has pixels with sides of {aspect:.3g} to 1, which would distort angles; "
            "resample it to square pixels.",
        )
