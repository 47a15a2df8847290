"""This module reads the files behind one of Slicer's volumes as the command would read them."""

import os
from dataclasses import dataclass
from pathlib import Path

from cephalo.core.errors import CephaloError
from cephalo.core.images import Radiograph, Volume
from cephalo.io import pictures
from cephalo.io.scans import VOLUME_SUFFIXES, read_image


@dataclass(frozen=True)
class Reading:
    """A reading has an image or a refusal, or neither for a format that only Slicer knows."""

    image: Volume | Radiograph | None = None
    refusal: CephaloError | None = None


def read(paths: list[Path]) -> Reading:
    """Read one file or, for DICOM slices, their whole series."""
    from cephalo.io.dicom.header import open_dicom  # pydicom is slow to load.

    path = paths[0]
    try:
        if path.name.lower().endswith(VOLUME_SUFFIXES + pictures.SUFFIXES):
            return Reading(read_image(path))
        if (file := open_dicom(path)) is None:
            return Reading()
        if len(paths) > 1:
            return Reading(read_image(Path(os.path.commonpath(paths)), file.series_number))
        return Reading(read_image(path))
    except CephaloError as error:
        return Reading(refusal=error)
