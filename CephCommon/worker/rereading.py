"""This module reads the files behind one of Slicer's volumes as the command would read them."""

from dataclasses import dataclass
from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.core.images import Radiograph, Volume
from cephalo.io import itk_files, pictures
from cephalo.io.dicom_file import open_dicom
from cephalo.io.scans import read_image


@dataclass(frozen=True)
class Reading:
    """A reading has an image or a refusal, or neither for a format that only Slicer knows."""

    image: Volume | Radiograph | None = None
    refusal: CephaloError | None = None


def read(path: Path, is_series: bool) -> Reading:
    """Read one file or, for a DICOM slice, its whole series."""
    try:
        if path.name.lower().endswith(itk_files.SUFFIXES + pictures.SUFFIXES):
            return Reading(read_image(path))
        if (file := open_dicom(path)) is None:
            return Reading()
        if is_series:
            return Reading(read_image(path.parent, file.series_number))
        return Reading(read_image(path))
    except CephaloError as error:
        return Reading(refusal=error)
