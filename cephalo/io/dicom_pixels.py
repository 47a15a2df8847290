"""Decode a DICOM file's pixels, a frame at a time."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cephalo.core.shapes import Array
from cephalo.io.damage import damaged, truncated
from cephalo.io.dicom_file import DicomFile
from cephalo.io.dicom_layout import Layout
from cephalo.io.values import rescaled


def decode(file: DicomFile) -> Iterator[Array]:
    """Each frame, rescaled, with dense matter bright also for a MONOCHROME1 radiograph."""
    if (layout := file.layout) is None:
        raise truncated(file.path)
    inverted = layout.tags.get("PhotometricInterpretation") == "MONOCHROME1" and not file.is_slice
    sign = -1 if inverted else 1
    try:
        for frame, stored in zip(file.frames, _stored(file, layout), strict=True):
            stored = stored.reshape(*file.shape, -1)
            grey = stored[..., 0] if stored.shape[-1] == 1 else stored.mean(-1, dtype=np.float32)
            yield rescaled(grey, sign * frame.rescale[0], sign * frame.rescale[1])
    except (RuntimeError, ValueError, AttributeError, KeyError) as error:
        raise damaged(file.path, "DICOM") from error


def _stored(file: DicomFile, layout: Layout) -> Iterator[Array]:
    bits = layout.tags["BitsAllocated"]
    plain = layout.tags["SamplesPerPixel"] == 1 and bits in (16, 32, 8 * (layout.order == "<"))
    if not layout.compressed and not (plain and layout.frames):
        yield from _through_pydicom(file)
        return
    with file.path.open("rb") as stream:
        for spans in layout.frames:
            parts = []
            for start, length in spans:
                stream.seek(start)
                parts.append(stream.read(length))
            yield (_decompress if layout.compressed else _unpack)(b"".join(parts), layout)


def _unpack(content: bytes, layout: Layout) -> Array:
    bits, sign = layout.tags["BitsAllocated"], "i" if layout.tags["PixelRepresentation"] else "u"
    stored = np.frombuffer(content, f"{layout.order}{sign}{bits // 8}")
    unused = bits - (layout.tags.get("BitsStored") or bits)  # They may hold anything.
    return stored << unused >> unused if unused > 0 else stored


def _through_pydicom(file: DicomFile) -> Array:
    import pydicom

    dataset = pydicom.dcmread(file.path, force=True)
    dataset.file_meta.setdefault("TransferSyntaxUID", pydicom.uid.ImplicitVRLittleEndian)
    return dataset.pixel_array.reshape(len(file.frames), -1)


def _decompress(content: bytes, layout: Layout) -> Array:
    """SimpleITK has every codec, but rejects files over tags that decoding does not need."""
    from pydicom import dataset, encaps, uid

    image, meta = dataset.Dataset(), dataset.FileMetaDataset()
    image.preamble, image.file_meta = bytes(128), meta
    meta.FileMetaInformationGroupLength, meta.TransferSyntaxUID = 0, uid.UID(layout.syntax)
    image.SOPClassUID = meta.MediaStorageSOPClassUID = uid.SecondaryCaptureImageStorage
    for keyword, value in layout.tags.items():
        setattr(image, keyword, "MONOCHROME2" if value == "MONOCHROME1" else value)
    image.add_new("PixelData", "OB", encaps.encapsulate([content]))
    image["PixelData"].is_undefined_length = True
    with tempfile.TemporaryDirectory() as scratch:
        bare = Path(scratch, "pixels.dcm")
        image.save_as(bare)
        return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(str(bare), imageIO="GDCMImageIO")))
