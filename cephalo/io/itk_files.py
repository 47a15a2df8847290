"""NRRD, NIfTI and MHA files. SimpleITK reads their grids."""

import math
import shutil
import tempfile
import zlib
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cephalo.core.errors import CephaloError
from cephalo.core.images import FileNotes, Radiograph, Volume
from cephalo.core.shapes import Array
from cephalo.io.damage import damaged, truncated
from cephalo.io.itk_headers import Header, mha_header, nifti_header, nrrd_header
from cephalo.io.limits import check_voxels
from cephalo.io.values import gather
from cephalo.io.voxel_blocks import read_block

_FORMATS = {
    "NRRD": ((".nrrd", ".nhdr"), "NrrdImageIO", nrrd_header),
    "NIfTI": ((".nii", ".nii.gz"), "NiftiImageIO", nifti_header),
    "MHA": ((".mha", ".mhd"), "MetaImageIO", mha_header),
}
_MOST_CHANNELS = 4
_HEADERS = (".nhdr", ".mhd")
SUFFIXES = tuple(suffix for suffixes, *_ in _FORMATS.values() for suffix in suffixes)


def read(path: Path) -> Volume | Radiograph:
    kind = next(kind for kind, (ends, *_) in _FORMATS.items() if path.name.lower().endswith(ends))
    suffixes, name, read_header = _FORMATS[kind]
    reader = sitk.ImageFileReader()
    reader.SetImageIO(name)
    try:
        header = read_header(path)
        with tempfile.TemporaryDirectory() as scratch:
            reader.SetFileName(_for_itk(path, header, Path(scratch, f"image{suffixes[0]}")))
            values = _values(path, header, reader)
    except (EOFError, RuntimeError, ValueError, zlib.error) as error:
        if "allocate memory" in str(error) or "bad_alloc" in str(error):
            raise MemoryError from error
        if path.suffix.lower() in _HEADERS:
            raise CephaloError(
                "unreadable",
                f"{path.name} or the data file that it names is absent, truncated or damaged; "
                "copy both again.",
            ) from error
        raise (truncated(path) if isinstance(error, EOFError) else damaged(path, kind)) from error
    spacing, n = np.array(reader.GetSpacing()), reader.GetDimension()
    if values.ndim == 2:
        stated = header.unit_mm * spacing[np.array(reader.GetSize()) > 1]
        return flat_image(path, values, stated if header.has_spacing else None)
    origin = header.unit_mm * np.array(reader.GetOrigin()[:3])
    axes = header.unit_mm * (np.reshape(reader.GetDirection(), (n, n)) * spacing)[:3, :3]
    if header.sform is not None:
        sheared = header.sform[:, :3]
        if header.sform_only or not np.allclose(sheared.T @ sheared, axes.T @ axes, atol=1e-3):
            origin, axes = header.sform[:, 3], sheared
    by_default = not header.has_orientation and (spacing[:3] == 1).all()
    if by_default or not abs(np.linalg.det(axes)) > 0:
        raise _no_spacing(path)
    return Volume(
        values, origin, axes, notes=FileNotes(orientation_assumed=not header.has_orientation)
    )


def _for_itk(path: Path, header: Header, plain: Path) -> str:
    """A plain name where that can be had: ITK aborts on some others."""
    if header.block is not None:
        plain.write_bytes(header.alone)
    elif path.suffix.lower() in _HEADERS or str(path).isascii():
        return str(path).encode(errors="replace").decode()
    else:
        shutil.copyfile(path, plain)
    return str(plain)


def _values(path: Path, header: Header, reader: sitk.ImageFileReader) -> Array:
    check_voxels(path.name, math.prod(header.size))
    lengths = [length for length in header.size if length > 1]
    if not header.has_spacing and len(lengths) == 3 and min(lengths) > _MOST_CHANNELS:
        raise _no_spacing(path)  # ITK would fail on it, or take the slices for channels.
    reader.ReadImageInformation()
    size, channels = reader.GetSize(), reader.GetNumberOfComponents()
    long_axes = [axis for axis, length in enumerate(size) if length > 1]
    if channels > 1 or len(long_axes) < 2 or long_axes[-1] > 2:
        raise CephaloError(
            "unsupported",
            f"{path.name} is not one grey scan or radiograph (it has size {size} and "
            f"{channels} values a voxel); export a single grey image.",
        )
    if len(long_axes) == 3 and not header.has_spacing:
        raise _no_spacing(path)
    shape = tuple(size[axis] for axis in reversed(long_axes))
    if header.block is None:
        image = reader.Execute()
        return gather(shape[0], enumerate(sitk.GetArrayViewFromImage(image).reshape(shape)))
    kind = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
    return read_block(header.block, shape, kind.name)


def _no_spacing(path: Path) -> CephaloError:
    return CephaloError(
        "no-spacing", f"{path.name} gives no voxel spacing; export it again with its geometry."
    )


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
