"""Stack DICOM slices into a volume by their positions, whatever their names and numbers."""

import math

import numpy as np

from cephalo.errors import CephaloError
from cephalo.images import Volume
from cephalo.reading.dicom_file import DicomFile
from cephalo.reading.dicom_pixels import decode
from cephalo.reading.limits import check_voxels
from cephalo.shapes import Array


def stack(files: list[DicomFile]) -> Volume:
    frames = [frame for file in files for frame in file.frames]
    if len(frames) < 2:
        raise CephaloError("one-slice", "The series has one slice; export the whole scan.")
    check_voxels(files[0].path.parent, len(frames) * math.prod(files[0].shape))
    positions = _all_given([frame.position for frame in frames], "position")
    orientations = _all_given([frame.orientation for frame in frames], "orientation")
    spacings = _all_given([frame.spacing for frame in frames], "pixel spacing")
    if (
        len({file.shape for file in files}) > 1
        or np.ptp(orientations, axis=0).max() > 1e-3
        or np.ptp(spacings, axis=0).max() > 1e-4
    ):
        raise CephaloError(
            "mixed-slices",
            "The series mixes slices of different size or orientation; export the scan alone.",
        )
    across, down = orientations[0, :3] * spacings[0, 1], orientations[0, 3:] * spacings[0, 0]
    normal = np.cross(across, down)
    if not normal.any():
        raise CephaloError(
            "no-spacing", "The series has a pixel spacing or orientation of zero; export it again."
        )
    order = np.argsort(positions @ normal)
    step = _even_step(positions[order])

    places = iter(np.argsort(order))
    voxels = np.empty((len(frames), *files[0].shape), dtype=np.uint8)
    for file in files:
        pixels = decode(file)
        if not np.can_cast(pixels.dtype, voxels.dtype):
            fits = np.can_cast(voxels.dtype, pixels.dtype)
            voxels = voxels.astype(pixels.dtype if fits else np.float32)
        for plane in pixels:
            voxels[next(places)] = plane
    axes = np.column_stack([across, down, step])
    return Volume(voxels, positions[order[0]], axes, files[0].series_number)


def _all_given(values: list[Array | None], what: str) -> Array:
    if any(value is None for value in values):
        raise CephaloError(
            "no-spacing",
            f"The series gives no {what} for its slices, so nothing can be measured on it; "
            "export it again with its geometry.",
        )
    return np.array(values)


def _even_step(positions: Array) -> Array:
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    usual = float(np.median(gaps))
    if gaps.min() < 1e-3:
        raise CephaloError(
            "repeated-slices",
            "The series has several slices at one position; export one scan with its geometry.",
        )
    counts = np.round(gaps / usual)
    if counts.max() > 1 and np.abs(gaps / usual - counts).max() < 0.2:
        raise CephaloError(
            "missing-slices",
            f"The series lacks {int((counts - 1).sum())} of its slices (a gap of {gaps.max():.2f} "
            f"mm between slices {usual:.2f} mm apart); copy or export it again.",
        )
    even = np.linspace(positions[0], positions[-1], len(positions))
    if np.linalg.norm(positions - even, axis=1).max() > max(0.1, 0.1 * usual):
        raise CephaloError(
            "uneven-spacing",
            f"The series has uneven slice spacing ({gaps.min():.2f} to {gaps.max():.2f} mm); "
            "export it with one spacing.",
        )
    return np.asarray(even[1] - even[0])
