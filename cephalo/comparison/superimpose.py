"""Lay two cases on each other: through their scans, or on sella-nasion at sella."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cephalo import pipeline
from cephalo.anatomy import INDEX, rows
from cephalo.case.corrections import carry, with_corrections
from cephalo.case.model import Case, Tracing
from cephalo.classification.classifier import load_classifier
from cephalo.comparison.registration import Base, register
from cephalo.comparison.scans import Visit, scan_of
from cephalo.detection.model import Model
from cephalo.drr.view import View
from cephalo.errors import CephaloError, Notice
from cephalo.geometry import transformed
from cephalo.images import Volume
from cephalo.shapes import Array, as_complex, as_points, present

WHEN = ("earlier", "later")
_LEAST_CORRELATION = 0.85
_NO_SCANS = Notice(
    "scans-not-found",
    "A case's scan is no longer where it was analysed, or has changed; give both with --scans to "
    "register them in 3D.",
)


@dataclass(frozen=True, eq=False)
class Superimposition:
    cases: list[Case]
    record: dict[str, Any]
    notices: tuple[Notice, ...] = ()

    @property
    def registered(self) -> bool:
        return bool(self.record["method"] == "registration")

    def laid(self, before: Array, after: Array) -> tuple[Array, Array]:
        """The two cases' sagittal points, of one face or many each, as mm from the earlier sella.

        x runs along the earlier Frankfort plane, or without one along sella-nasion.
        """
        first, second = as_complex(before), as_complex(after)
        if not self.registered:
            line, other = (z[..., [INDEX["N"]]] - z[..., [INDEX["S"]]] for z in (first, second))
            turn = np.exp(1j * (np.angle(line) - np.angle(other)))
            second = (second - second[..., [INDEX["S"]]]) * turn + first[..., [INDEX["S"]]]
        sella, start, end = as_complex(self.cases[0].sagittal)[rows(("S", *self.axis))]
        level = np.exp(-1j * np.angle(end - start))
        return as_points((first - sella) * level), as_points((second - sella) * level)

    @property
    def axis(self) -> tuple[str, str]:
        frankfort = present(self.cases[0].sagittal[rows(("Po", "Or"))]).all()
        return ("Po", "Or") if frankfort else ("S", "N")


def superimpose(visits: Sequence[Visit], sella_nasion: bool, model: Path | None) -> Superimposition:
    cases = [_measured(visit.tracing, when) for visit, when in zip(visits, WHEN, strict=True)]
    if cases[0].assessment.to_scale != cases[1].assessment.to_scale:
        raise CephaloError(
            "no-spacing",
            f"The {WHEN[cases[0].assessment.to_scale]} case has no true scale, so the two cannot "
            "be laid on each other; analyse it again with the right --spacing.",
        )
    flat = Superimposition(cases, {"method": "sella-nasion"})
    given = any(isinstance(visit.scan, Path) for visit in visits)
    if sella_nasion or not (given or all(visit.from_scan for visit in visits)):
        return flat
    if (first := scan_of(visits[0], WHEN[0])) is None or (
        second := scan_of(visits[1], WHEN[1])
    ) is None:
        return replace(flat, notices=(_NO_SCANS,))
    motion, correlation = register(_base(cases[0], first), _base(cases[1], second))
    if correlation < _LEAST_CORRELATION:
        message = (
            f"The two cranial bases do not match in 3D (correlation {correlation:.2f}); check "
            "that this is one person, and that both scans take in sella."
        )
        return replace(flat, notices=(Notice("not-registered", message),))
    network, view = Model(model), visits[0].view
    whole = replace(view, part="whole") if view.part in ("slab", "mip") else view
    retrace = partial(_retraced, like=cases[0], view=whole, model=network)
    # Tracing the earlier scan again with the same model and view would give what it has.
    if whole != view or cases[0].provenance["model"]["sha256"] != network.sha256:
        cases[0] = _measured(retrace(cases[0], first, np.eye(4)), WHEN[0])
    cases[1] = _measured(retrace(cases[1], second, motion), WHEN[1])
    record = {"correlation": round(correlation, 4), "later_to_earlier": motion.round(6).tolist()}
    record["model"] = cases[1].provenance["model"]
    return Superimposition(cases, {"method": "registration"} | record)


def _retraced(
    case: Case, scan: Volume, motion: Array, like: Case, view: View, model: Model
) -> Tracing:
    """The case's scan, moved and then projected as ``like`` was. Its corrections go along."""
    assert like.picture is not None
    moved = Volume(scan.voxels, transformed(motion, scan.origin), motion[:3, :3] @ scan.axes)
    shown = pipeline.project(moved, view, like.picture.geometry)
    shown = replace(shown, picture=replace(shown.picture, midplane=like.picture.midplane))
    found = pipeline.trace_projection(shown, moved, model)[0]
    found = with_corrections(found, carry(case, shown, motion))
    return replace(found, input_notices=(*dict.fromkeys(case.input_notices + found.input_notices),))


def _measured(tracing: Tracing, when: str) -> Case:
    sella, nasion = tracing.landmarks.positions[rows(("S", "N"))]
    if not np.linalg.norm(nasion - sella) > 0:
        raise CephaloError(
            "too-few-landmarks",
            f"The {when} case lacks S or N, so it has no cranial base to superimpose; place both.",
        )
    return pipeline.case_from_corrections(tracing, load_classifier())


def _base(case: Case, volume: Volume) -> Base:
    assert case.picture is not None
    places = case.picture.in_patient(case.landmarks.positions)
    sella, nasion = places[rows(("S", "N"))]
    normal = case.picture.midplane.normal if case.picture.midplane else case.picture.geometry.beam
    # The face lies below sella-nasion, whichever way the scan is labelled.
    below = np.nanmean(places, axis=0) - sella
    return Base(volume, sella, nasion, normal * np.sign(np.cross(nasion - sella, below) @ normal))
