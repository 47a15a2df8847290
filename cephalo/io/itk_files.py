"""Read NRRD and MHA files with SimpleITK, and refuse those that it would misread in silence."""

import math
import re
import shutil
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cephalo.core.errors import CephaloError
from cephalo.core.images import FileNotes, Radiograph, Volume
from cephalo.core.shapes import Array
from cephalo.io.damage import damaged, truncated
from cephalo.io.grids import Grid, VoxelSize, no_geometry, not_grey, place
from cephalo.io.itk_headers import TextHeader, read_header
from cephalo.io.values import TYPES, gather

_MOST_COLOURS = 4
_MAPPED_TYPES = {sitk.sitkInt16: "<i2", sitk.sitkUInt16: "<u2", sitk.sitkFloat32: "<f4"}


def read(path: Path, given: VoxelSize, briefly: bool = False) -> Volume | Radiograph:
    """Read a scan, or a radiograph if the file has one slice. ``briefly`` allows mapping it."""
    is_nrrd = path.suffix.lower() in (".nrrd", ".nhdr")
    reader = sitk.ImageFileReader()
    reader.SetImageIO("NrrdImageIO" if is_nrrd else "MetaImageIO")
    try:
        header = read_header(path, is_nrrd)
        with tempfile.TemporaryDirectory() as scratch:
            reader.SetFileName(str(_for_itk(path, header, Path(scratch))))
            grid = _grid(path, header, reader)
            if briefly and (mapped := _mapped(path, header, reader)) is not None:
                return place(path, grid, given, mapped.reshape)
            return place(path, grid, given, lambda shape: _values(reader, header, shape))
    except (EOFError, RuntimeError, ValueError, zlib.error) as error:
        if "allocate memory" in str(error) or "bad_alloc" in str(error):
            raise MemoryError from error
        if path.suffix.lower() in (".nhdr", ".mhd"):
            raise CephaloError(
                "unreadable",
                f"{path.name} or the data file that it names is absent, truncated or damaged; "
                "copy both again.",
            ) from error
        if isinstance(error, EOFError):
            raise truncated(path) from error
        raise damaged(path, "NRRD" if is_nrrd else "MHA") from error


def _for_itk(path: Path, header: TextHeader, scratch: Path) -> Path:
    """Return the file itself, or a tidy copy where ITK would fail on it.

    ITK aborts on some names that are not ASCII, and rejects a blank at the end of a NRRD field.
    """
    text = re.sub(rb"[ \t]+(?=\r?\n)", b"", header.text)
    if header.data_file is None or (text == header.text and f"{path}{header.data_file}".isascii()):
        return Path(str(path).encode(errors="replace").decode())
    copy = scratch / f"image{path.suffix.lower()}"
    if header.data_file == path:
        with path.open("rb") as source, copy.open("wb") as target:
            source.seek(len(header.text))
            target.write(text)
            shutil.copyfileobj(source, target)
    else:
        shutil.copyfile(header.data_file, scratch / "voxels")
        copy.write_bytes(re.sub(rb"(?i)(data ?file *[:=] *)[^\r\n]*", rb"\1voxels", text))
    return copy


def _grid(path: Path, header: TextHeader, reader: sitk.ImageFileReader) -> Grid:
    """Take the geometry from ITK, without the lengths that it only filled in."""
    is_stack = len(header.size) == 3 and min(header.size) > _MOST_COLOURS
    try:
        reader.ReadImageInformation()
        if reader.GetNumberOfComponents() > 1 and is_stack:
            raise RuntimeError("ITK takes an axis without a direction for colours")
    except RuntimeError as error:
        if not header.has_steps.all():
            raise no_geometry(path.name, "usable voxel spacing") from error
        raise
    count = reader.GetDimension()
    if reader.GetNumberOfComponents() > 1 or count < 2:
        raise not_grey(path)
    steps, directions, origin = np.ones(count + 1), np.eye(count + 1), np.zeros(count + 1)
    steps[:count], origin[:count] = reader.GetSpacing(), reader.GetOrigin()
    directions[:count, :count] = np.reshape(reader.GetDirection(), (count, count))
    return Grid(
        reader.GetSize(),
        np.where(header.has_steps, header.unit_mm * np.abs(steps[:3]), np.nan),
        directions[:3, :3] * np.where(steps[:3] < 0, -1, 1),
        (header.unit_mm or 1) * origin[:3],
        FileNotes(orientation_assumed=not header.has_orientation),
    )


def _mapped(path: Path, header: TextHeader, reader: sitk.ImageFileReader) -> Array | None:
    """Use the voxels where they lie, if the file holds just them after its header.

    Copying a large scan takes a quarter of an analysis. A change never reaches the file.
    """
    kind, count = _MAPPED_TYPES.get(reader.GetPixelID()), math.prod(header.size)
    if kind is None or not header.is_plain:
        return None
    if path.stat().st_size != len(header.text) + count * np.dtype(kind).itemsize:
        return None
    return np.asarray(np.memmap(path, kind, "c", len(header.text), (count,)))


def _values(reader: sitk.ImageFileReader, header: TextHeader, shape: tuple[int, ...]) -> Array:
    with ThreadPoolExecutor(1) as beside:
        length = beside.submit(_verified_length, header)
        try:
            values = np.asarray(_ImageMemory(reader.Execute())).reshape(shape)
        finally:
            found = length.result()
    if found is not None and found < values.nbytes:
        raise EOFError
    return values if values.dtype in TYPES else gather(shape[0], enumerate(values))


class _ImageMemory:
    """Lets NumPy use an ITK image's voxels without copying them, and keeps the image alive."""

    def __init__(self, image: sitk.Image) -> None:
        self.image, view = image, sitk.GetArrayViewFromImage(image)
        self.__array_interface__ = view.__array_interface__ | {"data": (view.ctypes.data, False)}


def _verified_length(header: TextHeader) -> int | None:
    """Inflate compressed voxels to their checksum, and count their bytes.

    When a copy was interrupted and left zeros in a compressed file, ITK returns noise for them.
    """
    if header.data_file is None or header.compressed_from is None:
        return None
    length, pending, inflater = 0, b"", zlib.decompressobj(zlib.MAX_WBITS | 32)
    with header.data_file.open("rb") as stream:
        stream.seek(header.compressed_from)
        while pending := pending or stream.read(2**16):
            if inflater.eof:
                if not pending.startswith(b"\x1f"):  # No further gzip member follows.
                    break
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            length += len(inflater.decompress(pending))
            pending = inflater.unused_data
    if not inflater.eof:
        raise EOFError
    return length
