"""Stack DICOM slices into a volume by their positions, whatever their names and numbers."""

import math

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.io.dicom_file import Frame
from cephalo.io.dicom_pixels import decode
from cephalo.io.dicom_series import Series, slices
from cephalo.io.limits import check_voxels
from cephalo.io.values import gather


def check_size(files: Series) -> None:
    check_voxels("The series", slices(files) * math.prod(files[0].shape))


def stack(files: Series, number: int | None) -> Volume:
    frames = [frame for file in files for frame in file.frames]
    if len(frames) < 2:
        raise CephaloError("one-slice", "The series has one slice; export the whole scan.")
    if any(file.two_steps for file in files):
        raise CephaloError(
            "uneven-spacing",
            "The scan's slice locations contradict its stated slice spacing; export it again, "
            "as single slices or enhanced DICOM.",
        )
    positions = _all_given([frame.position for frame in frames], "position or spacing")
    orientations = _all_given([frame.orientation for frame in frames], "orientation")
    spacings = _all_given([frame.spacing for frame in frames], "pixel spacing")
    if np.ptp(orientations, axis=0).max() > 1e-3 or np.ptp(spacings, axis=0).max() > 1e-4:
        raise CephaloError(
            "mixed-slices",
            "The series mixes slices of different size or orientation; export the scan alone.",
        )
    _check_rescale(frames)
    cosines = orientations[0].reshape(2, 3)
    if spacings.min() <= 0:
        raise _not_given("pixel spacing")
    if not np.allclose(cosines @ cosines.T, np.eye(2), atol=0.05):
        raise _not_given("valid orientation")
    across, down = cosines * (spacings[0, ::-1] / np.linalg.norm(cosines, axis=1))[:, None]
    heights = positions @ np.cross(*cosines)
    if np.ptp(heights) < 1e-3:
        raise _not_given("position or spacing")
    order = np.argsort(heights)
    counted = [file.instance_number or 0 for file in files for _ in file.frames]
    step = _even_step(positions[order], np.array(counted)[order])
    planes = (plane for file in files for plane in decode(file))
    voxels = gather(len(frames), zip(np.argsort(order), planes, strict=True))
    return Volume(voxels, positions[order[0]], np.column_stack([across, down, step]), number)


def _check_rescale(frames: list[Frame]) -> None:
    """A slope or intercept may be left out only where no slice has another than the default."""
    lacking = ~np.array([frame.rescale_stated for frame in frames]).all(axis=0)
    if np.ptp([frame.rescale for frame in frames], axis=0)[lacking].any():
        raise CephaloError(
            "mixed-slices",
            "The series mixes slices with and without a rescale of their grey values; "
            "export the scan again.",
        )


def _all_given(values: list[Array | None], what: str) -> Array:
    if any(value is None for value in values) or not np.isfinite(np.array(values)).all():
        raise _not_given(what)
    return np.array(values)


def _not_given(what: str) -> CephaloError:
    return CephaloError(
        "no-spacing",
        f"The series gives no {what} for its slices, so nothing can be measured on it; "
        "export it again with its geometry.",
    )


def _even_step(positions: Array, numbers: Array) -> Array:
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps.min() < 1e-3:
        raise CephaloError(
            "repeated-slices",
            "The series has several slices at one position; export one scan with its geometry.",
        )
    # Most of the gaps may be wide ones.
    usual = float(np.median(gaps[gaps < 1.6 * np.quantile(gaps, 0.1, method="lower")]))
    counts = np.round(gaps / usual)
    wide = np.flatnonzero(counts > 1)
    # A run of wide gaps that skips no slice number is a change of spacing.
    run = len(wide) > 2 and np.ptp(wide) < len(wide) and (np.abs(np.diff(numbers)) == 1).all()
    if len(wide) and not run and np.abs(gaps / usual - counts).max() < 0.2:
        raise CephaloError(
            "missing-slices",
            f"The series has missing slices: it lacks {int((counts[wide] - 1).sum())} (a gap of "
            f"{gaps.max():.2f} mm between slices {usual:.2f} mm apart); copy or export it again.",
        )
    even = np.linspace(positions[0], positions[-1], len(positions))
    if np.linalg.norm(positions - even, axis=1).max() > max(0.1, 0.1 * usual):
        raise CephaloError(
            "uneven-spacing",
            f"The series has uneven slice spacing ({gaps.min():.2f} to {gaps.max():.2f} mm) or "
            "missing slices; export it whole, with one spacing.",
        )
    return np.asarray(even[1] - even[0])
