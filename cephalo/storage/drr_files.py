"""Write the file of ``cephalo drr``, and recognise one that any release wrote."""

from pathlib import Path

import numpy as np
from PIL import Image

from cephalo.core.geometry import Geometry
from cephalo.core.shapes import Array
from cephalo.io.files import staged
from cephalo.io.image_files import (
    DESCRIPTION,
    placed_header,
    to_picture,
    write_dicom,
    write_picture,
    write_placed,
)
from cephalo.storage.folder import BESIDE_RESULT, is_case
from cephalo.storage.own_files import is_own

PLACED = (".nrrd", ".mha", ".nii", ".nii.gz")
_SOFTWARE = "cephalo drr"
_FORMAT_KEYS = {"jfif", "jfif_version", "jfif_unit", "jfif_density", "compression", "resolution"}
"""Pillow reports these keys for any picture of the format, so they reveal no other writer."""
_LONGEST_SIDE = 1400
"""No DRR picture of an earlier release is larger than this, as its pixels could not be chosen."""
_MOST_GRAIN = 4.0
"""A picture with more grain than this, in grey levels, is taken for a film.

The paper's projections had under 2, and films of their size over 7.
"""


def write_drr(path: Path, sums: Array, shown: Array, geometry: Geometry) -> None:
    """Write the line integrals in patient space, or the image as it is shown, by the suffix."""
    with staged(path.parent) as scratch:
        if path.name.endswith(PLACED):
            write_placed(scratch / path.name, sums, geometry)
        elif path.suffix == ".dcm":
            write_dicom(scratch / path.name, shown, geometry.spacing)
        else:
            write_picture(scratch / path.name, to_picture(shown), _SOFTWARE)


def is_drr(path: Path) -> bool:
    """Tell whether ``cephalo drr`` wrote a file. Not every format or release left a mark."""
    if path.name in BESIDE_RESULT and is_case(path.parent):
        return False
    if path.name.endswith(PLACED):
        return _is_placed_drr(path)
    if path.suffix == ".dcm":
        return is_own(path, DESCRIPTION)
    return is_own(path, _SOFTWARE) or _is_unmarked_picture(path)


def _is_placed_drr(path: Path) -> bool:
    """Recognise one slice of cubic voxels that stands upright and is seen from the side."""
    size, axes = placed_header(path)
    if len(size) != 3 or size[2] != 1:
        return False
    spacing = np.linalg.norm(axes, axis=0)
    return bool(np.allclose(spacing, spacing[0]) and abs(axes[0, 2]) > 0.5 * spacing[0])


def _is_unmarked_picture(path: Path) -> bool:
    """Recognise a plain grey picture, from black to white, with perfectly even air in it."""
    try:
        image = Image.open(path)
    except Image.DecompressionBombError:
        return False
    with image:
        is_bare = image.info.keys() <= _FORMAT_KEYS | {"dpi"} and image.mode == "L"
        if not is_bare or max(image.size) > _LONGEST_SIDE:
            return False
        pixels = np.asarray(image).astype(int)
    air = np.bincount(pixels.ravel()).argmax()
    if not (air < 128 and (pixels == air).mean() > 0.03 and np.ptp(pixels) > 247):
        return False
    return _has_default_greys(pixels) if air > 1 else _has_paper_greys(pixels)


def _has_default_greys(pixels: Array) -> bool:
    """Tell whether a thousandth of the pixels is black and another white, as that preset leaves."""
    return all(0.0007 < share < 0.003 for share in ((pixels <= 1).mean(), (pixels >= 254).mean()))


def _has_paper_greys(pixels: Array) -> bool:
    """Tell whether a picture has the paper's size, clips nothing, and lacks a film's grain."""
    from scipy import ndimage

    if pixels.shape != (512, 512) or (pixels >= 254).mean() > 0.0005:
        return False
    return bool(np.abs(ndimage.laplace(pixels)).mean() < _MOST_GRAIN)
