"""Write a radiograph: placed in patient space for Slicer, or as a plain picture."""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from PIL import Image

from cephalo.geometry import Geometry
from cephalo.shapes import Array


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


def to_picture(pixels: Array, clip_percent: float = 0.0) -> Image.Image:
    """Stretched to 0..255."""
    low, high = np.percentile(pixels, [clip_percent, 100 - clip_percent])
    grey = ((pixels - low) / ((high - low) or 1)).clip(0, 1)
    return Image.fromarray(np.round(255 * grey).astype(np.uint8))
