"""Find a case's scan, prove that it is the one, and resample it once it is registered."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from cephalo.core.case import Tracing
from cephalo.core.errors import CephaloError
from cephalo.core.geometry import affine
from cephalo.core.head import Head, Pose
from cephalo.core.images import Volume
from cephalo.core.records import ProjectionRecord
from cephalo.core.shapes import Array
from cephalo.core.view import View
from cephalo.io.grids import VoxelSize
from cephalo.io.scans import read_image
from cephalo.pose.padding import without_padding
from cephalo.pose.shading import cleaned
from cephalo.storage import whereabouts

_GREY_TOLERANCE = 0.02
"""A scan is the case's own if its radiograph differs by less than this share of the greys.

A jaw that has moved differs ten times as much.
"""


@dataclass(frozen=True, eq=False)
class Visit:
    """One time point: a case, with its folder and its scan where the caller knows them."""

    tracing: Tracing
    folder: Path | None = None
    scan: Path | Volume | None = None
    """A scan given as a path is checked against the case. One given as a volume is trusted."""

    @property
    def from_scan(self) -> bool:
        return self.tracing.picture is not None and self.tracing.projection is not None

    @property
    def view(self) -> View:
        assert self.tracing.projection is not None
        return self.tracing.projection.view


def scan_of(visit: Visit, when: str) -> Volume | None:
    """Read a visit's scan, or give None if it was not given and cannot be found."""
    if isinstance(visit.scan, Volume):
        return visit.scan
    places = [*whereabouts.candidates(visit.tracing, visit.folder)] if visit.from_scan else []
    if visit.scan is not None:
        if (given := _if_its_own(visit, visit.scan, places[0][1] if places else None)) is None:
            raise CephaloError(
                "other-scan",
                f"{visit.scan.name} does not give the {when} case's radiograph; give the scans "
                "that were analysed, the earlier first, or use --sella-nasion.",
            )
        return given
    for path, series in dict.fromkeys((path.resolve(), series) for path, series in places):
        with suppress(CephaloError):
            if (found := _if_its_own(visit, path, series)) is not None:
                return found
    return None


def _if_its_own(visit: Visit, path: Path, series: int | None) -> Volume | None:
    volume = read_image(path, series, VoxelSize.noted_in(visit.tracing.file_notes))
    return volume if isinstance(volume, Volume) and gives_radiograph(volume, visit) else None


def gives_radiograph(volume: Volume, visit: Visit) -> bool:
    """Tell whether projecting a scan gives a visit's radiograph again."""
    from cephalo.pipeline.projection import render

    picture, record = visit.tracing.picture, visit.tracing.projection
    if picture is None or record is None:
        return False
    for head in _heads_as_projected(volume, record, Pose.of(picture.geometry)):
        again = render(volume, visit.view, through=picture.geometry, head=head).radiograph.pixels
        if np.percentile(np.abs(again - picture.pixels), 99.9) < _GREY_TOLERANCE:
            return True
    return False


def _heads_as_projected(
    volume: Volume, record: ProjectionRecord, pose: Pose
) -> Iterator[Head | None]:
    """Prepare a scan as each release did, with the grey levels that were estimated then."""
    if (levels := record.levels) is None:  # The paper's preset takes the scan as it is.
        yield None
    elif record.pose is None:  # Release 0.1 recorded no pose, and projected the padding.
        yield Head(volume, levels, pose)
    else:
        yield Head(cleaned(volume, levels), levels, pose)
        yield Head(without_padding(volume, levels.air, levels.soft), levels, pose)  # Release 0.2.


def resampled(volume: Volume, motion: Array, like: Volume) -> Volume:
    """Move a scan, and sample it on another's voxels. Beyond its field it has its lowest value."""
    moved = motion @ affine(volume.axes[:, ::-1], volume.origin)
    to_source = np.linalg.inv(moved) @ affine(like.axes[:, ::-1], like.origin)
    voxels = ndimage.affine_transform(
        volume.voxels, to_source, output_shape=like.voxels.shape, order=1, cval=volume.voxels.min()
    )
    return Volume(voxels, like.origin, like.axes)
