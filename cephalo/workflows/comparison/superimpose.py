"""Lay two cases on each other: through their scans, or on sella-nasion at sella."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cephalo import pipeline
from cephalo.checks import of_jobs
from cephalo.classification.classifier import load_classifier
from cephalo.core.anatomy import INDEX, rows
from cephalo.core.case import Case, Tracing
from cephalo.core.errors import CephaloError, Notice
from cephalo.core.shapes import Array, as_complex, as_points, present
from cephalo.storage.provenance import to_provenance
from cephalo.training.loading import load_model
from cephalo.workflows.comparison.registration import register
from cephalo.workflows.comparison.retrace import base_of, retrace
from cephalo.workflows.comparison.scans import Visit, scan_of

WHEN = ("earlier", "later")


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
        return replace(flat, notices=tuple(of_jobs.scans_not_found()))
    fit = register(base_of(cases[0], first), base_of(cases[1], second))
    if doubts := of_jobs.not_registered(fit.correlation):
        return replace(flat, notices=tuple(doubts))
    before, after, followed = retrace(
        cases, (first, second), fit, visits[0].view, load_model(model)
    )
    record = {
        "method": "registration",
        "correlation": round(fit.correlation, 4),
        "later_to_earlier": fit.motion.round(6).tolist(),
        "followed": followed,
        "model": to_provenance(after)["model"],
    }
    return Superimposition([*map(_measured, (before, after), WHEN)], record)


def _measured(tracing: Tracing, when: str) -> Case:
    sella, nasion = tracing.landmarks.positions[rows(("S", "N"))]
    if not np.linalg.norm(nasion - sella) > 0:
        raise CephaloError(
            "too-few-landmarks",
            f"The {when} case lacks S or N, so it has no cranial base to superimpose; place both.",
        )
    return pipeline.case_from_corrections(tracing, load_classifier())
