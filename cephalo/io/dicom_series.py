"""Sort DICOM files into series, and choose one."""

from collections import defaultdict
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from cephalo.core.errors import CephaloError, listing
from cephalo.core.shapes import Array
from cephalo.io.dicom_file import DicomFile
from cephalo.io.dicom_pixels import decode
from cephalo.io.files import file_digest

Series = list[DicomFile]

_FEWEST_SLICES = 10
_SAME_VIEW = np.cos(np.radians(45))
"""A scout lies across the slices. Any smaller change of angle is a fault of the series."""


def group(files: list[DicomFile]) -> list[Series]:
    """Scouts and screenshots may carry the scan's series UID, but not its size and view too."""
    kinds: dict[object, list[tuple[Array, Series]]] = defaultdict(list)
    for file in sorted(files, key=lambda file: file.layout is None):  # A whole copy comes first.
        frame = file.frames[0]
        views = kinds[series_key(file), file.shape, frame.position is None]
        normal = _normal(frame.orientation)
        alike = (m for other, m in views if not abs(other @ normal) < _SAME_VIEW)
        if (members := next(alike, None)) is None:
            views.append((normal, members := []))
        members.append(file)
    return [scan for views in kinds.values() for _, members in views for scan in _scans(members)]


def _scans(files: Series) -> list[Series]:
    """Anonymised scans may share every UID and position, and be told apart only by their source.

    Unless each source has every slice, they stay together and are refused as repeated slices.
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
    kept: dict[str, Series] = defaultdict(list)
    for file in files:
        if not any(_is_copy(file, earlier) for earlier in kept[file.instance_uid]):
            kept[file.instance_uid].append(file)
    return [file for namesakes in kept.values() for file in namesakes]


def _is_copy(file: DicomFile, earlier: DicomFile) -> bool:
    """A copy may be cut short, have other tags or be compressed otherwise."""
    if file.layout is None or file_digest(file.path) == file_digest(earlier.path):
        return True
    grids = [
        [part for f in one.frames for part in (f.position, f.orientation, f.spacing)]
        for one in (file, earlier)
    ]
    if len(file.frames) != len(earlier.frames) or not all(map(_equal, *grids)):
        return False
    with suppress(CephaloError):
        return all(map(np.array_equal, decode(file), decode(earlier)))
    return False


def _equal(one: Array | None, other: Array | None) -> bool:
    return one is other if one is None or other is None else np.allclose(one, other, atol=1e-4)


def choose(folder: Path, found: list[Series], wanted: int | None) -> tuple[int | None, Series]:
    """The one plausible series or the wanted one, and the number that chooses it."""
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
    """Of several stacks, one with no positions is a run of screenshots."""
    stacks = [files for files in found if is_scan(files)]
    return [f for f in stacks if f[0].frames[0].position is not None] or stacks or found


def _numbered(found: list[Series]) -> dict[int, Series]:
    """Series that share the number 3 are 301, 302 and so on; those with none count from 1."""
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
    first, spacing = files[0], files[0].frames[0].spacing
    images = "1 image" if slices(files) == 1 else f"{slices(files)} images"
    size = f"{images} of {first.shape[1]} x {first.shape[0]}"
    pixel = "" if spacing is None else f" at {spacing[0]:.3g} mm"
    description = first.description and f", '{first.description[:40]}'"
    return f"{number} ({size}{pixel}{description})"


def _normal(orientation: Array | None) -> Array:
    """NaN where there is none, which is like every view."""
    if orientation is None:
        return np.full(3, np.nan)
    normal = np.cross(orientation[:3], orientation[3:])
    return np.asarray(normal / (np.linalg.norm(normal) or np.nan))
