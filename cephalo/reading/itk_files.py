"""NRRD, NIfTI and MHA files, through SimpleITK."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cephalo.errors import CephaloError
from cephalo.images import Radiograph, Volume
from cephalo.reading.damage import damaged, truncated
from cephalo.reading.itk_checks import check_mha, check_nifti, check_nrrd
from cephalo.shapes import Array

_FORMATS = {
    "NRRD": ((".nrrd", ".nhdr"), "NrrdImageIO", check_nrrd),
    "NIfTI": ((".nii", ".nii.gz"), "NiftiImageIO", check_nifti),
    "MHA": ((".mha", ".mhd"), "MetaImageIO", check_mha),
}
SUFFIXES = tuple(suffix for suffixes, *_ in _FORMATS.values() for suffix in suffixes)


def read(path: Path) -> Volume | Radiograph:
    kind = next(kind for kind, (ends, *_) in _FORMATS.items() if path.name.lower().endswith(ends))
    _, reader, check = _FORMATS[kind]
    path.open("rb").close()  # ITK would call a file that may not be read a damaged one.
    try:
        image = sitk.ReadImage(str(path), imageIO=reader)
        has_spacing = check(path, image)
    except EOFError as error:
        raise truncated(path) from error
    except (RuntimeError, gzip.BadGzipFile, zlib.error) as error:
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
    return Volume(voxels, np.array(image.GetOrigin()[:3]), axes[:3, :3])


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
    if not math.isclose(*spacing, rel_tol=0.002):
        raise CephaloError(
            "unsupported",
            f"{path.name} has pixels of {spacing[0]:g} by {spacing[1]:g} mm, which would distort "
            "angles; resample it to square pixels.",
        )
    return Radiograph(pixels.astype(np.float32), float(spacing.mean()))
