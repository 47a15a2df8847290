"""Decode a DICOM file's pixels."""

import tempfile
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import ImplicitVRLittleEndian

from cephalo.reading.damage import damaged
from cephalo.reading.dicom_file import DicomFile
from cephalo.reading.itk_files import compact
from cephalo.shapes import Array

_FOR_THE_CODEC = {
    *("SOPClassUID", "SOPInstanceUID", "NumberOfFrames", "Rows", "Columns", "PixelData"),
    *("SamplesPerPixel", "PhotometricInterpretation", "PlanarConfiguration"),
    *("BitsAllocated", "BitsStored", "HighBit", "PixelRepresentation"),
}


def decode(file: DicomFile) -> Array:
    """Frames x rows x columns, rescaled, with dense matter bright also for MONOCHROME1."""
    try:
        dataset = pydicom.dcmread(file.path, force=True)
        inverted = dataset.get("PhotometricInterpretation") == "MONOCHROME1" and not file.is_slice
        if dataset["PixelData"].is_undefined_length:
            stored = _decompress(dataset)
        else:
            dataset.file_meta.setdefault("TransferSyntaxUID", ImplicitVRLittleEndian)
            stored = dataset.pixel_array
        stored = stored.reshape(len(file.frames), *file.shape, -1)
    except (RuntimeError, ValueError, AttributeError) as error:
        raise damaged(file.path, "DICOM") from error
    rescale = np.array([frame.rescale for frame in file.frames]) * (-1 if inverted else 1)
    whole = stored.shape[-1] == 1 and stored.itemsize <= 2 and (rescale % 1 == 0).all()
    values = stored[..., 0].astype(np.int32) if whole else stored.mean(axis=-1, dtype=np.float32)
    slopes, intercepts = rescale.astype(values.dtype).T[..., None, None]
    values *= slopes
    values += intercepts
    return compact(values)


def _decompress(dataset: pydicom.Dataset) -> Array:
    """SimpleITK has every codec, but rejects files over tags that decoding does not need."""
    for tag in list(dataset.keys()):
        if pydicom.datadict.keyword_for_tag(tag) not in _FOR_THE_CODEC:
            del dataset[tag]
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        dataset.PhotometricInterpretation = "MONOCHROME2"
    with tempfile.TemporaryDirectory() as scratch:
        bare = Path(scratch, "pixels.dcm")
        dataset.save_as(bare)
        return np.asarray(sitk.GetArrayFromImage(sitk.ReadImage(str(bare), imageIO="GDCMImageIO")))
