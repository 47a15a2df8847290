"""Write the two files of ``cephalo orient``, and recognise them again."""

from pathlib import Path

from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.io.files import staged
from cephalo.io.image_files import write_transform, write_volume
from cephalo.io.scratch import file_digest
from cephalo.storage.own_files import Mark, is_own

_SIGNATURE = "From cephalo orient, with the volume of digest"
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
    """Write an upright volume, and the transform that puts the original scan onto it."""
    with staged(path.parent) as scratch:
        write_volume(scratch / path.name, volume)
        signature = f"{_SIGNATURE} {file_digest(scratch / path.name)}"
        write_transform(scratch / transform_beside(path).name, motion, signature)
