"""Write a radiograph: placed in patient space for Slicer, as DICOM, or as a plain picture."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image

from cephalo.core.geometry import Geometry
from cephalo.core.shapes import Array

DESCRIPTION = "Lateral cephalogram, research use"
_REQUIRED_BUT_UNKNOWN = """PatientName PatientID PatientBirthDate PatientSex StudyDate StudyTime
    ReferringPhysicianName StudyID AccessionNumber SeriesNumber InstanceNumber PatientOrientation"""


def write_placed(path: Path, pixels: Array, geometry: Geometry) -> None:
    """One slice whose origin, spacing and direction lay it on the geometry's plane."""
    whole = np.array_equal(pixels, pixels.clip(0, 2**16 - 1).round())
    image = sitk.GetImageFromArray(pixels.astype(np.uint16 if whole else np.float32)[None])
    image.SetOrigin(geometry.on_plane(np.zeros(2)).tolist())
    image.SetSpacing([geometry.spacing] * 3)
    axes = np.column_stack([geometry.right, geometry.down, geometry.beam])
    image.SetDirection(axes.ravel().tolist())
    try:
        with tempfile.TemporaryDirectory() as scratch:  # ITK aborts on some folders' names.
            suffix = ".nii.gz" if path.suffix == ".gz" else path.suffix
            plain = Path(scratch, f"image{suffix}")
            sitk.WriteImage(image, str(plain), useCompression=True)
            shutil.copyfile(plain, path)
    except RuntimeError as error:
        raise OSError(f"{path.name} could not be written") from error


def write_dicom(path: Path, pixels: Array, spacing: float | None) -> None:
    """A 12-bit secondary capture of no patient, with its pixel size in each tag that is read."""
    from pydicom import Dataset, dcmwrite, uid
    from pydicom.dataset import FileMetaDataset

    image, meta = Dataset(), FileMetaDataset()
    image.preamble, image.file_meta = bytes(128), meta
    meta.FileMetaInformationGroupLength, meta.FileMetaInformationVersion = 0, b"\0\1"
    meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    meta.ImplementationClassUID = uid.PYDICOM_IMPLEMENTATION_UID
    image.SOPClassUID = meta.MediaStorageSOPClassUID = uid.SecondaryCaptureImageStorage
    image.SOPInstanceUID = meta.MediaStorageSOPInstanceUID = uid.generate_uid(None)
    image.StudyInstanceUID, image.SeriesInstanceUID = uid.generate_uid(None), uid.generate_uid(None)
    for keyword in _REQUIRED_BUT_UNKNOWN.split():
        setattr(image, keyword, None)
    image.Modality, image.ConversionType, image.ImageType = "DX", "WSD", ["DERIVED", "SECONDARY"]
    image.Manufacturer, image.SeriesDescription = "Cephalo", DESCRIPTION
    if spacing is not None:
        size = [f"{spacing:.8g}"] * 2
        image.PixelSpacing = image.ImagerPixelSpacing = image.NominalScannedPixelSpacing = size
    image.Rows, image.Columns = pixels.shape
    image.SamplesPerPixel, image.PhotometricInterpretation = 1, "MONOCHROME2"
    image.BitsAllocated, image.BitsStored, image.HighBit, image.PixelRepresentation = 16, 12, 11, 0
    image.WindowCenter, image.WindowWidth = 2048, 4096
    image.PixelData = np.round(4095 * _stretched(pixels, 0)).astype("<u2").tobytes()
    dcmwrite(path, image)


def to_picture(pixels: Array, clip_percent: float = 0.0) -> Image.Image:
    """Stretched to 0..255."""
    return Image.fromarray(np.round(255 * _stretched(pixels, clip_percent)).astype(np.uint8))


def _stretched(pixels: Array, clip_percent: float) -> Array:
    low, high = np.percentile(pixels, [clip_percent, 100 - clip_percent])
    return np.asarray(((pixels - low) / ((high - low) or 1)).clip(0, 1))
