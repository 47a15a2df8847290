"""Trace two registered scans through one geometry."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cephalo import pipeline
from cephalo.core.anatomy import INDEX, rows
from cephalo.core.case import Tracing
from cephalo.core.geometry import transformed
from cephalo.core.images import Volume
from cephalo.core.shapes import Array
from cephalo.core.view import View
from cephalo.detection.model import Model
from cephalo.pipeline.corrections import carry, with_corrections
from cephalo.workflows.comparison.registration import Base, Registration

_FOLLOWED_SIGMA_MM = 0.3
"""A followed point has the same error in both tracings, so only this much counts in a change."""


def base_of(case: Tracing, volume: Volume) -> Base:
    assert case.picture is not None
    places = case.picture.in_patient(case.landmarks.positions)
    sella, nasion = places[rows(("S", "N"))]
    normal = case.picture.midplane.normal if case.picture.midplane else case.picture.geometry.beam
    # The face lies below sella-nasion, whichever way the scan is labelled.
    below = np.nanmean(places, axis=0) - sella
    return Base(volume, sella, nasion, normal * np.sign(np.cross(nasion - sella, below) @ normal))


def retrace(
    cases: Sequence[Tracing], scans: Sequence[Volume], fit: Registration, view: View, model: Model
) -> tuple[Tracing, Tracing, list[str]]:
    """Also which of S and N were followed from the earlier tracing instead of being found anew."""
    first, whole = cases[0], replace(view, part="whole") if view.part in ("slab", "mip") else view
    # Tracing the earlier scan again with the same model and view would give what it has, unless
    # Cephalo 0.1 rendered it, which recorded no pose and took other grey levels.
    assert first.projection is not None and first.detection is not None
    alike = whole == view and first.projection.pose is not None
    if not alike or first.detection.model_sha256 != model.sha256:
        first = _traced(first, scans[0], np.eye(4), first, whole, model)
    second = _traced(cases[1], scans[1], fit.motion, first, whole, model)
    followed = [symbol for symbol in fit.shifts if not second.landmarks.edited[INDEX[symbol]]]
    places = {symbol: cases[0].landmarks.positions[INDEX[symbol]] for symbol in followed}
    moved = {symbol: place + fit.shifts[symbol] for symbol, place in places.items()}
    return _placed(first, places), _placed(second, moved), followed


def _placed(tracing: Tracing, places: dict[str, Array]) -> Tracing:
    marks = tracing.landmarks
    positions, sigma, edited = marks.positions.copy(), marks.sigma.copy(), marks.edited.copy()
    for row, place in zip(rows(tuple(places)), places.values(), strict=True):
        positions[row], sigma[row], edited[row] = place, _FOLLOWED_SIGMA_MM, False
    marks = marks.with_lateral(positions=positions, sigma=sigma, edited=edited)
    return replace(tracing, landmarks=marks)


def _traced(
    case: Tracing, scan: Volume, motion: Array, like: Tracing, view: View, model: Model
) -> Tracing:
    """The case's scan, moved and then projected as ``like`` was. Its corrections go along."""
    assert like.picture is not None
    moved = Volume(scan.voxels, transformed(motion, scan.origin), motion[:3, :3] @ scan.axes)
    shown = pipeline.project(moved, view, like.picture.geometry)
    shown = replace(shown, picture=replace(shown.picture, midplane=like.picture.midplane))
    found = pipeline.trace_projection(shown, moved, model)[0]
    found = with_corrections(found, carry(case, shown, motion))
    return replace(found, file_notes=case.file_notes, later_refusal=case.later_refusal)
