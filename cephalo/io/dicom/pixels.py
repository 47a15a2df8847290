"""Decode the pixels of a DICOM file with pydicom or SimpleITK, frame by frame."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from pydicom import Dataset, encaps, filereader, uid
from pydicom.dataset import FileDataset, FileMetaDataset
from pydicom.pixel_data_handlers.util import (
    apply_color_lut,
    apply_modality_lut,
    get_expected_length,
)

from cephalo.core.errors import CephaloError
from cephalo.core.shapes import Array
from cephalo.core.threads import side_by_side
from cephalo.io.damage import damaged, truncated
from cephalo.io.dicom.header import DicomFile, Frame
from cephalo.io.dicom.tags import items, value
from cephalo.io.values import rescaled

_ITEM, _DELIMITER, _END_OF_JPEG = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0", b"\xff\xd9"
_IMPOSSIBLE_DEPTH = re.compile(rb"(?s)\xff\xd8(\xff\xe0.{16})?\xff\xc3..[^\x02-\x10]")
"""The start of a lossless JPEG with a damaged count of bits, on which SimpleITK crashes."""
_PIXEL_TAGS = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def decode(*files: DicomFile) -> Iterator[Array]:
    """Yield each frame's grey values, after its palette and its modality table or rescale."""
    return side_by_side(job for file in files for job in _decoding_jobs(file))


def _decoding_jobs(file: DicomFile) -> Iterator[Callable[[], Array]]:
    with _refusing_damage(file):
        for frame, stored in zip(file.frames, _stored_frames(file), strict=True):
            yield partial(_grey, file, frame, stored)


def _grey(file: DicomFile, frame: Frame, stored: Dataset) -> Array:
    with _refusing_damage(file):
        pixels = _pixels(stored)
        if value(file.tags, "PhotometricInterpretation") == "PALETTE COLOR":
            pixels = apply_color_lut(pixels.reshape(file.shape), file.tags)
        pixels = pixels.reshape(*file.shape, -1)
        grey = pixels[..., 0] if pixels.shape[-1] == 1 else pixels.mean(-1, dtype=np.float32)
        if items(file.tags, "ModalityLUTSequence"):
            return np.asarray(apply_modality_lut(grey.astype(np.int32), file.tags))
        return rescaled(grey, frame.slope or 1, frame.intercept or 0)


@contextmanager
def _refusing_damage(file: DicomFile) -> Iterator[None]:
    try:
        yield
    except (CephaloError, MemoryError):
        raise
    except Exception as error:  # Each decoder raises types of its own.
        raise damaged(file.path, "DICOM") from error


def _stored_frames(file: DicomFile) -> Iterator[Dataset]:
    """Yield a data set for each frame, with its pixels as the file stores them."""

    def is_compressed_data(tag: int, _representation: str | None, length: int) -> bool:
        return tag == 0x7FE00010 and length == 0xFFFFFFFF

    with file.path.open("rb") as stream:
        dataset = filereader.read_partial(stream, is_compressed_data, force=True)
        keyword = next((keyword for keyword in _PIXEL_TAGS if keyword in dataset), None)
        content = dataset[keyword].value if keyword else stream.read()
    if keyword is None or (content or b"").startswith(_ITEM):
        yield from _compressed_frames(file, content)
        return
    size = get_expected_length(_one_frame(file, compressed=False))
    if len(content or b"") < size * len(file.frames):
        raise truncated(file.path)
    for index in range(len(file.frames)):
        frame = _one_frame(file, compressed=False)
        own = content[index * size : (index + 1) * size + size % 2]  # Padded to an even length.
        frame.add_new(keyword, dataset[keyword].VR, own)
        yield frame


