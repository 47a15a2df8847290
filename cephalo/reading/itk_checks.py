"""What ITK's readers let pass: they pad short files, skip checksums and invent a 1 mm spacing.

Each check raises EOFError or a decompression error, or returns whether the spacing is stated.
"""

import gzip
import re
import struct
import zlib
from pathlib import Path

import SimpleITK as sitk

_LONGEST_HEADER = 1 << 20


def check_nifti(path: Path, image: sitk.Image) -> bool:
    with gzip.open(path) if _head(path)[:2] == b"\x1f\x8b" else path.open("rb") as stream:
        header = stream.read(348)
        length = stream.seek(0, 2)  # Reading a gzip stream to its end verifies its checksum.
    start, bits = (float(image.GetMetaData(key)) for key in ("vox_offset", "bitpix"))
    if length < start + image.GetNumberOfPixels() * bits / 8:
        raise EOFError
    order = "<" if header[:4] == struct.pack("<i", 348) else ">"
    return all(struct.unpack_from(f"{order}{min(3, image.GetDimension())}f", header, 80))


def check_nrrd(path: Path, _: sitk.Image) -> bool:
    header = _up_to(rb"\r?\n\r?\n", path)
    if re.search(rb"(?im)^encoding: *gz", header) and not re.search(rb"(?im)^line ?skip", header):
        _verify_checksum(path, header, rb"(?im)^data ?file: *(.+)")
    return bool(re.search(rb"(?im)^(space directions|spacings):(?!.*nan)", header))


def check_mha(path: Path, _: sitk.Image) -> bool:
    header = _up_to(rb"ElementDataFile.*\n", path)
    if re.search(rb"(?im)^CompressedData *= *True", header):
        _verify_checksum(path, header, rb"(?im)^ElementDataFile *= *(?! |LOCAL\s*$)(.+)")
    return bool(re.search(rb"(?m)^\s*Element(Spacing|Size)\s*=", header))


def _head(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(_LONGEST_HEADER)


def _up_to(ending: bytes, path: Path) -> bytes:
    head = _head(path)
    return head[: found.end()] if (found := re.search(ending, head)) else head


def _verify_checksum(path: Path, header: bytes, data_file_pattern: bytes) -> None:
    start = len(header)
    if detached := re.search(data_file_pattern, header):
        path, start = path.parent / detached[1].strip().decode(errors="replace"), 0
        if not path.is_file():  # A list or a pattern of several files.
            return
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    with path.open("rb") as stream:
        stream.seek(start)
        while not inflater.eof:
            if not (chunk := stream.read(1 << 16)):
                raise EOFError
            inflater.decompress(chunk)
