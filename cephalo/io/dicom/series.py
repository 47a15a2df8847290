"""Sort DICOM files into series, and choose the one that is the scan."""

import hashlib
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import numpy as np

from cephalo.core.errors import CephaloError, listing
from cephalo.io.dicom.header import DicomFile
from cephalo.io.dicom.pixels import decode
from cephalo.io.dicom.tags import value
from cephalo.io.files import file_digest

Series = list[DicomFile]

_FEWEST_SLICES = 10
_SAME_VIEW = np.cos(np.radians(45))
"""A scout lies across the slices. Any smaller change of angle is a fault of the series."""


def reunited(files: list[DicomFile]) -> list[DicomFile]:
    """Put slices back in one series after an anonymiser gave each its own series UID.

    Unless they form one even stack, their folders, numbers and studies tell the scans apart.
    """
    sizes = Counter(file.series_uid for file in files for _ in file.frames)
    stray = [f for f in files if sizes[f.series_uid] < _FEWEST_SLICES and _is_placed(f)]
    if len(stray) < _FEWEST_SLICES:
        return files
    positions = np.array([file.frames[0].position for file in stray])
    gaps = np.diff(np.sort(positions @ stray[0].frames[0].normal))
    is_one_stack = np.ptp(gaps) < 0.2 * gaps.min()
    marks = {
        file: (file.series_number, file.path.parent, str(value(file.tags, "StudyInstanceUID")))
        for file in stray
    }
    times = Counter(mark for own in marks.values() for mark in own)
    joined = {}
    for file, own in marks.items():
        shared = [mark for mark in own if times[mark] >= _FEWEST_SLICES]
        number = file.series_number if file.series_number in shared else None
        uid = "reunited" if is_one_stack else f"reunited by {shared}"
        joined[file] = replace(file, series_uid=uid, series_number=number)
    return [joined.get(file, file) for file in files]


def group(files: list[DicomFile]) -> list[Series]:
    """Sort files by series, size and view, since scouts and screenshots may share a scan's UID."""
    kinds: dict[object, list[Series]] = defaultdict(list)
    for file in files:
        views = kinds[series_key(file), file.shape, _is_placed(file)]
        members = next((members for members in views if _same_view(members[0], file)), None)
        if members is None:
            views.append([file])
        else:
            members.append(file)
    return [scan for views in kinds.values() for members in views for scan in _scans(members)]


def _is_placed(file: DicomFile) -> bool:
    return file.frames[0].position is not None


def _same_view(one: DicomFile, other: DicomFile) -> bool:
    first, second = one.frames[0], other.frames[0]
    if first.orientation is None or second.orientation is None:
        return True
    lengths = np.linalg.norm(first.normal) * np.linalg.norm(second.normal)
    return bool(abs(first.normal @ second.normal) >= _SAME_VIEW * lengths)


def _scans(files: Series) -> list[Series]:
    """Part anonymised scans that share every UID and position, by their folders or numbers.

    Unless each part has every slice, they stay together and are refused as repeated slices.
    """
    distinct, instances = _without_copies(files), {file.instance_uid for file in files}
    if len(distinct) == len(instances):
        return [distinct]
    sources: dict[object, Series] = defaultdict(list)
    for file in files:
        place = file.path if len(file.frames) > 1 else file.path.parent
        sources[place, file.series_number].append(file)
    if all({file.instance_uid for file in own} == instances for own in sources.values()):
        return [_without_copies(own) for own in sources.values()]
    return [distinct]


def _without_copies(files: Series) -> Series:
    """Keep one whole copy of each image. Copies may be retagged, compressed or cut short."""
    by_instance: dict[str, Series] = defaultdict(list)
    for file in files:
        by_instance[file.instance_uid].append(file)
    kept = []
    for copies in by_instance.values():
        if len(copies) > 1:
            copies = list({file_digest(file.path): file for file in copies}.values())
        if len(copies) > 1:
            whole = {digest: file for file in copies if (digest := _image_digest(file))}
            copies = list(whole.values()) or copies[:1]
        kept += copies
    return kept


def _image_digest(file: DicomFile) -> bytes | None:
    """Sum up a file's pixels and their places, or return None if it cannot be decoded."""
    digest = hashlib.sha256()
    with suppress(CephaloError):
        for frame, plane in zip(file.frames, decode(file), strict=True):
            for part in (frame.position, frame.orientation, frame.spacing, plane):
                digest.update(b"" if part is None else np.round(part.astype(float), 3).tobytes())
        return digest.digest()
    return None


def choose(folder: Path, found: list[Series], wanted: int | None) -> tuple[int | None, Series]:
    """Return the wanted series or the only plausible one, and the number that chooses it."""
    numbered = _numbered(found)
    if wanted in numbered:
        return wanted, numbered[wanted]
    named = [files for files in found if wanted in (None, files[0].series_number)]
    chosen = _plausible(named)
    if len(chosen) == 1:
        return chosen[0][0].series_number, chosen[0]
    listed = [_line(n, files) for n, files in numbered.items() if files in chosen or not chosen]
    raise CephaloError(
        "which-series",
        f"{folder} holds series {listing(listed)}; choose one with --series, "
        "or give its own folder.",
    )


def series_key(file: DicomFile) -> str | int | None:
    return file.series_uid or file.series_number


def slices(files: Series) -> int:
    return sum(len(file.frames) for file in files)


def is_scan(files: Series) -> bool:
    return slices(files) >= _FEWEST_SLICES


def _plausible(found: list[Series]) -> list[Series]:
    """Keep the stacks, of which one without positions may be only a run of screenshots."""
    stacks = [files for files in found if is_scan(files)]
    return [files for files in stacks if _is_placed(files[0])] or stacks or found


def _numbered(found: list[Series]) -> dict[int, Series]:
    """Give each series its own number: two that share 3 are 301 and 302, and none counts from 1."""
    sharing: dict[int | None, list[Series]] = defaultdict(list)
    for files in sorted(found, key=lambda files: (files[0].series_uid, files[0].instance_uid)):
        sharing[files[0].series_number].append(files)
    numbered: dict[int, Series] = {}
    for number, all_of_them in sharing.items():
        rivals = _plausible(all_of_them)
        if number is not None and len(rivals) == 1:
            numbered[number] = rivals[0]
            continue
        free = (n for n in count(100 * (number or 0) + 1) if n not in sharing and n not in numbered)
        for files in rivals:
            numbered[next(free)] = files
    return dict(sorted(numbered.items()))


def _line(number: int, files: Series) -> str:
    """Describe a series by numbers alone, since its description can hold a patient's name."""
    first, spacing = files[0], files[0].frames[0].spacing
    images = "1 image" if slices(files) == 1 else f"{slices(files)} images"
    pixel = "" if spacing is None else f" at {spacing[0]:.3g} mm"
    return f"{number} ({images} of {first.shape[1]} x {first.shape[0]}{pixel})"