def _compressed_frames(file: DicomFile, content: bytes) -> Iterator[Dataset]:
    whole = encaps.encapsulate(_fragments(file, content), has_bot=False)
    for compressed in encaps.generate_pixel_data_frame(whole, len(file.frames)):
        if _IMPOSSIBLE_DEPTH.match(compressed):
            raise damaged(file.path, "DICOM")
        frame = _one_frame(file, compressed=True)
        frame.add_new("PixelData", "OB", encaps.encapsulate([compressed]))
        frame["PixelData"].is_undefined_length = True
        yield frame


def _fragments(file: DicomFile, content: bytes) -> list[bytes]:
    """Split compressed pixel data into its fragments, and refuse it if it ends inside one.

    pydicom does not tell a cut fragment from a whole one. It also rejects the whole files of
    writers that leave out the closing delimiter, or do not count a fragment's padding byte.
    """
    stream, fragments = BytesIO(content), []
    stream.seek(max(content.find(_ITEM), 0))
    while (tag := stream.read(4)) == _ITEM:
        length = int.from_bytes(stream.read(4), "little")
        fragments.append(stream.read(length))
        if len(fragments[-1]) < length:
            raise truncated(file.path)
        if length % 2 and not content.startswith(_ITEM[:1], stream.tell()):
            stream.read(1)
    is_jpeg = file.tags.file_meta.get("TransferSyntaxUID") != uid.RLELossless
    if len(fragments) <= len(file.frames):  # The first is a table of offsets.
        raise truncated(file.path)
    if is_jpeg and tag != _DELIMITER and _END_OF_JPEG not in b"".join(fragments[-2:])[-8:]:
        raise truncated(file.path)
    return fragments[1:]


def _one_frame(file: DicomFile, compressed: bool) -> Dataset:
    """Make a data set for one frame, since the decoders reject files over tags they do not need."""
    meta, syntax = FileMetaDataset(), file.tags.file_meta.get("TransferSyntaxUID")
    little_endian = syntax != uid.ExplicitVRBigEndian
    if little_endian and not compressed:
        syntax = uid.ExplicitVRLittleEndian
    meta.FileMetaInformationGroupLength, meta.TransferSyntaxUID = 0, syntax
    frame = FileDataset("", {}, bytes(128), meta, False, little_endian)
    frame.SOPClassUID = meta.MediaStorageSOPClassUID = uid.SecondaryCaptureImageStorage
    frame.Rows, frame.Columns = file.shape
    frame.BitsAllocated = file.tags.BitsAllocated
    frame.BitsStored = value(file.tags, "BitsStored") or frame.BitsAllocated
    high_bit = value(file.tags, "HighBit") or 0
    if not compressed and frame.BitsStored <= high_bit < frame.BitsAllocated:
        frame.BitsStored = high_bit + 1  # Old film scanners put their bits at the top of the word.
    frame.HighBit = frame.BitsStored - 1
    frame.PixelRepresentation = value(file.tags, "PixelRepresentation") or 0
    frame.SamplesPerPixel = value(file.tags, "SamplesPerPixel") or 1
    frame.PhotometricInterpretation = "MONOCHROME2"
    if frame.SamplesPerPixel > 1:
        frame.PhotometricInterpretation = value(file.tags, "PhotometricInterpretation") or "RGB"
        frame.PlanarConfiguration = value(file.tags, "PlanarConfiguration") or 0
    return frame


def _pixels(frame: Dataset) -> Array:
    if "PixelData" in frame and frame["PixelData"].is_undefined_length:
        return _decompressed(frame)
    stored = frame.pixel_array
    # pydicom 2 leaves the unused bits, in which old scanners keep an overlay.
    unused = frame.BitsAllocated - frame.BitsStored
    return np.asarray(stored << unused >> unused if unused > 0 else stored)


def _decompressed(frame: Dataset) -> Array:
    """Decode with SimpleITK, which has nearly every codec, or else with pydicom."""
    with suppress(RuntimeError), tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "frame.dcm")
        frame.save_as(path)
        return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="GDCMImageIO")))
    return frame.pixel_array
