"""Write the two files of ``cephalo orient``, and recognise them again."""

from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.io.files import staged
from cephalo.io.image_files import write_itk_image
from cephalo.io.scratch import file_digest
from cephalo.storage.own_files import Mark, is_own

_SIGNATURE = "# From cephalo orient, with the volume of digest"
"""No volume format has a place for a mark that all readers keep, so the transform bears it."""


def transform_beside(volume: Path) -> Path:
    """Name the transform that goes with an oriented volume."""
    return volume.with_name(volume.name.removesuffix(".gz")).with_suffix(".tfm")


def marks_of(volume: Path) -> dict[str, Mark]:
    """Give the marks by which the two files are known as this command's."""
    transform = transform_beside(volume)

    def is_signed(path: Path) -> bool:
        return is_own(transform, f"{_SIGNATURE} {file_digest(path)}")

    return {volume.name: is_signed, transform.name: _SIGNATURE}


def write_oriented(path: Path, volume: Volume, motion: Array) -> None:
    """Write an upright volume, and the transform that puts the original scan onto it.

    As ITK has it, the file's numbers lead the other way: from the new LPS to the scan's.
    """
    image = sitk.GetImageFromArray(volume.voxels)
    image.SetOrigin(volume.origin.tolist())
    image.SetSpacing(volume.spacing.tolist())
    back = np.linalg.inv(motion)
    numbers = " ".join(map(str, [*back[:3, :3].ravel().tolist(), *back[:3, 3].tolist()]))
    with staged(path.parent) as scratch:
        write_itk_image(scratch / path.name, image)
        lines = [
            "#Insight Transform File V1.0",
            f"{_SIGNATURE} {file_digest(scratch / path.name)}",
            "#Transform 0",
            "Transform: AffineTransform_double_3_3",
            f"Parameters: {numbers}",
            "FixedParameters: 0 0 0",
        ]
        (scratch / transform_beside(path).name).write_text("\n".join(lines) + "\n", "ascii")
