"""The two ways to render a scan: the project's own, and the paper's."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import ndimage

from cephalo.drr import itk_engine, siddon
from cephalo.drr.attenuation import Attenuation
from cephalo.drr.view import View
from cephalo.errors import CephaloError, Notice
from cephalo.geometry import ANTERIOR, INFERIOR, Geometry, Plane
from cephalo.images import Radiograph, Volume
from cephalo.pose.head import HALF_WIDTH_MM, find_pose
from cephalo.pose.levels import Levels, estimate_levels
from cephalo.shapes import Array

_ENGINES: dict[str, Callable[..., Array]] = {"siddon": siddon.trace, "itk": itk_engine.trace}
_SCAN_AXES = (ANTERIOR, INFERIOR)
_PIXEL_MM = 0.5
_MARGIN_MM = 15.0
_BONE_GAIN = 8.0
_MIDLINE_MM, _MIDLINE_WEIGHT = 5.0, 1.5
"""Sella and the palate are faint through the whole head, so this half-width counts extra."""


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
    """The scan's grey levels and midsagittal plane, where the view is built on them."""


def render(volume: Volume, view: View, engine: str = "siddon") -> Drr:
    if engine == "itk" and view.source_mm is None:
        view = replace(view, source_mm=itk_engine.FARTHEST_SOURCE_MM)
    drr = (_paper if view.preset == "paper" else _default)(volume, view, engine)
    if view.pose == "automatic" or view.adjusted or view.preset == "default":
        drr = replace(drr, midplane=Plane(drr.geometry.centre, drr.geometry.beam))
    settings = {"preset": view.preset, "engine": engine, "view": asdict(view)}
    return replace(drr, settings=settings | drr.settings)


def _paper(volume: Volume, view: View, engine: str) -> Drr:
    size = (view.pixels, view.pixels)
    geometry = Geometry(volume.centre, ANTERIOR, INFERIOR, size, view.pixel_mm, view.source_mm)
    if view.pose == "automatic":
        pose = find_pose(volume, estimate_levels(volume))
        geometry = replace(geometry, centre=pose.centre, right=pose.anterior, down=pose.inferior)
    geometry = view.adjust(geometry)
    law, notices = Attenuation(view.threshold), []
    if volume.voxels.min() > -500:  # No air by Hounsfield's scale: -900 would leave nothing out.
        with suppress(CephaloError):
            levels = estimate_levels(volume)
            span = levels.soft - levels.air
            law = Attenuation(levels.air + (view.threshold + 1000) / 1000 * span, 1000 / span)
            notices.append(
                Notice(
                    "not-hounsfield",
                    f"The scan is not in Hounsfield units, so {levels.air:.4g} was taken as -1000 "
                    f"and {levels.soft:.4g} as 0 for the paper's threshold; check the radiograph.",
                )
            )
    sums = _tracer(view, engine)(volume, geometry, law, _depth(view, math.inf))
    stretched = (sums - sums.min()) / (np.ptp(sums) or 1)
    radiograph = Radiograph(stretched.astype(np.float32), geometry.spacing)
    return Drr(sums, radiograph, geometry, {"threshold": law.threshold}, tuple(notices))


def _default(volume: Volume, view: View, engine: str) -> Drr:
    levels = estimate_levels(volume)
    pose = find_pose(volume, levels)
    cos, sin = (abs(part(math.radians(view.pitch))) for part in (math.cos, math.sin))
    extent = cos * pose.extent + sin * pose.extent[::-1]
    columns, rows = np.ceil((extent + 2 * _MARGIN_MM) / _PIXEL_MM).astype(int).tolist()
    right, down = (pose.anterior, pose.inferior) if view.pose == "automatic" else _SCAN_AXES
    geometry = Geometry(pose.centre, right, down, (columns, rows), _PIXEL_MM, view.source_mm)
    geometry = view.adjust(geometry)
    soft, hard = levels.soft - levels.air, levels.bone - levels.soft
    law = Attenuation(
        threshold=levels.air + 0.3 * soft,
        gain=1 / (0.7 * soft),
        bone=levels.soft + 0.15 * hard,
        bone_gain=_BONE_GAIN / hard,
        ceiling=levels.soft + 2 * hard,
    )
    trace = partial(_tracer(view, engine), volume, geometry, law)
    sums = trace(_depth(view, HALF_WIDTH_MM))
    if view.part not in ("slab", "mip"):
        sums = sums + _MIDLINE_WEIGHT * trace((-_MIDLINE_MM, _MIDLINE_MM))
    radiograph = Radiograph(_like_a_film(sums, volume, geometry), _PIXEL_MM)
    return Drr(sums, radiograph, geometry, {"levels": asdict(levels)}, levels=levels)


def _tracer(view: View, engine: str) -> Callable[..., Array]:
    return partial(siddon.trace, peak=True) if view.part == "mip" else _ENGINES[engine]


def _depth(view: View, reach: float) -> tuple[float, float]:
    """From where to where the rays count; they run to the patient's left.

    A half keeps the midline, where most landmarks are.
    """
    return {
        "left": (-_MIDLINE_MM, reach),
        "right": (-reach, _MIDLINE_MM),
        "slab": (-view.slab_mm / 2, view.slab_mm / 2),
    }.get(view.part, (-reach, reach))


def _like_a_film(sums: Array, volume: Volume, geometry: Geometry) -> Array:
    """Smooth the voxels' steps, lift the soft profile, and raise local contrast."""
    voxel = np.linalg.norm(np.array([geometry.down, geometry.right]) @ volume.axes, axis=1)
    image = ndimage.gaussian_filter(sums, 0.3 * voxel / geometry.spacing)
    image = (image / (np.percentile(image, 99.8) or 1)) ** 0.7
    image = image - 0.6 * ndimage.gaussian_filter(image, 6.0 / geometry.spacing)
    low, high = np.percentile(image, [0.1, 99.9])
    return np.asarray(((image - low) / ((high - low) or 1)).clip(0, 1), dtype=np.float32)
