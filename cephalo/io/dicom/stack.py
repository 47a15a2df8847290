"""Stack DICOM slices into a volume by their positions, whatever their names and numbers."""

import numpy as np

from cephalo.core.errors import CephaloError
from cephalo.core.images import FileNotes, Volume
from cephalo.core.shapes import Array
from cephalo.io.dicom.header import AXIAL, DicomFile, Frame, listed_offsets
from cephalo.io.dicom.pixels import decode
from cephalo.io.dicom.series import Series
from cephalo.io.dicom.tags import items, number, value, whole_number
from cephalo.io.grids import VoxelSize, complete_steps, no_geometry
from cephalo.io.values import gather


def stack_slices(files: Series, series: int | None, given: VoxelSize) -> Volume:
    """Make a volume of one even stack. Slices without positions go by their numbers."""
    frames = [frame for file in files for frame in file.frames]
    if len(frames) < 2:
        raise CephaloError("one-slice", "The series has one slice; export the whole scan.")
    for file in files:
        _check_listed_offsets(file)
    _check_rescale(frames)
    orientation = _shared([frame.orientation for frame in frames], tolerance=1e-3)
    spacing = _shared([frame.spacing for frame in frames], tolerance=1e-4)
    cosines = (AXIAL if orientation is None else orientation).reshape(2, 3)
    if not np.allclose(cosines @ cosines.T, np.eye(2), atol=0.05):
        raise no_geometry("The series", "valid orientation")
    file_numbers = [whole_number(file.tags, "InstanceNumber") or 0 for file in files]
    numbers = np.repeat(file_numbers, [len(file.frames) for file in files])
    positions = _positions(frames)
    heights = positions @ frames[0].normal
    is_placed = np.ptp(heights) >= 1e-3
    order = np.argsort(heights if is_placed else numbers, kind="stable")
    step = _even_step(positions[order], numbers[order]) if is_placed else frames[0].normal
    directions = np.column_stack([*cosines, step])
    own_steps = np.zeros(3)
    own_steps[:2] = 0 if spacing is None else spacing[::-1]
    own_steps[2] = np.linalg.norm(step) if is_placed else 0
    thickness = None if is_placed else number(files[0].tags, "SliceThickness")
    hint = f" (it gives only their thickness, {thickness:g} mm)" if thickness else ""
    steps = complete_steps("The scan", own_steps, given, hint)
    if not is_placed:
        _check_numbering(file_numbers)
    voxels = gather(len(frames), zip(np.argsort(order), decode(*files), strict=True))
    if value(files[0].tags, "PhotometricInterpretation") == "MONOCHROME1":
        _darken_air(voxels)
    axes = directions * steps / np.linalg.norm(directions, axis=0)
    assumed = orientation is None or (len(files) > 1 and not is_placed)
    return Volume(voxels, positions[order[0]], axes, series, FileNotes(orientation_assumed=assumed))


def _shared(values: list[Array | None], tolerance: float) -> Array | None:
    """Return the orientation or spacing that every slice has, which may be none."""
    stated = [each for each in values if each is not None]
    if stated and (len(stated) < len(values) or np.ptp(stated, axis=0).max() > tolerance):
        raise CephaloError(
            "mixed-slices",
            "The series mixes slices of different size or orientation; export the scan alone.",
        )
    return values[0]


def _positions(frames: list[Frame]) -> Array:
    stated = [frame.position for frame in frames if frame.position is not None]
    if 0 < len(stated) < len(frames):
        raise no_geometry("The series", "position for some of its slices")
    return np.array(stated) if stated else np.zeros((len(frames), 3))


def _check_numbering(numbers: list[int]) -> None:
    """Refuse slices without positions unless their numbers give an order with no gap."""
    if len(set(numbers)) < len(numbers):
        raise no_geometry("The series", "positions, and no numbers to put its slices in order")
    if (lacking := max(numbers) - min(numbers) + 1 - len(numbers)) > 0:
        raise CephaloError(
            "missing-slices",
            f"The series has missing slices: its numbers skip {lacking}; copy or export it again.",
        )


def _check_listed_offsets(file: DicomFile) -> None:
    """Refuse a multi-frame file whose list of locations contradicts its step.

    Writers count locations along the slices' normal, or along the patient axis nearest to it.
    """
    listed, normal = listed_offsets(file.tags), file.frames[0].normal
    if (
        listed is None
        or len(file.frames) < 2
        or items(file.tags, "PerFrameFunctionalGroupsSequence")
    ):
        return
    offsets = _positions(list(file.frames))
    offsets = offsets - offsets[0]
    if len(listed) != len(offsets) or not any(
        np.allclose(listed, along, rtol=0.005, atol=0.1)
        for along in (offsets @ normal, offsets[:, np.abs(normal).argmax()])
    ):
        raise CephaloError(
            "uneven-spacing",
            "The scan's slice locations contradict its stated slice spacing; export it again, "
            "as single slices or enhanced DICOM.",
        )


def _check_rescale(frames: list[Frame]) -> None:
    """Refuse a series in which some slices rescale their values and others do not say."""
    slopes, intercepts = {frame.slope for frame in frames}, {frame.intercept for frame in frames}
    if (None in slopes and slopes - {None, 1}) or (None in intercepts and intercepts - {None, 0}):
        raise CephaloError(
            "mixed-slices",
            "The series mixes slices with and without a rescale of their grey values; "
            "export the scan again.",
        )


def _darken_air(voxels: Array) -> None:
    """Turn a MONOCHROME1 scan's values over if its air is high. In some such scans it is low.

    Air is plentiful and enamel is rare, so the fuller end of the grey scale is the air.
    """
    sample = voxels[::2, ::4, ::4]
    low, high = np.percentile(sample, [0.1, 99.9])
    counts, _ = np.histogram(sample.clip(low, high), bins=4)
    if counts[-1] > counts[0]:
        lowest = voxels.min()
        np.subtract(voxels.max(), voxels, out=voxels)
        voxels += lowest


def _even_step(positions: Array, numbers: Array) -> Array:
    """Return the step from each slice to the next, or refuse a stack that is not even."""
    gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
    if gaps.min() < 1e-3:
        raise CephaloError(
            "repeated-slices",
            "The series has several slices at one position; export one scan with its geometry.",
        )
    # The usual gap is found among the narrow ones, since most gaps may have lost a slice.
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
