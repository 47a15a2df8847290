"""The two ways to render a scan: the project's own, and the paper's."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage

from cephalo.drr import itk_engine, siddon
from cephalo.drr.attenuation import Attenuation
from cephalo.errors import CephaloError, Notice
from cephalo.geometry import ANTERIOR, INFERIOR, Geometry, Plane
from cephalo.images import Radiograph, Volume
from cephalo.pose.head import HALF_WIDTH_MM, find_pose
from cephalo.pose.levels import Levels, estimate_levels
from cephalo.shapes import Array

_ENGINES: dict[str, Callable[..., Array]] = {"siddon": siddon.trace, "itk": itk_engine.trace}
_PIXEL_MM = 0.5
_MARGIN_MM = 15.0
_BONE_GAIN = 8.0
_SLABS = ((HALF_WIDTH_MM, 1.0), (5.0, 1.5))
"""Half-widths in mm and weights. Sella and the palate are faint through the whole head."""


@dataclass(frozen=True, eq=False)
class Drr:
    sums: Array
    """The line integrals, unwindowed."""
    radiograph: Radiograph
    """From 0 to 1, as shown and as the detector sees it."""
    geometry: Geometry
    settings: dict[str, Any]
    notices: tuple[Notice, ...] = ()
    levels: Levels | None = None
    midplane: Plane | None = None
    """The scan's grey levels and midsagittal plane, from the preset that is built on them."""


def render(volume: Volume, preset: str = "default", engine: str = "siddon") -> Drr:
    if preset not in ("default", "paper"):
        raise ValueError(f"preset must be 'default' or 'paper', not {preset!r}")
    drr = (_paper if preset == "paper" else _default)(volume, engine)
    return replace(drr, settings={"preset": preset, "engine": engine} | drr.settings)


def _paper(volume: Volume, engine: str) -> Drr:
    geometry = Geometry(volume.centre, ANTERIOR, INFERIOR, (512, 512), 0.51, 1000.0)
    law, notices = Attenuation(threshold=-900.0), []
    if volume.voxels.min() > -500:  # No air by Hounsfield's scale: -900 would leave nothing out.
        with suppress(CephaloError):
            levels = estimate_levels(volume)
            span = levels.soft - levels.air
            law = Attenuation(levels.air + 0.1 * span, 1000 / span)
            notices.append(
                Notice(
                    "not-hounsfield",
                    f"The scan is not in Hounsfield units, so {levels.air:.4g} was taken as -1000 "
                    f"and {levels.soft:.4g} as 0 for the paper's threshold; check the radiograph.",
                )
            )
    sums = _ENGINES[engine](volume, geometry, law)
    stretched = (sums - sums.min()) / (np.ptp(sums) or 1)
    radiograph = Radiograph(stretched.astype(np.float32), geometry.spacing)
    return Drr(sums, radiograph, geometry, {"threshold": law.threshold}, tuple(notices))


def _default(volume: Volume, engine: str) -> Drr:
    levels = estimate_levels(volume)
    pose = find_pose(volume, levels)
    columns, rows = np.ceil((pose.extent + 2 * _MARGIN_MM) / _PIXEL_MM).astype(int).tolist()
    source = itk_engine.FARTHEST_SOURCE_MM if engine == "itk" else None
    geometry = Geometry(
        pose.centre, pose.anterior, pose.inferior, (columns, rows), _PIXEL_MM, source
    )
    soft, hard = levels.soft - levels.air, levels.bone - levels.soft
    law = Attenuation(
        threshold=levels.air + 0.3 * soft,
        gain=1 / (0.7 * soft),
        bone=levels.soft + 0.15 * hard,
        bone_gain=_BONE_GAIN / hard,
        ceiling=levels.soft + 2 * hard,
    )
    sums = np.sum(
        [weight * _ENGINES[engine](volume, geometry, law, reach) for reach, weight in _SLABS],
        axis=0,
    )
    pixels = _like_a_film(sums, volume, geometry)
    return Drr(
        sums,
        Radiograph(pixels, _PIXEL_MM),
        geometry,
        {"levels": asdict(levels)},
        levels=levels,
        midplane=pose.midplane,
    )


def _like_a_film(sums: Array, volume: Volume, geometry: Geometry) -> Array:
    """Smooth the voxels' steps, lift the soft profile, and raise local contrast."""
    voxel = np.linalg.norm(np.array([geometry.down, geometry.right]) @ volume.axes, axis=1)
    image = ndimage.gaussian_filter(sums, 0.3 * voxel / geometry.spacing)
    image = (image / (np.percentile(image, 99.8) or 1)) ** 0.7
    image = image - 0.6 * ndimage.gaussian_filter(image, 6.0 / geometry.spacing)
    low, high = np.percentile(image, [0.1, 99.9])
    return np.asarray(((image - low) / ((high - low) or 1)).clip(0, 1), dtype=np.float32)
