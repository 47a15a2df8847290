"""The rows that are measured in this process, with everything loaded and compiled."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

import cephalo
from Benchmarks import peer
from Benchmarks.head import read_scan
from Benchmarks.stages import STAGES, timed_stages
from Benchmarks.table import Row, faster, seconds
from Benchmarks.timing import in_turn, timed
from cephalo.classification.classifier import load_classifier
from cephalo.core.images import Volume
from cephalo.core.view import View
from cephalo.detection.model import shipped_model
from cephalo.pipeline import case_from_scan
from cephalo.pipeline.projection import render

_ANGLES = ("yaw", "roll", "pitch")
_TURNS = {angle: {angle: 10.0} for angle in _ANGLES} | {"all three": dict.fromkeys(_ANGLES, 10.0)}


def measure(scan: Path, repeats: int) -> Iterator[Row | str]:
    volume = read_scan(scan)
    geometry = render(volume, View.of("paper")).geometry
    tracers = [peer.Tracer(typed, geometry) for typed in peer.voxel_types(volume)]
    best = tracers[int(np.argmin(in_turn(2, *tracers)))]
    del tracers
    yield f"ITK traces {best.volume.voxels.dtype} voxels, its faster type here."
    yield _drr("Paper-preset DRR", volume, best.volume, View.of("paper"), 5, repeats)
    for name, turn in _TURNS.items():
        view = View.of("paper", **turn)
        yield _drr(f"Exact DRR turned 10 degrees: {name}", volume, best.volume, view, 2, repeats)
    yield from _analysis(scan, volume, best, repeats)


def _drr(name: str, volume: Volume, typed: Volume, view: View, least: float, repeats: int) -> Row:
    drr = render(volume, view)
    tracer = peer.Tracer(typed, drr.geometry)
    if not np.corrcoef(drr.sums.ravel(), tracer().ravel())[0, 1] > 0.999:
        raise SystemExit(f"{name}: ITK's image is not ours, so their times do not compare.")
    ours, theirs = in_turn(repeats, partial(render, volume, view), tracer)
    return faster(name, ours, theirs, least)


def _analysis(scan: Path, volume: Volume, tracer: peer.Tracer, repeats: int) -> Iterator[Row | str]:
    network, rounds = peer.network(), []
    in_memory = partial(case_from_scan, volume, View(), shipped_model(), load_classifier())

    def from_file() -> None:
        with timed_stages() as stages:
            whole = timed(lambda: cephalo.analyze(scan, scan.parent / "warm", overwrite=True))
        rounds.append(stages | {"other": whole - sum(stages.values()), "whole": whole})

    in_turn(1, from_file, network, in_memory)
    _, projecting, inferring, memory = in_turn(repeats, from_file, tracer, network, in_memory)
    medians = {name: median(stages[name] for stages in rounds[1:]) for name in rounds[0]}
    theirs = projecting + inferring
    yield faster("Whole analysis, file to case folder", medians["whole"], theirs, 1.5)
    yield f"The peer's analysis: projection {seconds(projecting)}, network {seconds(inferring)}."
    yield f"Ours in memory: {seconds(memory)}, {theirs / memory:.2f} times as fast."
    yield "Ours from file to case folder, by stage:"
    yield from (f"  {name:<20}{seconds(medians[name])}" for name in (*STAGES, "other"))
